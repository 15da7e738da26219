//! One open connection: its handshake, its requests, and telling a slow server from a dead one.

use std::time::Duration;

use rmcp::{
    Peer, RoleClient,
    model::{ClientRequest, ProtocolVersion, ServerCapabilities, ServerResult},
    service::{
        ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RequestHandle,
        RunningService, serve_client_with_lifecycle,
    },
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{MessageRouter, Remote, error::ServerError, remote::Endpoint};

/// After a line that is not a message, how long the real answer has to follow. Such a line may
/// be a stray log line, or it may be the answer, garbled.
const STRAY_LINE_GRACE: Duration = Duration::from_secs(5);

/// How often a repeatable request is tried if it does not get through, and the pause in between.
const MAX_ATTEMPTS: usize = 4;
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// What a transport has seen of the state of its connection.
#[derive(Clone, Default)]
pub(crate) struct Health {
    /// The start of the last line that was not a message.
    pub(crate) stray_line: watch::Sender<String>,
    /// Why the connection is of no more use.
    pub(crate) end: watch::Sender<Option<ServerError>>,
    /// Over HTTP, how many event streams are open for the server's notifications.
    pub(crate) open_streams: watch::Sender<usize>,
}

pub(crate) struct Connection {
    pub(crate) peer: Peer<RoleClient>,
    pub(crate) router: MessageRouter,
    remote: Remote,
    health: Health,
    /// Dropping it closes the connection. A host's own connection has none.
    service: Option<RunningService<RoleClient, MessageRouter>>,
}

impl Connection {
    pub(crate) async fn open(remote: &Remote) -> Result<Self, ServerError> {
        let opening = async {
            let either = ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: Some(ProtocolVersion::V_2025_11_25),
            };
            match Self::open_as(remote, either).await {
                // Some older servers quit at a first request that is not `initialize`.
                Err(_) => Self::open_as(remote, ClientLifecycleMode::Initialize).await,
                opened => opened,
            }
        };
        timeout(remote.request_timeout, opening)
            .await
            .unwrap_or(Err(ServerError::TimedOut(remote.request_timeout)))
    }

    async fn open_as(remote: &Remote, mode: ClientLifecycleMode) -> Result<Self, ServerError> {
        match &remote.endpoint {
            Endpoint::Pipes(open) => {
                let opened = open().await;
                let pipes = opened
                    .map_err(|error| ServerError::Other(format!("did not start: {error}")))?;
                let health = pipes.health.clone();
                Self::handshake(pipes, mode, remote, health).await
            }
            #[cfg(feature = "http")]
            Endpoint::Http { url, token } => {
                let health = Health::default();
                let transport = crate::http::transport(url, token.as_deref(), &health).await?;
                Self::handshake(transport, mode, remote, health).await
            }
            Endpoint::Borrowed(peer, router) => {
                let (peer, router) = (peer.clone(), router.clone());
                Ok(Self {
                    peer,
                    router,
                    remote: remote.clone(),
                    health: Health::default(),
                    service: None,
                })
            }
        }
    }

    async fn handshake(
        transport: impl Transport<RoleClient> + 'static,
        mode: ClientLifecycleMode,
        remote: &Remote,
        health: Health,
    ) -> Result<Self, ServerError> {
        let router = MessageRouter::new();
        let error = match serve_client_with_lifecycle(router.clone(), transport, mode).await {
            Ok(service) => {
                let peer = service.peer().clone();
                return Ok(Self {
                    peer,
                    router,
                    remote: remote.clone(),
                    health,
                    service: Some(service),
                });
            }
            Err(error) => error,
        };
        let end = health.end.borrow().clone();
        Err(end.unwrap_or_else(|| match error {
            error if error.is_authorization_required() => ServerError::unauthorized(),
            ClientInitializeError::TransportError { error, .. } => ServerError::unreachable(&error),
            error => ServerError::Other(format!("failed the handshake: {error}")),
        }))
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.peer.is_transport_closed() || self.health.end.borrow().is_some()
    }

    /// Whether the host holds the connection, and may be using it too.
    pub(crate) fn is_borrowed(&self) -> bool {
        self.service.is_none()
    }

    /// Whether notifications can be lost while the connection seems well, as when a session
    /// expires or a proxy drops a stream. On a byte stream they cannot.
    pub(crate) fn can_lose_notifications(&self) -> bool {
        !matches!(self.remote.endpoint, Endpoint::Pipes(_))
    }

    /// How many event streams are open, on a connection over HTTP that this crate made.
    pub(crate) fn open_streams(&self) -> Option<watch::Receiver<usize>> {
        let is_http = self.can_lose_notifications() && !self.is_borrowed();
        is_http.then(|| self.health.open_streams.subscribe())
    }

    /// Whether it speaks version 2026-07-28 or later.
    pub(crate) fn is_modern(&self) -> bool {
        self.peer.peer_info().is_some_and(|server| !server.protocol_version.has_initialize())
    }

    pub(crate) fn capabilities(&self) -> ServerCapabilities {
        self.peer.peer_info().map(|server| server.capabilities.clone()).unwrap_or_default()
    }

    /// Sends a request that may take any time. Pass its handle to [`response`](Self::response).
    pub(crate) async fn send(
        &self,
        method: &str,
        params: Value,
    ) -> Result<RequestHandle<RoleClient>, ServerError> {
        let request = json!({ "method": method, "params": params });
        let request: ClientRequest = serde_json::from_value(request)
            .map_err(|error| ServerError::Other(format!("cannot be sent {method}: {error}")))?;
        let sent = self.peer.send_request_with_option(request, PeerRequestOptions::no_options());
        sent.await.map_err(|error| self.explain(error.into()))
    }

    /// Waits for a request's answer. Cancel-safe.
    pub(crate) async fn response(
        &self,
        request: &mut RequestHandle<RoleClient>,
    ) -> Result<ServerResult, ServerError> {
        let response = (&mut request.rx).await.unwrap_or(Err(rmcp::ServiceError::TransportClosed));
        response.map_err(|error| self.explain(error.into()))
    }

    /// Makes a request that should be quick.
    pub(crate) async fn ask(
        &self,
        method: &str,
        params: Value,
    ) -> Result<ServerResult, ServerError> {
        self.within_timeout(async { self.response(&mut self.send(method, params).await?).await })
            .await
    }

    /// As [`ask`](Self::ask), for a request that is safe to repeat. It outlasts a quick restart of
    /// a server on HTTP.
    pub(crate) async fn ask_with_retries(
        &self,
        method: &str,
        params: Value,
    ) -> Result<ServerResult, ServerError> {
        for _ in 1..MAX_ATTEMPTS {
            match self.ask(method, params.clone()).await {
                Err(ServerError::Unreachable(_)) if !self.is_broken() => sleep(RETRY_DELAY).await,
                response => return response,
            }
        }
        self.ask(method, params).await
    }

    /// Bounds a wait for an answer that should be quick.
    pub(crate) async fn within_timeout<T>(
        &self,
        answer: impl Future<Output = Result<T, impl Into<ServerError>>>,
    ) -> Result<T, ServerError> {
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|error| self.explain(error.into())),
            error = self.garbled_answer() => Err(error),
            () = sleep(self.remote.request_timeout) => {
                // The next task gets a new connection.
                self.health.end.send_replace(Some(ServerError::TimedOut(self.remote.request_timeout)));
                Err(ServerError::TimedOut(self.remote.request_timeout))
            }
        }
    }

    /// Resolves when the server turns out to be dead or hung. It pings the server now and then.
    pub(crate) async fn lost(&self) -> ServerError {
        let probe = if self.is_modern() { "server/discover" } else { "ping" };
        let pings = async {
            loop {
                sleep(self.remote.request_timeout).await;
                match self.ask(probe, json!({})).await {
                    Ok(_) | Err(ServerError::Refused(_)) => {}
                    Err(error) => return error,
                }
            }
        };
        // Another task's timeout does not count: the server may only be busy with this task.
        let is_over =
            |end: &Option<ServerError>| !matches!(end, None | Some(ServerError::TimedOut(_)));
        let mut end = self.health.end.subscribe();
        tokio::select! {
            error = pings => error,
            Some(error) = async { end.wait_for(is_over).await.ok()?.clone() } => error,
        }
    }

    /// Resolves a little after the server next writes something that is not a message.
    pub(crate) fn garbled_answer(&self) -> impl Future<Output = ServerError> + use<> {
        let mut stray_line = self.health.stray_line.subscribe();
        async move {
            let _ = stray_line.changed().await;
            let line = stray_line.borrow().clone();
            sleep(STRAY_LINE_GRACE).await;
            ServerError::Protocol(format!("it wrote {line:?} in place of a message"))
        }
    }

    /// Replaces "the connection closed" with why it did.
    fn explain(&self, error: ServerError) -> ServerError {
        match (&error, &*self.health.end.borrow()) {
            (ServerError::Unreachable(_), Some(end)) => end.clone(),
            _ => error,
        }
    }
}
