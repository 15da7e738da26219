//! What an owner can do to a task, and to all of its tasks at once.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Key, Signal};

/// Something to do to a task. See [`Registry::control`](crate::Registry::control).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Control {
    /// Stop the task, or what a finished task left running.
    #[non_exhaustive]
    Cancel {
        /// Why, for the task's detail.
        reason: Option<String>,
    },
    /// Type into it.
    Input(Input),
    /// Signal it. [`Signal::Stop`] and [`Signal::Cont`] pause and resume it.
    Signal(Signal),
    /// Resize its terminal. A zero keeps that dimension.
    #[non_exhaustive]
    Resize {
        /// The height.
        rows: u16,
        /// The width.
        cols: u16,
    },
}

impl Control {
    /// A [`Cancel`](Self::Cancel).
    pub fn cancel(reason: Option<String>) -> Self {
        Self::Cancel { reason }
    }

    /// A [`Resize`](Self::Resize).
    pub fn resize(rows: u16, cols: u16) -> Self {
        Self::Resize { rows, cols }
    }
}

/// What to type: the text, then Enter, then the keys, then the end of input.
///
/// It may be a password, so it is never stored in a record and its `Debug` form hides it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// Sent literally.
    pub text: String,
    /// Whether Enter follows the text.
    pub enter: bool,
    /// Pressed after that.
    pub keys: Vec<Key>,
    /// Whether the input then ends.
    pub eof: bool,
}

impl Input {
    /// Text alone.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Text and Enter.
    pub fn line(text: impl Into<String>) -> Self {
        Self { enter: true, ..Self::text(text) }
    }

    /// Keys alone.
    pub fn keys(keys: impl IntoIterator<Item = Key>) -> Self {
        Self { keys: keys.into_iter().collect(), ..Self::default() }
    }

    /// The end of input.
    pub fn eof() -> Self {
        Self { eof: true, ..Self::default() }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut input = f.debug_struct("Input");
        input.field("enter", &self.enter).field("eof", &self.eof).finish_non_exhaustive()
    }
}

/// How [`Registry::close`](crate::Registry::close) ends an owner's tasks. Detached ones go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Close {
    /// Cancel them now.
    Cancel,
    /// Wait this long for them to end, then cancel the rest.
    Wait(Duration),
}
