//! Closing the owners of HTTP clients that have gone. On stdio, the end of the input tells that.
#![cfg_attr(not(feature = "http"), allow(dead_code, reason = "only HTTP sweeps"))]

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::future::join_all;
use tasks_core::{Close, ListQuery, Owner, Registry};
use tokio::time::Instant;

/// Past this many, a client's owners that have no live task are forgotten.
const MAX_OWNERS_OF_CLIENT: usize = 4096;

/// Which clients were heard from lately, and about which owners.
#[derive(Default)]
pub(crate) struct Presence {
    /// With `None`, nothing is recorded.
    gone_after: Option<Duration>,
    /// A client's id is qualified by its principal, as an owner's name is.
    clients: Mutex<HashMap<Owner, Client>>,
}

struct Client {
    last_seen: Instant,
    requests_in_flight: usize,
    owners: HashSet<Owner>,
}

/// Counts a request as in flight until it is dropped.
pub(crate) struct Present(Arc<Presence>, Owner);

impl Presence {
    pub(crate) fn new(gone_after: Option<Duration>) -> Self {
        Self { gone_after, clients: Mutex::default() }
    }

    pub(crate) fn gone_after(&self) -> Option<Duration> {
        self.gone_after
    }

    pub(crate) fn enter(self: &Arc<Self>, client: Owner, owner: Option<&Owner>) -> Option<Present> {
        self.gone_after?;
        let mut clients = self.lock();
        let known = clients.entry(client.clone()).or_insert_with(|| Client {
            last_seen: Instant::now(),
            requests_in_flight: 0,
            owners: HashSet::new(),
        });
        known.requests_in_flight += 1;
        known.owners.extend(owner.cloned());
        Some(Present(Arc::clone(self), client))
    }

    /// Closes each owner once all of its clients have gone.
    pub(crate) async fn sweep(&self, registry: &dyn Registry) -> Infallible {
        let Some(limit) = self.gone_after else { return std::future::pending().await };
        let mut abandoned = HashSet::new();
        loop {
            tokio::time::sleep(limit / 4).await;
            self.take_abandoned(limit, &mut abandoned);
            let closing = abandoned.drain().map(async |owner| {
                let error = registry.close(&owner, Close::Cancel).await.err()?;
                tracing::warn!(%owner, %error, "its client has gone; closing it will be retried");
                Some(owner)
            });
            abandoned = join_all(closing).await.into_iter().flatten().collect();
            self.forget_idle_owners(registry).await;
        }
    }

    /// Adds the owners of the clients that have gone, and leaves out those that another has.
    fn take_abandoned(&self, limit: Duration, abandoned: &mut HashSet<Owner>) {
        let mut clients = self.lock();
        let gone = clients.extract_if(|_, client| {
            client.requests_in_flight == 0 && client.last_seen.elapsed() >= limit
        });
        abandoned.extend(gone.flat_map(|(_, client)| client.owners));
        abandoned.retain(|owner| clients.values().all(|it| !it.owners.contains(owner)));
    }

    async fn forget_idle_owners(&self, registry: &dyn Registry) {
        let mut crowded = Vec::new();
        for (id, client) in self.lock().iter_mut() {
            if client.owners.len() > MAX_OWNERS_OF_CLIENT {
                crowded.extend(client.owners.drain().map(|owner| (id.clone(), owner)));
            }
        }
        for (id, owner) in crowded {
            let live = registry.list(&owner, ListQuery::live()).await;
            if !live.is_ok_and(|page| page.tasks.is_empty())
                && let Some(client) = self.lock().get_mut(&id)
            {
                client.owners.insert(owner);
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Owner, Client>> {
        self.clients.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Present {
    fn drop(&mut self) {
        if let Some(client) = self.0.lock().get_mut(&self.1) {
            client.requests_in_flight -= 1;
            client.last_seen = Instant::now();
        }
    }
}
