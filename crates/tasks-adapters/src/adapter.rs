//! The trait that each host's file implements. The rest of this crate is the same for all hosts.

use std::{sync::Arc, time::Duration};

use serde_json::{Map, Value};
use tasks_core::{Owner, Sandbox, async_trait};

use crate::{
    hook::{Event, Moment},
    places::Places,
    process::Process,
    setup::{Part, Target},
};

/// The `_meta` of a request.
pub(crate) type Meta = Map<String, Value>;

/// The tools that leave every task as it is.
pub(crate) const READ_ONLY_TOOLS: [&str; 4] = ["read_output", "wait_for", "get_task", "list_tasks"];

/// How one host behaves. The defaults are what most hosts do.
pub(crate) trait Adapter: Sync {
    fn profile(&self) -> &'static Profile;

    /// What setup puts in the host's files.
    fn parts(&self, target: &Target) -> Vec<Part>;

    /// What the user must know after setup, such as how to be spared prompts.
    fn advice(&self) -> String;

    /// Why the host would not run hooks that are installed.
    fn hooks_obstacle(&self, _places: &Places) -> Option<&'static str> {
        None
    }

    /// What an event means, if it matters to us.
    fn moment(&self, event: &Event) -> Option<Moment> {
        event.listed_in(self.profile())
    }

    /// Whether the model gets what a hook answers at this moment.
    fn reaches_model(&self, _moment: Moment) -> bool {
        true
    }

    /// Whether its hook for a session's start runs only as a turn begins. Any other host holds the
    /// answer until the next turn, and drops it if the user leaves first.
    fn starts_with_a_turn(&self) -> bool {
        false
    }

    /// Whether the host would keep an answer of this size after the tool result in `event`.
    fn has_room(&self, _event: &Event, _bytes: usize) -> bool {
        true
    }

    /// The hook's output that shows `text` to the model.
    fn answer(&self, event: &Event, moment: Moment, text: &str) -> Value {
        if moment == Moment::TurnEnd { Event::block(text) } else { event.context(text) }
    }

    /// Which of the host's agents a hook runs for.
    fn agent(&self, event: &Event) -> Agent {
        event.id("agent_id").map_or_else(|| Agent::Main(event.id("session_id")), Agent::Subagent)
    }

    /// Who sends a request, if its `_meta` tells.
    fn caller(&self, _meta: &Meta) -> Option<Agent> {
        None
    }

    /// The `_meta` that each tool needs.
    fn tool_meta(&self) -> Meta {
        Meta::new()
    }

    /// How long the host, run with these arguments, is there after a turn ends.
    fn lifetime(&self, _arguments: &[String]) -> Lifetime {
        Lifetime::Stays
    }

    /// Why an idle model cannot be woken, going by files alone. `hooks` is why no hooks run.
    fn wake_obstacle(
        &self,
        _places: &Places,
        _hooks: Option<&'static str>,
    ) -> Option<&'static str> {
        Some(NO_SUCH_ROUTE)
    }

    /// How this running host is woken, if it can be.
    fn wake_route(&self, _host: &Process, _places: &Places) -> Option<WakeRoute> {
        None
    }

    /// Whether a turn is over although no hook said so. Its last hook ran `silence` ago.
    fn turn_is_over(&self, _host: &Process, silence: Duration) -> bool {
        silence > MAX_TURN_SILENCE
    }

    /// How to follow the host's sandbox, if it reports one.
    fn sandboxes(&self) -> Option<Box<dyn Sandboxes>> {
        None
    }
}

pub(crate) const NO_SUCH_ROUTE: &str = "the host has no such route";

/// A turn that fails or is interrupted may run no hook at its end. After this long without a hook
/// it counts as over.
pub(crate) const MAX_TURN_SILENCE: Duration = Duration::from_secs(5 * 60);

