//! Which server runs under which host, so that a hook can find its conversation's owner.
//!
//! Each server keeps one file under `hosts/servers`. Whoever finds a dead server's removes it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tasks_core::Owner;

use super::{HostName, Process, marks::write_private};

/// What a server says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) server: Process,
    pub(crate) host: Process,
    pub(crate) name: Option<HostName>,
    /// Whether its model is told that it will be woken.
    pub(crate) wakes: bool,
    /// The owner that no conversation id named, once there is one.
    pub(super) owner: Option<Owner>,
    /// What our plugin's hooks send as their `session_id`.
    pub(super) alias: Option<String>,
    /// The latest owners that conversation ids named.
    pub(super) named: Vec<Owner>,
}

impl Record {
    pub(super) fn save(&self, home: &Path) -> io::Result<()> {
        write_private(&self.path(home), &serde_json::to_string(self)?)
    }

    pub(super) fn remove(&self, home: &Path) {
        let _ = fs::remove_file(self.path(home));
    }

    fn path(&self, home: &Path) -> PathBuf {
        folder(home).join(format!("{}.json", self.server.pid))
    }

    /// The owner that `id` stands for here.
    fn owner_named(&self, id: &str) -> Option<&Owner> {
        let aliased = self.owner.as_ref().filter(|_| self.alias.as_deref() == Some(id));
        aliased.or_else(|| self.named.iter().chain(&self.owner).find(|it| it.as_str() == id))
    }
}

fn folder(home: &Path) -> PathBuf {
    home.join("hosts/servers")
}

/// Whose notices a hook delivers, and the host process that it does so for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Conversation {
    pub(crate) owner: Owner,
    pub(crate) host: Process,
}

/// The records of the servers that run now.
#[derive(Debug)]
pub(crate) struct Records(pub(crate) Vec<Record>);

impl Records {
    pub(crate) fn load(home: &Path) -> Self {
        let entries = fs::read_dir(folder(home)).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path());
        let records =
            paths.filter(|it| it.extension() == Some("json".as_ref())).filter_map(|path| {
                let record = serde_json::from_slice::<Record>(&fs::read(&path).ok()?).ok();
                let record = record.filter(|record| record.server.is_running());
                if record.is_none() {
                    let _ = fs::remove_file(&path);
                }
                record
            });
        Self(records.collect())
    }

    /// The conversation that a running server knows by this id.
    pub(crate) fn by_id(&self, id: &str) -> Option<Conversation> {
        self.0.iter().find_map(|record| {
            Some(Conversation { owner: record.owner_named(id)?.clone(), host: record.host.clone() })
        })
    }

    /// The one conversation, named by no id, of the nearest of `ancestors` that is a host.
    pub(crate) fn by_ancestry(
        &self,
        name: HostName,
        ancestors: impl Iterator<Item = Process>,
    ) -> Option<Conversation> {
        let host = self.nearest_host(ancestors)?;
        // A server that has had no call yet counts: this hook may be its conversation's.
        let mut owners = (self.0.iter())
            .filter(|it| it.host == host && it.name.is_none_or(|it| it == name))
            .filter(|it| it.alias.is_none() && (it.owner.is_some() || it.named.is_empty()))
            .map(|record| record.owner.as_ref());
        let owner = owners.next()??;
        owners
            .all(|other| other == Some(owner))
            .then(|| Conversation { owner: owner.clone(), host })
    }

    /// Whether the conversation's host was started by the same task as this process.
    pub(crate) fn runs_inside_our_task(&self, conversation: &Conversation) -> bool {
        self.nearest_host(Process::ancestors()).as_ref() == Some(&conversation.host)
    }

    fn nearest_host(&self, ancestors: impl Iterator<Item = Process>) -> Option<Process> {
        // Above a server we would be inside one of its tasks, which is not its conversation.
        ancestors
            .take_while(|process| self.0.iter().all(|record| record.server != *process))
            .find(|process| self.0.iter().any(|record| record.host == *process))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(server: u32, host: u32, owner: Option<&str>, named: &[&str]) -> Record {
        Record {
            server: Process::imagined(server),
            host: Process::imagined(host),
            name: None,
            wakes: false,
            owner: owner.map(Owner::new),
            alias: None,
            named: named.iter().copied().map(Owner::new).collect(),
        }
    }

    fn owner(records: &[Record], ancestors: &[u32]) -> Option<String> {
        let ancestors = ancestors.iter().copied().map(Process::imagined);
        let found = Records(records.to_vec()).by_ancestry(HostName::Gemini, ancestors);
        found.map(|it| it.owner.to_string())
    }

    #[test]
    fn the_nearest_host_decides() {
        let records = [record(11, 10, Some("outer"), &[]), record(21, 20, Some("inner"), &[])];
        assert_eq!(owner(&records, &[30, 20, 10]).as_deref(), Some("inner"));
        assert_eq!(owner(&records, &[30, 10]).as_deref(), Some("outer"));
        assert_eq!(owner(&records, &[30]), None);
    }

    #[test]
    fn a_nearer_host_with_named_conversations_hides_the_one_above() {
        let records = [record(11, 10, Some("outer"), &[]), record(21, 20, None, &["thread"])];
        assert_eq!(owner(&records, &[20, 10]), None);
    }

    #[test]
    fn a_hook_inside_a_task_does_not_reach_the_host_above() {
        assert_eq!(owner(&[record(11, 10, Some("outer"), &[])], &[12, 11, 10]), None);
    }

    #[test]
    fn another_kind_of_host_is_not_ours() {
        let claude = Record { name: Some(HostName::Claude), ..record(11, 10, Some("x"), &[]) };
        assert_eq!(owner(&[claude], &[10]), None);
    }

    #[test]
    fn only_servers_with_different_unnamed_owners_are_ambiguous() {
        let with = |other| owner(&[record(11, 10, Some("x"), &[]), other], &[10]);
        assert_eq!(with(record(12, 10, Some("y"), &[])), None);
        assert_eq!(with(record(12, 10, None, &[])), None);
        assert_eq!(with(record(12, 10, Some("x"), &[])).as_deref(), Some("x"));
        assert_eq!(with(record(12, 10, None, &["thread"])).as_deref(), Some("x"));
    }
}
