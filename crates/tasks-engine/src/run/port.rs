//! Whether a task has opened a port on loopback.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use tasks_os::ports::{ListenerId, held_by_older_processes, loopback_listeners};

use crate::{Reply, offload};

/// How many ports one task remembers.
const MAX_PORTS: usize = 256;

/// How long to leave between looks at a port that has been awaited for this long.
pub(crate) fn probe_delay(waited: Duration) -> Duration {
    (waited / 20).clamp(Duration::from_millis(20), Duration::from_secs(2))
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
