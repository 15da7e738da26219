//! Which server runs under which host, so that a hook can find its conversation's owner.
//!
//! Each server keeps files with one stem under `hosts/servers`: its record (`.json`), a file that it
//! holds locked for as long as it lives (`.lock`), and the conversation that its user has open
//! (`.session`). The lock, unlike a pid, means the same in every PID namespace.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tasks_core::Owner;
use tasks_os::lock::{self, FileLock};

use super::{Links, files};
use crate::{Host, process::Process};

/// A server of release 1 holds no lock, so only its pid shows that it runs, and in another PID
/// namespace it looks dead. Its record is then ignored, but removed only at this age.
const UNLOCKED_RECORD_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What a server says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    server: Process,
    pub(crate) host: Process,
    /// The host's name in a record of release 1, which deletes any record whose `name` it does not
    /// know. So newer servers write `host_name`.
    #[serde(skip_serializing)]
    name: Option<String>,
    host_name: Option<String>,
    /// Whether its model is told that it will be woken.
    pub(crate) wakes: bool,
    /// Whether it serves whichever conversation a hook puts in its session file.
    #[serde(default)]
    pub(crate) follows_hooks: bool,
    /// The owner that the server made up for calls that name no conversation, once it has.
    pub(crate) owner: Option<Owner>,
    /// What a plugin's hooks may send as their `session_id`, to mean that owner.
    pub(crate) alias: Option<String>,
    /// The latest owners that came from conversation ids.
    pub(crate) named: Vec<Owner>,
    /// Its PATH, which its commands get.
    pub(crate) search_path: Option<String>,
    #[serde(skip)]
    path: PathBuf,
}

/// The conversation that a server's user has open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) owner: Owner,
}

impl Record {
    pub(crate) fn new(
        state_folder: &Path,
        server: Process,
        host: Process,
        name: Option<Host>,
    ) -> Self {
        // Servers in two PID namespaces can have the same pid.
        let path =
            folder(state_folder).join(format!("{}-{:08x}.json", server.pid, fastrand::u32(..)));
        Self {
            server,
            host,
            name: None,
            host_name: name.map(|host| host.name().into()),
            wakes: false,
            follows_hooks: false,
            owner: None,
            alias: None,
            named: Vec::new(),
            search_path: std::env::var("PATH").ok(),
            path,
        }
    }

    pub(crate) fn host_name(&self) -> Option<&str> {
        self.host_name.as_deref().or(self.name.as_deref())
    }

    /// Whether the server could be `host`'s.
    pub(crate) fn may_serve(&self, host: Host) -> bool {
        self.host_name().is_none_or(|name| name == host.name())
    }

    pub(crate) fn session(&self) -> Option<Session> {
        serde_json::from_slice(&fs::read(self.path.with_extension("session")).ok()?).ok()
    }

    /// Makes `session` the open one. Its id keeps that owner when it is resumed.
    pub(crate) fn set_session(&self, state_folder: &Path, session: &Session) -> io::Result<()> {
        Links::new(state_folder).set(&session.id, &session.owner)?;
        files::write(&self.path.with_extension("session"), &serde_json::to_string(session)?)
    }

    /// The owner that `id` stands for here.
    fn owner_named(&self, id: &str) -> Option<Owner> {
        if self.follows_hooks {
            return self.session().filter(|session| session.id == id).map(|session| session.owner);
        }
        let aliased = self.owner.as_ref().filter(|_| self.alias.as_deref() == Some(id));
        aliased
            .or_else(|| self.named.iter().chain(&self.owner).find(|it| it.as_str() == id))
            .cloned()
    }
}

/// This server's own record. Dropping it removes its files.
#[derive(Debug)]
pub(crate) struct OwnRecord {
    pub(crate) record: Record,
    lock: Option<FileLock>,
}

impl OwnRecord {
    pub(crate) fn new(record: Record) -> Self {
        Self { record, lock: None }
    }

    pub(crate) fn save(&mut self) -> io::Result<()> {
        let lock = self.record.path.with_extension("lock");
        // The state folder may have been deleted since the last time.
        if self.lock.is_none() || !lock.exists() {
            self.lock = Some(FileLock::acquire(&lock)?);
        }
        files::write(&self.record.path, &serde_json::to_string(&self.record)?)
    }
}

impl Drop for OwnRecord {
    fn drop(&mut self) {
        remove(&self.record.path);
    }
}

fn remove(record: &Path) {
    for extension in ["json", "session", "lock"] {
        let _ = fs::remove_file(record.with_extension(extension));
    }
}

fn folder(state_folder: &Path) -> PathBuf {
    state_folder.join("hosts/servers")
}

