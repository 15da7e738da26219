//! Agent hosts: how each is set up, and how notices reach its model.
//!
//! One host is one file that implements [`Host`]. The rest is the same for all of them.

mod claude;
mod codex;
mod gemini;
mod goose;
mod opencode;

mod attachment;
pub(crate) mod config;
mod event;
mod marks;
mod places;
mod process;
mod records;
mod routes;
mod waker;

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    attachment::Attachment,
    event::{Event, Moment},
    marks::{Mark, Marks},
    places::{Places, Scope, Target, find_program},
    process::Process,
    records::{Conversation, Records},
    routes::Routes,
    waker::until_wake_is_due,
};

/// The hosts that have an adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HostName {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
    Goose,
}

impl HostName {
    pub(crate) fn host(self) -> &'static dyn Host {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
            Self::Gemini => &gemini::Gemini,
            Self::Opencode => &opencode::Opencode,
            Self::Goose => &goose::Goose,
        }
    }
}

/// The name on our command line, which is also that of the host's own program.
impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(clap::ValueEnum::to_possible_value(self).ok_or(fmt::Error)?.get_name())
    }
}

/// What differs from one host to the next.
pub(crate) trait Host: Sync {
    /// What `tasks setup` puts in the host's files.
    fn parts(&self, target: &Target) -> Vec<config::Part>;

    /// What the user must know after setup.
    fn advice(&self) -> &'static str;

    /// The hook events that we listen to, under the host's names for them.
    fn events(&self) -> &'static [(&'static str, Moment)];

    /// Whether the model gets what a hook answers at this moment.
    fn hears(&self, _moment: Moment) -> bool {
        true
    }

    /// Why the host would not run hooks that are installed.
    fn hooks_obstacle(&self, _places: &Places) -> Option<&'static str> {
        None
    }

    /// The longest that a tool call may block, safely below where the host gives up on it.
    fn max_wait(&self) -> Duration;

    /// How an idle model is woken, if it can be.
    fn waking(&self) -> Option<Waking> {
        None
    }

    /// Whether the host, run with these arguments, is still there after a turn ends.
    fn stays_up(&self, _arguments: &[String]) -> bool {
        true
    }
}

/// A way to start a turn in an idle host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waking {
    /// The server runs `codex queue`.
    Queue,
    /// A hook runs `tasks hook HOST --wait` in the background.
    Hook,
    /// Our plugin does, and gives the server its name for the conversation in this variable.
    Plugin(&'static str),
}
