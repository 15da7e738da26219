//! What `tasks mcp` knows of the host that started it, and does for it.

use std::{
    collections::VecDeque,
    env,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tasks_core::{Owner, Registry, Tasks};
use tasks_mcp_server::OwnerSource;
use tokio::task::AbortHandle;

use super::{
    HostName, Marks, Places, Process, Records, Routes, Waking, codex, records::Record, waker,
};

/// The cap on a wait in a host that we do not know. Some give up at 60 s.
const CAUTIOUS_WAIT: Duration = Duration::from_secs(55);

/// How many named conversations one server remembers and wakes. The oldest gives way.
const MAX_CONVERSATIONS: usize = 256;

/// A server's tie to its host: its record for hooks to find, and its wakers.
pub(crate) struct Attachment {
    name: Option<HostName>,
    home: PathBuf,
    registry: Arc<dyn Registry>,
    wakes: bool,
    /// The program that wakes the host, if that is this server's job.
    codex: Option<PathBuf>,
    /// `None` once the host has left.
    state: Mutex<Option<State>>,
}

struct State {
    record: Record,
    /// One for each of the record's named owners, or none at all.
    wakers: VecDeque<AbortHandle>,
}

impl Attachment {
    /// Records the parent process as the host. `owner` is the one that every call will have, if the
    /// user chose one.
    pub(crate) fn new(
        name: Option<HostName>,
        home: &Path,
        registry: Arc<dyn Registry>,
        owner: Option<&Owner>,
    ) -> Self {
        // Loading removes the records of servers that were killed.
        Records::load(home);
        Marks::sweep(home);
        let (mut wakes, mut codex, mut alias) = (false, None, None);
        let host = Process::ancestors().next();
        if let (Some(name), Some(host)) = (name, &host) {
            wakes = match name.host().waking() {
                None => false,
                // Only a conversation id tells which thread to queue into.
                Some(Waking::Queue) if owner.is_some() => false,
                Some(Waking::Queue) => {
                    codex = codex::program(host);
                    codex.is_some()
                }
                Some(Waking::Hook) => Places::here().is_ok_and(|it| Routes::hooks_run(name, &it)),
                Some(Waking::Plugin(variable)) => {
                    alias = env::var(variable).ok();
                    alias.is_some()
                }
            } && name.host().stays_up(&host.arguments());
        }
        let state = Process::own().zip(host).map(|(server, host)| {
            let (owner, named) = (owner.cloned(), Vec::new());
            let record = Record { server, host, name, wakes, owner, alias, named };
            // With no record, no hook or plugin finds this server's notices.
            wakes &= save(&record, home) || codex.is_some();
            State { record, wakers: VecDeque::new() }
        });
        let codex = codex.filter(|_| wakes);
        Self { name, home: home.into(), registry, wakes, codex, state: Mutex::new(state) }
    }

    /// The cap on a blocking wait.
    pub(crate) fn max_wait(&self) -> Duration {
        self.name.map_or(CAUTIOUS_WAIT, |name| name.host().max_wait())
    }

    /// Whether the model may be told that it will be woken.
    pub(crate) fn wakes(&self) -> bool {
        self.wakes
    }

    /// Notes that the server is about to take a call for `owner`.
    pub(crate) fn serve(&self, owner: &Owner, origin: OwnerSource) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(State { record, wakers }) = &mut *state else { return };
        if record.owner.as_ref() == Some(owner) || record.named.contains(owner) {
            return;
        }
        if matches!(origin, OwnerSource::Conversation) {
            if record.named.len() == MAX_CONVERSATIONS {
                record.named.remove(0);
                wakers.pop_front().inspect(AbortHandle::abort);
            }
            record.named.push(owner.clone());
            if let Some(program) = self.codex.clone() {
                let tasks = Tasks::new(self.registry.clone(), owner.clone());
                let waker = waker::wake_codex(program, tasks, Marks::new(&self.home, owner));
                wakers.push_back(tokio::spawn(waker).abort_handle());
            }
        } else {
            record.owner = Some(owner.clone());
        }
        save(record, &self.home);
    }

    /// Stops the wakers and removes the record. Call it before the tasks are stopped, so that
    /// their ends wake nobody.
    pub(crate) fn leave(&self) {
        if let Some(state) = self.state.lock().unwrap_or_else(PoisonError::into_inner).take() {
            state.wakers.iter().for_each(AbortHandle::abort);
            state.record.remove(&self.home);
        }
    }
}

fn save(record: &Record, home: &Path) -> bool {
    let saved = record.save(home);
    if let Err(error) = &saved {
        tracing::warn!("hooks may not find this server: cannot write in {home:?}: {error}");
    }
    saved.is_ok()
}
