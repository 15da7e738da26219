//! Which processes use the store, and where to reach them.
//!
//! A process is alive for as long as it holds its file lock. Its name is its pid, a random number
//! and its start time. The names of release 1's processes lack the last part.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use dashmap::DashSet;
use tasks_engine::Changed;
use tasks_os::{
    inspect::{Process, State},
    lock::{FileLock, is_held},
    socket::{Listener, send_now},
};
use tokio::sync::watch;

use crate::socket::Message;

/// The names of the registries that this process has open.
static OPEN_HERE: LazyLock<DashSet<String>> = LazyLock::new(DashSet::new);

/// This process's entry in the folder `run`. Whoever next finds its lock free removes it.
/// Every method blocks briefly.
pub(crate) struct Presence {
    name: String,
    folder: PathBuf,
    lock: Mutex<Option<FileLock>>,
    /// Replaced whenever the entry is made anew.
    pub(crate) listener: watch::Sender<Option<Arc<Listener>>>,
}

impl Presence {
    pub(crate) fn enter(folder: PathBuf) -> io::Result<Self> {
        let pid = std::process::id();
        let started = start_time(pid).unwrap_or_default();
        let name = format!("{pid}-{:012x}-{started}", fastrand::u64(..1 << 48));
        OPEN_HERE.insert(name.clone());
        let this = Self { name, folder, lock: Mutex::default(), listener: Default::default() };
        this.create_entry().map(|()| this)
    }

    /// Makes the entry again, if someone has deleted it.
    pub(crate) fn renew(&self) {
        if let Err(error) = self.create_entry() {
            tracing::debug!(%error, "other processes cannot reach this one");
        }
    }

    fn create_entry(&self) -> io::Result<()> {
        let mut lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let [draft, path, socket] = ["new", "lock", "sock"].map(|it| self.file(&self.name, it));
        if !path.exists() {
            // It gets its real name only once it is locked, or others could take it for dead.
            *lock = Some(FileLock::acquire(&draft)?);
            fs::rename(draft, path)?;
        }
        if !socket.exists() {
            self.listener.send_replace(Some(Listener::bind(&socket)?.into()));
        }
        Ok(())
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn socket(&self, name: &str) -> PathBuf {
        self.file(name, "sock")
    }

    /// Tells these processes of a change, without waiting for any.
    pub(crate) fn wake(&self, names: &[String], changed: Changed) {
        let mut others = names.iter().filter(|&name| *name != self.name).peekable();
        let message =
            others.peek().and_then(|_| serde_json::to_vec(&Message::Changed { changed }).ok());
        for name in others {
            let message = message.as_deref().filter(|_| !is_release_1(name));
            let _ = send_now(&self.socket(name), message.unwrap_or_default());
        }
    }

    pub(crate) fn is_dead(&self, name: &str) -> bool {
        is_dead(&self.folder, name)
    }

    /// Every process that has an entry.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".lock")?.into()))
            .collect()
    }

    pub(crate) fn remove(&self, name: &str) {
        for extension in ["sock", "lock"] {
            let _ = fs::remove_file(self.file(name, extension));
        }
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{name}.{extension}"))
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        OPEN_HERE.remove(&self.name);
    }
}

/// Whether the process with this entry in `folder` is gone for good.
pub(crate) fn is_dead(folder: &Path, name: &str) -> bool {
    match is_held(&folder.join(format!("{name}.lock"))) {
        Ok(is_held) => !is_held,
        // Someone may have deleted the file of a process that lives.
        Err(error) => error.kind() == io::ErrorKind::NotFound && !still_runs(name),
    }
}

/// Such a process takes no [`Message`] but a command, and stays with a database that is deleted.
pub(crate) fn is_release_1(name: &str) -> bool {
    name.split('-').count() < 3
}

/// Whether the process with the pid and the start time in this name exists.
fn still_runs(name: &str) -> bool {
    let [pid, _, started] = name.split('-').collect::<Vec<_>>()[..] else { return false };
    match pid.parse() {
        Ok(pid) if pid == std::process::id() => OPEN_HERE.contains(name),
        Ok(pid) => start_time(pid).is_some_and(|time| time == started),
        Err(_) => false,
    }
}

fn start_time(pid: u32) -> Option<String> {
    let process = Process::find(pid).filter(|process| process.state != State::Ended)?;
    Some(process.started.replace(|c: char| !c.is_ascii_alphanumeric(), ""))
}
