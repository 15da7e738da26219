//! What the concurrent calls of one owner share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::future::{BoxFuture, join_all};
use tasks_core::{Owner, Result};
use tokio::{
    sync::{OwnedRwLockReadGuard, RwLock},
    time::timeout,
};
use tool_tasks::Tools;

use crate::{OwnerSource, Server};

/// Past this many owners, those with no call in flight are forgotten.
const MAX_IDLE_OWNERS: usize = 1024;

/// How long a call waits for earlier results to be committed. A client that stops reading its
/// responses would otherwise block the call for ever.
pub(crate) const COMMIT_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a call waits for earlier commits. It is short because the call may be a cancel, and
/// because the tools themselves order a call after a commit that has begun.
pub(crate) const COMMIT_TIMEOUT_OF_CALL: Duration = Duration::from_millis(250);

/// The owners that were served lately.
#[derive(Default)]
pub(crate) struct Owners(Mutex<HashMap<Owner, Arc<OwnerState>>>);

impl Owners {
    /// `origin` is `None` if a handle or the protocol for hosts named the owner. The server's `on_owner` is then not called.
    pub(crate) fn get(
        &self,
        server: &Server,
        owner: &Owner,
        origin: Option<OwnerSource>,
    ) -> Arc<OwnerState> {
        let mut owners = self.lock();
        if let Some(state) = owners.get(owner) {
            return Arc::clone(state);
        }
        if owners.len() >= MAX_IDLE_OWNERS {
            owners.retain(|_, state| Arc::strong_count(state) > 1);
        }
        let state = Arc::new(OwnerState {
            tools: server.tools(owner.clone()),
            answering: tokio::sync::Mutex::default(),
            uncommitted: Arc::default(),
        });
        owners.insert(owner.clone(), Arc::clone(&state));
        drop(owners);
        if let Some(origin) = origin {
            (server.on_owner)(owner, origin);
        }
        state
    }

    /// Waits for every owner's commits.
    pub(crate) async fn wait_for_commits(&self) {
        let owners: Vec<_> = self.lock().values().cloned().collect();
        join_all(owners.iter().map(|state| state.wait_for_commits(COMMIT_TIMEOUT))).await;
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Owner, Arc<OwnerState>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What the server keeps for one owner.
pub(crate) struct OwnerState {
    pub(crate) tools: Tools,
    /// Held while a question is answered, so that an answer sent twice is typed once.
    pub(crate) answering: tokio::sync::Mutex<()>,
    /// Each [`Uncommitted`] holds this for reading.
    uncommitted: Arc<RwLock<()>>,
}

impl OwnerState {
    /// Waits until the results made so far are committed or dropped.
    ///
    /// A client sends its next call the instant it reads a response. Without this wait, that call
    /// could see the read position from before the response.
    pub(crate) async fn wait_for_commits(&self, limit: Duration) {
        let _ = timeout(limit, self.uncommitted.write()).await;
    }

    /// Holds back a result's commit until its response is written.
    pub(crate) async fn defer(
        self: Arc<Self>,
        commit: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Uncommitted {
        let guard = Arc::clone(&self.uncommitted).read_owned().await;
        Uncommitted { commit: Box::pin(commit), _held: (guard, self) }
    }
}

/// A result on its way to the client. If it is dropped, its output and notices stay unread.
pub(crate) struct Uncommitted {
    commit: BoxFuture<'static, Result<()>>,
    _held: (OwnedRwLockReadGuard<()>, Arc<OwnerState>),
}

impl Uncommitted {
    pub(crate) async fn commit(self) {
        if let Err(error) = self.commit.await {
            tracing::warn!(%error, "a result was not committed, so its notices will come again");
        }
    }
}
