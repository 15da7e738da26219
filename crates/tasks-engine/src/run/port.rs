//! Whether a task has opened a port.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use tasks_core::{Holder, Match, Result, Watch};
use tasks_os::ports::{ListenerId, held_by_older_processes, loopback_listeners};
use tokio::time::{Instant, sleep};

use super::{LocalTask, Running, Slot};
use crate::{
    Engine, Reply, offload,
    state::{Change, listed},
};

/// How many ports one task remembers.
const MAX_PORTS: usize = 256;

/// How long to leave between looks at a port that has been awaited for this long.
pub(crate) fn probe_delay(waited: Duration) -> Duration {
    (waited / 20).clamp(Duration::from_millis(20), Duration::from_secs(2))
}

/// Fires the watch for each of these ports once it opens. If one is taken, it says once where the
/// task listens instead.
pub(super) async fn watch_ports(slot: &Slot, task: &LocalTask, mut watched: Vec<u16>) {
    let began = Instant::now();
    while !watched.is_empty() {
        sleep(probe_delay(began.elapsed())).await;
        for port in watched.clone() {
            let line = if Watch::Port(port) == Watch::ANY_PORT {
                Some(listed(&slot.running.listening().await)).filter(|line| !line.is_empty())
            } else {
                Box::pin(is_open(slot, task, port)).await.then(String::new)
            };
            if let Some(line) = line {
                watched.retain(|&other| other != port);
                task.apply([Change::Matched(Match::new(Watch::Port(port), line, task.log.end()))]);
            }
        }
    }
}

/// Looks at a watched port, and keeps the record up to date on whether it is taken.
async fn is_open(slot: &Slot, task: &LocalTask, port: u16) -> bool {
    let (engine, running) = (&slot.engine, &*slot.running);
    let (reply, record) = (probe(engine, running, port).await, task.record());
    match (&reply, record.taken_ports.contains(&port)) {
        (Ok(Reply::PortClosed), true) => task.apply([Change::PortFreed(port)]),
        (Ok(Reply::PortTaken), false) => note_taken(engine, task, port).await,
        _ => {}
    }
    if reply == Ok(Reply::PortTaken) && !record.listens_instead {
        let addresses = running.listening().await;
        // It may have opened this very port on another address, since the probe.
        if !addresses.is_empty() && addresses.iter().all(|address| address.port() != port) {
            task.apply([Change::ListensInstead(addresses)]);
        }
    }
    reply == Ok(Reply::PortOpen)
}

pub(super) async fn note_taken(engine: &Engine, task: &LocalTask, port: u16) {
    let holder = engine.port_holder(&task.record(), port).await;
    task.apply([Change::PortTaken(port, holder.map(|(_, holder)| holder))]);
}

/// Whether a task has opened a port.
///
/// A new listener that is not its own process's still counts, since a daemon such as Docker may have
/// opened it for the task. It does not if it is another task's, or if this one has gone elsewhere.
pub(super) async fn probe(engine: &Engine, running: &Running, port: u16) -> Result<Reply> {
    let ports = &running.producer().await?.ports;
    let reply = ports.look(port, false).await;
    let Some(task) = running.task().filter(|_| reply == Reply::PortOpen) else { return Ok(reply) };
    if running.listening().await.iter().any(|address| address.port() == port) {
        return Ok(reply);
    }
    let record = task.record();
    let of_other_task = |(_, holder): (u16, Holder)| holder.task.is_some_and(|id| id != task.id);
    if record.listens_instead || engine.port_holder(&record, port).await.is_some_and(of_other_task)
    {
        return Ok(ports.look(port, true).await);
    }
    Ok(reply)
}

/// One task's view of ports.
#[derive(Debug)]
pub(super) struct Ports {
    started: SystemTime,
    /// For each port that has been looked at, the listeners that the task did not open.
    foreign: Mutex<HashMap<u16, Vec<ListenerId>>>,
}

impl Ports {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { started: SystemTime::now(), foreign: Mutex::default() })
    }

    /// Looks before the task starts, when no listener can be the task's own.
    pub(super) async fn is_taken(self: &Arc<Self>, port: u16) -> bool {
        self.look(port, true).await == Reply::PortTaken
    }

    /// `are_foreign` says that none of the port's present listeners is the task's.
    async fn look(self: &Arc<Self>, port: u16, are_foreign: bool) -> Reply {
        let this = Arc::clone(self);
        let look = move || {
            let sockets = loopback_listeners(port);
            let mut known = this.foreign.lock().unwrap_or_else(PoisonError::into_inner);
            if known.len() >= MAX_PORTS && !known.contains_key(&port) {
                known.clear();
            }
            if are_foreign {
                known.insert(port, sockets.clone());
            }
            // If nobody looked before the start, the age of its holder is the best guess.
            let foreign = known
                .entry(port)
                .or_insert_with(|| held_by_older_processes(&sockets, this.started));
            foreign.retain(|socket| sockets.contains(socket));
            match sockets.len() {
                0 => Reply::PortClosed,
                count if count == foreign.len() => Reply::PortTaken,
                _ => Reply::PortOpen,
            }
        };
        offload(look).await.unwrap_or(Reply::PortClosed)
    }
}
