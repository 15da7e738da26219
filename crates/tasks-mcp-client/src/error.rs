//! Why work on another server failed.

use std::{error::Error, fmt, time::Duration};

use rmcp::{ErrorData, ServiceError, model::ErrorCode};
use tasks_core::bounded_json::Unread;

/// The code of an error that this crate puts in place of an answer that it did not read.
const UNREAD: ErrorCode = ErrorCode(i32::MIN);

/// Its `Display` form follows the server's name: "server builds ...".
#[derive(Clone, Debug)]
pub(crate) enum ServerError {
    /// It answered with an error.
    Refused(ErrorData),
    /// It answered, but the answer is over a limit.
    Unread(String),
    /// It is gone, or a request did not get through.
    Unreachable(String),
    /// It did not answer in this time.
    TimedOut(Duration),
    /// It sent something that the protocol does not allow.
    Protocol(String),
    /// It did something else that ends the work, said as a whole phrase.
    Other(String),
}

impl ServerError {
    pub(crate) fn unauthorized() -> Self {
        Self::Other("answered 401 Unauthorized; check its token".into())
    }

    /// The server sent `what` as its answer to `method`. A task's handle in it is a secret.
    pub(crate) fn unexpected(method: &str, what: &impl serde::Serialize) -> Self {
        let mut json = serde_json::to_value(what).unwrap_or_default();
        json.as_object_mut().map(|members| members.remove("taskId"));
        let json = json.to_string();
        Self::Protocol(format!("{method} was answered with {}", excerpt(&json, 200)))
    }

    /// Says only the innermost cause, since the outer ones quote types and URLs.
    pub(crate) fn unreachable(error: &(dyn Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        let innermost = causes.last().unwrap_or(error);
        #[cfg(feature = "http")]
        if let Some(cause) = crate::http::hidden_cause(innermost) {
            return Self::unreachable(cause);
        }
        Self::Unreachable(innermost.to_string())
    }
}

impl From<ServiceError> for ServerError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) if error.code == UNREAD => {
                Self::Unread(error.message.into())
            }
            ServiceError::McpError(error) => Self::Refused(error),
            ServiceError::TransportClosed => Self::Unreachable("the connection closed".into()),
            error if error.is_authorization_required() => Self::unauthorized(),
            ServiceError::TransportSend(error) => Self::unreachable(&error),
            error => Self::Protocol(error.to_string()),
        }
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => {
                write!(f, "answered with error {}: {}", error.code.0, excerpt(&error.message, 500))
            }
            Self::Unread(cause) => write!(
                f,
                "answered with a message {}, so the result is unknown",
                excerpt(cause, 200)
            ),
            Self::Unreachable(cause) => write!(f, "is unreachable: {}", excerpt(cause, 500)),
            Self::TimedOut(time) => write!(f, "did not answer within {time:?}"),
            Self::Protocol(what) => write!(f, "broke the protocol: {what}"),
            Self::Other(phrase) => f.write_str(phrase),
        }
    }
}

/// The error that stands in for an answer, and becomes [`ServerError::Unread`].
pub(crate) fn unread_answer(cause: &Unread) -> ErrorData {
    ErrorData::new(UNREAD, cause.to_string(), None)
}

/// The start of a server's text.
pub(crate) fn excerpt(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
