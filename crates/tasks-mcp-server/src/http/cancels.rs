//! Matches a `notifications/cancelled` to the request that it names.
//!
//! Before version 2026-07-28, a client cancels a request with a second one. Every client numbers
//! its requests from the start, so only the session id from `initialize` tells whose request is
//! meant. A request without a session id can be cancelled only by closing its connection.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use hyper::header::HeaderValue;
use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

/// Identifies a request among those of all clients.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RequestKey {
    pub(super) principal: Arc<str>,
    pub(super) session: HeaderValue,
    pub(super) id: RequestId,
}

/// The requests in flight that can be cancelled. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Cancels(Arc<Mutex<HashMap<RequestKey, CancellationToken>>>);

/// Keeps a request cancellable until it is dropped.
pub(super) struct Registration(Cancels, RequestKey);

impl Cancels {
    /// If a client reuses the id of a request in flight, the id stays with the first request.
    pub(super) fn register(
        &self,
        key: RequestKey,
        token: CancellationToken,
    ) -> Option<Registration> {
        let mut requests = self.lock();
        let Entry::Vacant(entry) = requests.entry(key.clone()) else { return None };
        entry.insert(token);
        Some(Registration(self.clone(), key))
    }

    pub(super) fn cancel(&self, key: &RequestKey) {
        self.lock().get(key).inspect(|token| token.cancel());
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<RequestKey, CancellationToken>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
