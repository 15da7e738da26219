//! Taking the owner's requests as they come, so that a signal waits behind none of them.
//!
//! A signal should be accepted before it is sent, because its acceptance marks where the response
//! begins in the log. But accepting waits for the backend. So the signal is sent when it has been
//! accepted or when [`ACCEPT_TIMEOUT`] has passed, whichever comes first. `STOP` is the exception:
//! its acceptance makes the task `paused`, so it is sent first.

use std::{sync::Arc, time::Duration};

use tasks_core::{Action, Error, ErrorKind, Request, Signal, TaskContext};
use tasks_os::tree::TreeHandle;
use tokio::{
    sync::{Notify, OnceCell, mpsc},
    time::timeout,
};

const ACCEPT_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_QUEUED: usize = 1024;

/// Requests are boxed because even an idle channel holds room for 32.
pub(crate) type Sender = mpsc::Sender<Box<QueuedRequest>>;
pub(crate) type Receiver = mpsc::Receiver<Box<QueuedRequest>>;

/// A request that waits to be answered in its order.
pub(crate) struct QueuedRequest {
    pub(crate) request: Request,
    /// Present if it asks for a signal.
    pub(crate) signal: Option<Arc<PendingSignal>>,
}

/// A signal that is sent exactly once.
pub(crate) struct PendingSignal {
    pub(crate) signal: Signal,
    accepted: Notify,
    sent: OnceCell<()>,
}

impl PendingSignal {
    /// Whether output that is read now may be the processes' response to it.
    pub(crate) fn may_have_response(&self) -> bool {
        self.sent.initialized() && self.signal != Signal::Stop
    }

    /// Notes that its request was accepted, and returns once it has been sent.
    pub(crate) async fn accepted(&self, tree: &TreeHandle) {
        self.accepted.notify_one();
        self.send(tree).await;
    }

    /// Returns once it has been sent, by this call or by another.
    pub(crate) async fn send(&self, tree: &TreeHandle) {
        self.sent.get_or_init(|| tree.signal(self.signal)).await;
    }
}

pub(crate) fn queue() -> (Sender, Receiver) {
    mpsc::channel(MAX_QUEUED)
}

/// Moves each request to `queue`, and sees to it that signals are sent. It never returns.
pub(crate) async fn receive(cx: &TaskContext, tree: &TreeHandle, queue: Sender) {
    loop {
        let request = cx.request().await;
        let &Action::Signal(signal) = request.action() else {
            enqueue(&queue, QueuedRequest { request, signal: None });
            continue;
        };
        if let Err(error) = tree.check_signal(signal) {
            request.refuse(error);
            continue;
        }
        let pending =
            Arc::new(PendingSignal { signal, accepted: Notify::new(), sent: OnceCell::new() });
        // This future is dropped when the tree is gone, so it must hold no request while it waits.
        enqueue(&queue, QueuedRequest { request, signal: Some(Arc::clone(&pending)) });
        if signal != Signal::Stop {
            let _ = timeout(ACCEPT_TIMEOUT, pending.accepted.notified()).await;
        }
        pending.send(tree).await;
    }
}

fn enqueue(queue: &Sender, queued: QueuedRequest) {
    let Err(full) = queue.try_send(Box::new(queued)) else { return };
    let QueuedRequest { request, signal } = *full.into_inner();
    let effect =
        if signal.is_some() { "the signal is sent, but not recorded" } else { "try later" };
    let message = format!("this task has yet to answer {MAX_QUEUED} earlier requests; {effect}");
    request.refuse(Error::new(ErrorKind::Limit, message));
}
