//! How to reach one server.

use std::{fmt, io, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{Peer, RoleClient};
use tasks_bash::{BashProducer, Program};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{MessageRouter, pipes::Pipes, process};

/// How to reach an MCP server.
#[derive(Clone)]
pub struct Remote {
    pub(crate) endpoint: Endpoint,
    pub(crate) request_timeout: Duration,
}

#[derive(Clone)]
pub(crate) enum Endpoint {
    Pipes(Arc<dyn Fn() -> BoxFuture<'static, io::Result<Pipes>> + Send + Sync>),
    #[cfg(feature = "http")]
    Http {
        url: String,
        token: Option<String>,
    },
    Borrowed(Peer<RoleClient>, MessageRouter),
}

impl Remote {
    /// A program that speaks on its stdio. It gets the environment, the sandbox and the
    /// containment of `launcher`'s commands, so nothing of it outlives its connection.
    pub fn program(launcher: BashProducer, program: Program) -> Self {
        let spawn = move || process::spawn(launcher.clone(), program.clone()).boxed();
        Self::new(Endpoint::Pipes(Arc::new(spawn)))
    }

    /// A server on a byte stream, a message to a line. Each call of `open` gives a new one's
    /// output and input.
    pub fn stream<F, R, W>(open: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<(R, W)>> + Send + 'static,
        R: AsyncRead + Send + Unpin + 'static,
        W: AsyncWrite + Send + Unpin + 'static,
    {
        let pipes = |(output, input)| Pipes::new(output, input, async { None });
        Self::new(Endpoint::Pipes(Arc::new(move || open().map(move |it| it.map(pipes)).boxed())))
    }

    /// A server on Streamable HTTP, with a bearer token if it needs one.
    ///
    /// For TLS, this makes ring the process's default provider for rustls unless it has one.
    #[cfg(feature = "http")]
    pub fn url(url: impl Into<String>, token: Option<String>) -> Self {
        Self::new(Endpoint::Http { url: url.into(), token })
    }

    /// A connection that the host holds, and whose client handler is `router` or forwards to it.
    /// All owners share it, and it is never closed or reopened from here.
    ///
    /// This and [`MessageRouter`] take types of rmcp 3, so the host must use that version.
    pub fn connected(peer: Peer<RoleClient>, router: MessageRouter) -> Self {
        Self::new(Endpoint::Borrowed(peer, router))
    }

    /// Sets how long the server may take over a request that should be quick. The default is 30 s.
    ///
    /// A tool call may take any time. After this long without progress the server is pinged, and
    /// the task fails if that goes unanswered for as long again.
    #[must_use]
    pub fn timeout(self, limit: Duration) -> Self {
        Self { request_timeout: limit, ..self }
    }

    fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, request_timeout: Duration::from_secs(30) }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote")
            .field("request_timeout", &self.request_timeout)
            .finish_non_exhaustive()
    }
}
