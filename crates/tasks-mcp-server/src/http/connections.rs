//! The open connections. Those that have shown no valid token give way to newer ones.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::ServerHandler;
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet, yield_now},
    time::sleep,
};

use super::endpoint::Endpoint;

/// With this many authenticated connections, further ones wait to be accepted.
const MAX_AUTHENTICATED: usize = 4096;

/// The most connections that have not authenticated. They also get at most a quarter of the
/// process's open files, since tasks and the store need the rest.
const MAX_ANONYMOUS: u64 = 1024;

/// How long a new connection has to send a valid token.
const AUTHENTICATION_TIMEOUT: Duration = Duration::from_secs(10);

/// The most that one connection buffers, which is also the limit on a request's headers.
const MAX_BUFFER_BYTES: usize = 64 << 10;

/// The pause after a failed accept. An immediate retry would fail again.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Connections {
    all: JoinSet<()>,
    /// Those that have not authenticated, oldest first, each with the flag that it sets if it does.
    anonymous: VecDeque<(AbortHandle, Arc<AtomicBool>)>,
}

impl Connections {
    pub(super) async fn accept_all<S: ServerHandler + Clone>(
        &mut self,
        listener: TcpListener,
        endpoint: Arc<Endpoint<S>>,
    ) -> Infallible {
        loop {
            let has_room = self.all.len() < MAX_AUTHENTICATED + self.anonymous.len();
            let accepted = tokio::select! {
                Some(_) = self.all.join_next() => continue,
                accepted = listener.accept(), if has_room => accepted,
            };
            match accepted {
                Ok((socket, _)) => {
                    let limit = MAX_ANONYMOUS.min(tasks_os::open_files::limit() / 4) as usize;
                    self.close_anonymous(limit.saturating_sub(1));
                    let authenticated = Arc::<AtomicBool>::default();
                    let served = serve(socket, Arc::clone(&endpoint), Arc::clone(&authenticated));
                    self.anonymous.push_back((self.all.spawn(served), authenticated));
                    // This lets the connection read its token before a flood can displace it.
                    yield_now().await;
                }
                // The usual cause is that no more files can be opened.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY_DELAY).await;
                    self.close_anonymous(0);
                    yield_now().await;
                }
            }
        }
    }

    pub(super) async fn close_all(mut self) {
        self.all.shutdown().await;
    }

    /// Closes the connections that have not authenticated, except for the `kept` newest.
    fn close_anonymous(&mut self, kept: usize) {
        self.anonymous.retain(|(task, is_known)| !task.is_finished() && !is_known.load(Relaxed));
        let excess = self.anonymous.len().saturating_sub(kept);
        self.anonymous.drain(..excess).for_each(|(task, _)| task.abort());
    }
}

async fn serve<S: ServerHandler + Clone>(
    socket: TcpStream,
    endpoint: Arc<Endpoint<S>>,
    authenticated: Arc<AtomicBool>,
) {
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request| async {
        Ok::<_, Infallible>(endpoint.answer(request, || authenticated.store(true, Relaxed)).await)
    });
    let mut builder = http1::Builder::new();
    // With a timer, hyper closes a connection that sends no headers for 30 s.
    builder.timer(TokioTimer::new()).max_buf_size(MAX_BUFFER_BYTES);
    let timed_out = async {
        sleep(AUTHENTICATION_TIMEOUT).await;
        !authenticated.load(Relaxed)
    };
    tokio::select! {
        served = builder.serve_connection(TokioIo::new(socket), service) => {
            if let Err(error) = served {
                tracing::debug!(%error, "a connection ended early");
            }
        }
        true = timed_out => {}
    }
}
