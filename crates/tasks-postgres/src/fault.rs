//! Telling the failures that a retry may cure from those that it will not.

use std::{error::Error as StdError, fmt, iter};

use tasks_core::Error;

/// Why one try at the database failed.
#[derive(Debug)]
pub(crate) enum Fault {
    /// A restart, a failover, a lost connection or a busy server.
    Temporary(String),
    Permanent(Error),
}

impl Fault {
    pub(crate) fn timeout() -> Self {
        Self::Temporary("it did not answer in time".to_owned())
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let first: &dyn StdError = &error;
            let causes = iter::successors(Some(first), |&cause| cause.source());
            return Self::Temporary(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "));
        };
        // Only the message: a refusal's detail may quote a whole row.
        let (code, message) = (refusal.code().code(), refusal.message());
        // Connection trouble, deadlock, shutdown or timeout, too many clients, a lock that was not
        // granted in time, and a read-only or idle transaction.
        if ["08", "40", "57", "53300", "55P03", "25006", "25P03"]
            .iter()
            .any(|class| code.starts_with(class))
        {
            Self::Temporary(message.to_owned())
        } else {
            Self::Permanent(Error::unavailable(format!("PostgreSQL refused: {message}")))
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Permanent(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary(why) => why.fmt(f),
            Self::Permanent(error) => error.fmt(f),
        }
    }
}