/// The record at `path`, if its server runs and we can read it. A dead server's is removed.
fn read_if_live(path: PathBuf) -> Option<Record> {
    let record = fs::read(&path).ok().and_then(|it| serde_json::from_slice::<Record>(&it).ok());
    let (is_live, is_dead) = match lock::is_held(&path.with_extension("lock")) {
        Ok(is_held) => (is_held, !is_held),
        Err(_) => {
            let runs = record.as_ref().is_some_and(|record| record.server.is_running());
            (runs, !runs && files::age(&path) > Some(UNLOCKED_RECORD_AGE))
        }
    };
    if is_dead {
        remove(&path);
    }
    record.filter(|_| is_live).map(|record| Record { path, ..record })
}

/// The records of the servers that run now.
#[derive(Debug)]
pub(crate) struct Records {
    pub(crate) servers: Vec<Record>,
    state_folder: PathBuf,
}

impl Records {
    pub(crate) fn load(state_folder: &Path) -> Self {
        let mut servers = Vec::new();
        for path in files::list(&folder(state_folder)) {
            let record = path.with_extension("json");
            if path == record {
                servers.extend(read_if_live(path));
            } else if !record.exists() && files::age(&path) > Some(UNLOCKED_RECORD_AGE) {
                // Release 1 removes a dead server's record, and knows nothing of its other files.
                let _ = fs::remove_file(path);
            }
        }
        Self { servers, state_folder: state_folder.into() }
    }

    /// The running server that knows a conversation by this id, and its owner for it.
    ///
    /// Two processes of a host can know one id. So if `process` has a server for `host`, only the
    /// servers of that process count.
    pub(crate) fn by_id(
        &self,
        id: &str,
        host: Host,
        process: Option<&Process>,
    ) -> Option<(&Record, Owner)> {
        let is_its = |record: &Record| Some(&record.host) == process;
        let has_own = self.servers.iter().any(|record| is_its(record) && record.may_serve(host));
        (self.servers.iter())
            .filter(|record| !has_own || is_its(record))
            .find_map(|record| Some((record, record.owner_named(id)?)))
    }

    /// The owner for a conversation that `server`, if any, is about to serve.
    ///
    /// After `/clear`, the old id and the new one lead to one owner. If both are open at once, the
    /// second gets an owner of its own, or each would take the other's notices.
    pub(crate) fn owner_for(&self, id: &str, server: Option<&Record>) -> Owner {
        let owner = Links::new(&self.state_folder).owner(id);
        let others = self.servers.iter().filter(|it| server.is_none_or(|own| own.path != it.path));
        let mut sessions = others.filter_map(Record::session);
        let is_taken = sessions.any(|session| session.owner == owner && session.id != id);
        if is_taken { Owner::new(format!("{id}/{:08x}", fastrand::u32(..))) } else { owner }
    }

    /// The server that this process of `host` started for calls that name no conversation, unless
    /// there are several with different owners.
    pub(crate) fn sole_server(&self, host: Host, process: &Process) -> Option<&Record> {
        // A server that has had no call yet counts: this hook may be its conversation's.
        let mut servers = (self.servers.iter())
            .filter(|it| it.host == *process && it.may_serve(host) && it.alias.is_none())
            .filter(|it| it.follows_hooks || it.owner.is_some() || it.named.is_empty());
        let first = servers.next()?;
        servers.all(|other| other.owner.is_some() && other.owner == first.owner).then_some(first)
    }

    /// The nearest of `ancestors` that has started a server.
    pub(crate) fn nearest_host(&self, ancestors: impl Iterator<Item = Process>) -> Option<Process> {
        // A hook below a server runs inside one of its tasks, and is not for that server's host.
        ancestors
            .take_while(|process| self.servers.iter().all(|record| record.server != *process))
            .find(|process| self.servers.iter().any(|record| record.host == *process))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(server: u32, host: u32, owner: Option<&str>, named: &[&str]) -> Record {
        let [server, host] = [server, host].map(Process::fake);
        let (owner, named) =
            (owner.map(Owner::new), named.iter().copied().map(Owner::new).collect());
        Record { owner, named, ..Record::new(Path::new(""), server, host, None) }
    }

    fn owner(servers: &[Record], ancestors: &[u32]) -> Option<String> {
        let records = Records { servers: servers.to_vec(), state_folder: PathBuf::new() };
        let process = records.nearest_host(ancestors.iter().copied().map(Process::fake))?;
        Some(records.sole_server("gemini".parse().unwrap(), &process)?.owner.as_ref()?.to_string())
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
        let claude = Record { name: Some("claude".into()), ..record(11, 10, Some("x"), &[]) };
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
