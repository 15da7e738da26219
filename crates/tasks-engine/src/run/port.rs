//! Whether a task has opened a port.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use tasks_core::{Match, Watch};
use tasks_os::ports::{ListenerId, held_by_older_processes, loopback_listeners};
use tokio::time::{Instant, sleep};

use super::{LocalTask, Running};
use crate::{
    Reply, offload,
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
pub(super) async fn watch_ports(
    task: &LocalTask,
    running: &Running,
    ports: &Arc<Ports>,
    mut watched: Vec<u16>,
) {
    let (began, mut has_told) = (Instant::now(), false);
    while !watched.is_empty() {
        sleep(probe_delay(began.elapsed())).await;
        for port in watched.clone() {
            let line = if Watch::Port(port) == Watch::ANY_PORT {
                Some(listed(&running.listening().await)).filter(|line| !line.is_empty())
            } else {
                let reply = ports.probe(port).await;
                if reply == Reply::PortTaken && !has_told {
                    let addresses = running.listening().await;
                    // It may have opened this very port on another address, since the probe.
                    has_told =
                        !addresses.is_empty() && addresses.iter().all(|it| it.port() != port);
                    has_told.then(|| task.apply([Change::ListensInstead(addresses)]));
                }
                (reply == Reply::PortOpen).then(String::new)
            };
            if let Some(line) = line {
                watched.retain(|&other| other != port);
                task.apply([Change::Matched(Match::new(Watch::Port(port), line, task.log.end()))]);
            }
        }
    }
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

    pub(super) async fn probe(self: &Arc<Self>, port: u16) -> Reply {
        self.look(port, false).await
    }

    async fn look(self: &Arc<Self>, port: u16, before_start: bool) -> Reply {
        let this = Arc::clone(self);
        let look = move || {
            let sockets = loopback_listeners(port);
            let mut known = this.foreign.lock().unwrap_or_else(PoisonError::into_inner);
            if known.len() >= MAX_PORTS && !known.contains_key(&port) {
                known.clear();
            }
            let foreign = known.entry(port).or_insert_with(|| match before_start {
                true => sockets.clone(),
                // Nobody looked before the start, so the age of its holder is the best guess.
                false => held_by_older_processes(&sockets, this.started),
            });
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
