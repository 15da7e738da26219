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
const KEPT: usize = 1024;

/// The longest wait for earlier results, which a client that stops reading would make endless.
const PATIENCE: Duration = Duration::from_secs(3);

/// The owners that were served lately.
#[derive(Default)]
pub(crate) struct Seats(Mutex<HashMap<Owner, Arc<Seat>>>);

impl Seats {
    /// `origin` is `None` for an owner that is only visited, through one of its handles.
    pub(crate) fn get(
        &self,
        server: &Server,
        owner: &Owner,
        origin: Option<OwnerSource>,
    ) -> Arc<Seat> {
        let mut seats = self.lock();
        if let Some(seat) = seats.get(owner) {
            return Arc::clone(seat);
        }
        if seats.len() >= KEPT {
            seats.retain(|_, seat| Arc::strong_count(seat) > 1);
        }
        let seat = Arc::new(Seat {
            tools: server.tools(owner.clone()),
            answering: tokio::sync::Mutex::default(),
            uncommitted: Arc::default(),
        });
        seats.insert(owner.clone(), Arc::clone(&seat));
        drop(seats);
        if let Some(origin) = origin {
            (server.on_owner)(owner, origin);
        }
        seat
    }

    /// Waits for every owner's commits.
    pub(crate) async fn settled(&self) {
        let seats: Vec<_> = self.lock().values().cloned().collect();
        join_all(seats.iter().map(|seat| seat.settled())).await;
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Owner, Arc<Seat>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One owner's place at the server.
pub(crate) struct Seat {
    pub(crate) tools: Tools,
    /// Held while a question is answered, so that an answer sent twice is typed once.
    pub(crate) answering: tokio::sync::Mutex<()>,
    /// Each [`Uncommitted`] holds this for reading.
    uncommitted: Arc<RwLock<()>>,
}

impl Seat {
    /// Waits until the results made so far are committed or dropped.
    ///
    /// A client sends its next call the instant it reads a response. Without this wait, that call
    /// could see the read position from before the response.
    pub(crate) async fn settled(&self) {
        let _ = timeout(PATIENCE, self.uncommitted.write()).await;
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

/// A result on its way to the client. Dropping it uses up nothing.
pub(crate) struct Uncommitted {
    commit: BoxFuture<'static, Result<()>>,
    _held: (OwnedRwLockReadGuard<()>, Arc<Seat>),
}

impl Uncommitted {
    pub(crate) async fn commit(self) {
        if let Err(error) = self.commit.await {
            tracing::warn!(%error, "a result was not committed, so its notices will come again");
        }
    }
}
