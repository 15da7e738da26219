//! The one error type.

use serde::{Deserialize, Serialize};

use crate::TaskId;

/// The result of every call in this family of crates.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, as a [`Producer`](crate::Producer) may return it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call was refused. The message names the cause and the way out, and is fit for a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`], for code that reacts to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// This owner has no such task.
    NotFound,
    /// An argument is missing or wrong.
    Invalid,
    /// One of the [`Limits`](crate::Limits) was reached.
    Limit,
    /// The task has ended, so it takes no more input.
    Finished,
    /// This backend or this kind of task cannot do that.
    Unsupported,
    /// The owner is being closed, or the registry was shut down.
    Closed,
    /// The approval policy said no.
    Denied,
    /// Storage or another process failed. A retry may work. A kind that only a newer release knows
    /// reads as this one.
    #[serde(other)]
    Unavailable,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// An [`ErrorKind::Invalid`] error. Name the field and the fault.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An [`ErrorKind::Unsupported`] error.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// An [`ErrorKind::Unavailable`] error.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// The error for an unknown id, and equally for another owner's id.
    pub fn not_found(id: &TaskId) -> Self {
        Self::new(ErrorKind::NotFound, format!("there is no task {id}"))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// The start of untrusted text, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}
