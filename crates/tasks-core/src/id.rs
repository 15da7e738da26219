//! Names: of a kind of work, of a task, and of whoever owns it.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::excerpt};

/// A kind of work, such as `bash`: up to 32 lower-case letters and underscores.
///
/// Kinds are open. Besides the constants here, `remote_agent`, `teammate`, `swarm_agent`, `dream`
/// and `workflow` are reserved for hosts: no crate of this project will register them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Kind(Cow<'static, str>);

impl Kind {
    /// A shell command.
    pub const BASH: Self = Self::from_static("bash");
    /// A reminder.
    pub const TIMER: Self = Self::from_static("timer");
    /// A subagent.
    pub const AGENT: Self = Self::from_static("agent");
    /// A call to another MCP server's tool.
    pub const MCP_TOOL: Self = Self::from_static("mcp_tool");
    /// A watch on another MCP server's resource.
    pub const MCP_RESOURCE: Self = Self::from_static("mcp_resource");

    /// A kind named in source code. For other text use [`str::parse`].
    ///
    /// # Panics
    /// If the name is not valid. In a `const`, that is a compile error.
    pub const fn from_static(name: &'static str) -> Self {
        assert!(Self::is_valid(name), "a kind is 1 to 32 lower-case letters and underscores");
        Self(Cow::Borrowed(name))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    const fn is_valid(name: &str) -> bool {
        let mut rest = name.as_bytes();
        while let [b'a'..=b'z' | b'_', tail @ ..] = rest {
            rest = tail;
        }
        rest.is_empty() && matches!(name.len(), 1..=32)
    }
}

impl FromStr for Kind {
    type Err = Error;

    /// Ignores letter case and surrounding spaces.
    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        if !Self::is_valid(&name) {
            return Err(Error::invalid(format!(
                "{:?} is not a kind; a kind is 1 to 32 letters and underscores, such as bash",
                excerpt(text)
            )));
        }
        Ok(Self(name.into()))
    }
}

/// A task's id: its kind and six random base32 characters, such as `bash-k3f9x2`.
///
/// Ids are random because a counter would give an old transcript's id to a new task after a restart.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TaskId(String);

impl TaskId {
    /// The id of this kind that the low 30 bits of `random` spell.
    pub fn new(kind: &Kind, random: u32) -> Self {
        const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let digits = (0..6).rev().map(|place| ALPHABET[(random >> (5 * place)) as usize % 32]);
        Self(format!("{kind}-{}", digits.map(char::from).collect::<String>()))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TaskId {
    type Err = Error;

    /// Ignores letter case and surrounding spaces.
    fn from_str(text: &str) -> Result<Self> {
        let id = text.trim().to_ascii_lowercase();
        match id.split_once('-') {
            Some((kind, tail))
                if Kind::is_valid(kind)
                    && tail.len() == 6
                    && tail.bytes().all(|byte| byte.is_ascii_alphanumeric()) =>
            {
                Ok(Self(id))
            }
            _ => Err(Error::invalid(format!(
                "{:?} is not a task id; ids look like bash-k3f9x2",
                excerpt(text)
            ))),
        }
    }
}

/// Whoever a task belongs to, usually one conversation. No call reaches another owner's tasks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Owner(String);

impl Owner {
    /// Separates a parent's owner from its id. With a slash alone, an owner named `repo/fix-parser`
    /// would seem to descend from a task.
    const BELOW: &str = "/task:";

    /// The owner of this name. The host chooses it; a model's arguments never should.
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The owner of the tasks that this owner's task `id` starts: `<owner>/task:<id>`.
    pub fn child(&self, id: &TaskId) -> Self {
        Self(format!("{self}{}{id}", Self::BELOW))
    }

    /// Whether `other` is this owner, or descends from it.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|it| it.is_empty() || it.starts_with(Self::BELOW))
    }

    /// The tasks that this owner descends from by [`child`](Self::child), nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = TaskId> {
        let below_root = self.0.split_once(Self::BELOW).map_or("", |(_, rest)| rest);
        below_root.rsplit(Self::BELOW).map_while(|part| part.parse().ok())
    }
}

impl From<&str> for Owner {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for Owner {
    fn from(name: String) -> Self {
        Self(name)
    }
}

impl TryFrom<String> for Kind {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl TryFrom<String> for TaskId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

macro_rules! display_as_str {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    )*};
}

display_as_str!(Kind, TaskId, Owner, crate::Status, crate::Notify, crate::Signal, crate::EventType);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_in_any_case() {
        let id = TaskId::new(&Kind::MCP_TOOL, 33);
        assert_eq!(id.as_str(), "mcp_tool-000011");
        assert_eq!(" MCP_TOOL-000011 ".parse(), Ok(id));
    }

    #[test]
    fn an_id_is_never_a_path() {
        for text in ["", "bash", "bash-12345", "../x-123456", "bash-../abc"] {
            assert!(text.parse::<TaskId>().is_err(), "{text}");
        }
    }

    #[test]
    fn an_owner_knows_the_tasks_above_it() {
        let [first, second] = [1, 2].map(|number| TaskId::new(&Kind::AGENT, number));
        let owner = Owner::new("team/my-branch").child(&first).child(&second);
        assert_eq!(owner.ancestors().collect::<Vec<_>>(), [second, first]);
        assert_eq!(Owner::new("repo/fix-parser").ancestors().count(), 0);
    }
}