/// The plain facts about a host.
#[derive(Debug)]
pub(crate) struct Profile {
    /// Its name on our command line, which is also that of its own program.
    pub(crate) name: &'static str,
    pub(crate) aliases: &'static [&'static str],
    /// The start of the name that it gives as an MCP client.
    pub(crate) client: &'static str,
    /// Whether it declares MCP Tasks, and then blocks on a handle or rejects it.
    pub(crate) misuses_handles: bool,
    /// The longest that a tool call may block, safely below where the host gives up on it.
    pub(crate) max_wait: Duration,
    /// The largest result that reaches the model whole.
    pub(crate) max_result_bytes: usize,
    pub(crate) max_result_lines: Option<usize>,
    pub(crate) sessions: Sessions,
    /// How a call that names no conversation is tied to the hook that runs before it.
    pub(crate) calls: Option<CallNames>,
    /// The hook events that we listen to.
    pub(crate) events: &'static [Listener],
}

/// How a server learns which conversation the user has open. A variable is in its environment.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sessions {
    /// It serves several at once, so it must learn the conversation of each call.
    Several,
    /// It serves only the one that this variable names.
    Fixed(&'static str),
    /// It serves one after another. A variable may name the first, and hooks tell of each change.
    Changing(Option<&'static str>),
}

/// What a hook and the server both see of one tool call.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CallNames {
    /// An id, in this field of the hook's input and under this key of the call's `_meta`.
    Id { field: &'static str, key: &'static str },
    /// Only the tool and its arguments. In a hook, the tool's name has this prefix.
    Arguments { prefix: &'static str },
}

/// A hook event that we listen to, under the host's name for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Listener {
    pub(crate) event: &'static str,
    pub(crate) moment: Moment,
    /// The pattern that the host matches against, such as a tool's name.
    pub(crate) matcher: Option<&'static str>,
    /// Whether notices arrive without it. A setup that lacks it is then outdated, not broken.
    pub(crate) optional: bool,
}

impl Listener {
    pub(crate) const fn on(event: &'static str, moment: Moment) -> Self {
        Self { event, moment, matcher: None, optional: false }
    }

    pub(crate) const fn matching(self, matcher: &'static str) -> Self {
        Self { matcher: Some(matcher), ..self }
    }

    pub(crate) const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }
}

/// Which of a host's agents a hook or a call is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Agent {
    /// The one that the user talks to, with the id of its conversation.
    Main(Option<String>),
    /// One of the host's own subagents, with an id that no other has.
    Subagent(String),
    /// One of several, and the host does not tell which.
    Unknown,
}

/// Whether a host is still there after a turn ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifetime {
    Stays,
    /// The program that drives the host decides. Wakes are sent, but none is promised.
    MayStay,
    Exits,
}

impl Lifetime {
    /// The lifetime of a host that exits if it has one of these `words` among its arguments.
    pub(crate) fn exits_with(words: &[&str], arguments: &[String]) -> Self {
        let mut names = arguments.iter().filter_map(|argument| argument.split('=').next());
        if names.any(|name| words.contains(&name)) { Self::Exits } else { Self::Stays }
    }
}

/// A way to start a turn in an idle host.
pub(crate) enum WakeRoute {
    /// The host, or our plugin in it, runs `tasks hook HOST --wait` in the background. A plugin may
    /// have an `alias` of its own for the server's conversation.
    Waiter { alias: Option<String> },
    /// The server sends a message.
    Message(Arc<dyn Messenger>),
}

/// Starts a turn in a host from outside.
#[async_trait]
pub(crate) trait Messenger: Send + Sync {
    /// Whether the model takes a message for its user's own words. Such a message only names the
    /// tasks, and the hook of the turn that it starts brings their notices.
    fn speaks_as_user(&self) -> bool;

    async fn send(&self, conversation: &Owner, text: &str) -> anyhow::Result<()>;
}

/// Turns what a host reports with a call into the sandbox for that call.
#[async_trait]
pub(crate) trait Sandboxes: Send + Sync {
    /// The experimental capability that makes the host report it.
    fn capability(&self) -> &'static str;

    /// `None` if the host itself would run a command unconfined.
    async fn of_call(&self, meta: &Meta) -> tasks_core::Result<Option<Sandbox>>;
}
