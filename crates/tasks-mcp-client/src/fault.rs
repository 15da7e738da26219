//! Why work on another server failed.

use std::{error::Error, fmt, time::Duration};

use rmcp::{ErrorData, ServiceError};

/// Its `Display` form follows the server's name: "server builds ...".
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// It answered with an error.
    Refused(ErrorData),
    /// It is gone, or a request did not get through.
    Unreachable(String),
    /// It did not answer in this time.
    Silent(Duration),
    /// It sent something that the protocol does not allow.
    Nonsense(String),
    /// It did something else that ends the work, said as a whole phrase.
    Other(String),
}

impl Fault {
    pub(crate) fn unauthorized() -> Self {
        Self::Other("answered 401 Unauthorized; check its token".into())
    }

    /// The server sent `what` as its answer to `method`.
    pub(crate) fn unexpected(method: &str, what: &impl serde::Serialize) -> Self {
        let json = serde_json::to_string(what).unwrap_or_default();
        Self::Nonsense(format!("{method} was answered with {}", excerpt(&json, 200)))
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

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::Refused(error),
            ServiceError::TransportClosed => Self::Unreachable("the connection closed".into()),
            error if error.is_authorization_required() => Self::unauthorized(),
            ServiceError::TransportSend(error) => Self::unreachable(&error),
            error => Self::Nonsense(error.to_string()),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => {
                write!(f, "answered with error {}: {}", error.code.0, excerpt(&error.message, 500))
            }
            Self::Unreachable(cause) => write!(f, "is unreachable: {}", excerpt(cause, 500)),
            Self::Silent(time) => write!(f, "did not answer within {time:?}"),
            Self::Nonsense(what) => write!(f, "broke the protocol: {what}"),
            Self::Other(phrase) => f.write_str(phrase),
        }
    }
}

/// The start of a server's text.
pub(crate) fn excerpt(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
