//! Signals by name, since their numbers differ between the machines of one registry.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, status::by_name};

/// A signal to send to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Signal {
    /// Interrupt, as Ctrl-C does.
    Int,
    /// Ask to end.
    Term,
    /// End at once.
    Kill,
    /// Hang up, which many servers take as "reload".
    Hup,
    /// Quit with a dump.
    Quit,
    /// Abort.
    Abrt,
    /// Alarm.
    Alrm,
    /// The first user-defined signal.
    Usr1,
    /// The second user-defined signal.
    Usr2,
    /// The terminal's size changed.
    Winch,
    /// Suspend, as Ctrl-Z does.
    Tstp,
    /// Pause the task, and its deadline with it.
    Stop,
    /// Resume a paused task.
    Cont,
}

impl Signal {
    /// Every signal.
    pub const ALL: &[Self] = &[
        Self::Int,
        Self::Term,
        Self::Kill,
        Self::Hup,
        Self::Quit,
        Self::Abrt,
        Self::Alrm,
        Self::Usr1,
        Self::Usr2,
        Self::Winch,
        Self::Tstp,
        Self::Stop,
        Self::Cont,
    ];

    /// The name, without `SIG`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Int => "INT",
            Self::Term => "TERM",
            Self::Kill => "KILL",
            Self::Hup => "HUP",
            Self::Quit => "QUIT",
            Self::Abrt => "ABRT",
            Self::Alrm => "ALRM",
            Self::Usr1 => "USR1",
            Self::Usr2 => "USR2",
            Self::Winch => "WINCH",
            Self::Tstp => "TSTP",
            Self::Stop => "STOP",
            Self::Cont => "CONT",
        }
    }
}

impl FromStr for Signal {
    type Err = Error;

    /// Takes `INT` or `SIGINT` in any letter case, and the numbers that POSIX fixes.
    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_uppercase();
        match name.strip_prefix("SIG").unwrap_or(&name) {
            "1" => Ok(Self::Hup),
            "2" => Ok(Self::Int),
            "3" => Ok(Self::Quit),
            "6" => Ok(Self::Abrt),
            "9" => Ok(Self::Kill),
            "14" => Ok(Self::Alrm),
            "15" => Ok(Self::Term),
            name => by_name("signal", name, Self::ALL, Self::as_str),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read() {
        for text in ["INT", "sigint", " SigInt ", "2"] {
            assert_eq!(text.parse(), Ok(Signal::Int));
        }
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let message = "BOOM".parse::<Signal>().unwrap_err().to_string();
        assert!(message.contains("BOOM") && message.contains("TERM"), "{message}");
    }
}
