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
use tokio::time::{sleep, timeout};

use crate::{Relay, Remote, fault::Fault, pipes::Symptoms, remote::Route};

/// After a line that is not a message, how long the real answer has to follow. Such a line may
/// be a stray log line, or it may be the answer, garbled.
const AFTER_NOISE: Duration = Duration::from_secs(5);

pub(crate) struct Connection {
    pub(crate) peer: Peer<RoleClient>,
    pub(crate) relay: Relay,
    patience: Duration,
    symptoms: Symptoms,
    /// Dropping it closes the connection. A host's own connection has none.
    service: Option<RunningService<RoleClient, Relay>>,
}

impl Connection {
    pub(crate) async fn open(remote: &Remote) -> Result<Self, Fault> {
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
        timeout(remote.patience, opening).await.unwrap_or(Err(Fault::Silent(remote.patience)))
    }

    async fn open_as(remote: &Remote, mode: ClientLifecycleMode) -> Result<Self, Fault> {
        let patience = remote.patience;
        match &remote.route {
            Route::Pipes(open) => {
                let opened = open().await;
                let pipes =
                    opened.map_err(|error| Fault::Other(format!("did not start: {error}")))?;
                let symptoms = pipes.symptoms.clone();
                Self::greet(pipes, mode, patience, symptoms).await
            }
            #[cfg(feature = "http")]
            Route::Http { url, token } => {
                let transport = crate::http::transport(url, token.as_deref()).await?;
                Self::greet(transport, mode, patience, Symptoms::default()).await
            }
            Route::Held(peer, relay) => {
                let (peer, relay) = (peer.clone(), relay.clone());
                Ok(Self { peer, relay, patience, symptoms: Symptoms::default(), service: None })
            }
        }
    }

    async fn greet(
        transport: impl Transport<RoleClient> + 'static,
        mode: ClientLifecycleMode,
        patience: Duration,
        symptoms: Symptoms,
    ) -> Result<Self, Fault> {
        let relay = Relay::new();
        let error = match serve_client_with_lifecycle(relay.clone(), transport, mode).await {
            Ok(service) => {
                let peer = service.peer().clone();
                return Ok(Self { peer, relay, patience, symptoms, service: Some(service) });
            }
            Err(error) => error,
        };
        let end = symptoms.end.borrow().clone();
        Err(end.unwrap_or_else(|| match error {
            error if error.is_authorization_required() => Fault::unauthorized(),
            ClientInitializeError::TransportError { error, .. } => Fault::unreachable(&error),
            error => Fault::Other(format!("failed the handshake: {error}")),
        }))
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.peer.is_transport_closed() || self.symptoms.end.borrow().is_some()
    }

    /// Whether the host holds the connection, and may be using it too.
    pub(crate) fn is_borrowed(&self) -> bool {
        self.service.is_none()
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
    ) -> Result<RequestHandle<RoleClient>, Fault> {
        let request = json!({ "method": method, "params": params });
        let request: ClientRequest = serde_json::from_value(request).expect("a request");
        let sent = self.peer.send_request_with_option(request, PeerRequestOptions::no_options());
        sent.await.map_err(|error| self.explain(error.into()))
    }

    /// Cancel-safe.
    pub(crate) async fn response(
        &self,
        request: &mut RequestHandle<RoleClient>,
    ) -> Result<ServerResult, Fault> {
        let response = (&mut request.rx).await.unwrap_or(Err(rmcp::ServiceError::TransportClosed));
        response.map_err(|error| self.explain(error.into()))
    }

    /// Makes a request that should be quick.
    pub(crate) async fn ask(&self, method: &str, params: Value) -> Result<ServerResult, Fault> {
        self.promptly(async { self.response(&mut self.send(method, params).await?).await }).await
    }

    /// Bounds a wait for an answer that should be quick.
    pub(crate) async fn promptly<T>(
        &self,
        answer: impl Future<Output = Result<T, impl Into<Fault>>>,
    ) -> Result<T, Fault> {
        tokio::select! {
            biased;
            answer = answer => answer.map_err(|fault| self.explain(fault.into())),
            fault = self.garbled() => Err(fault),
            () = sleep(self.patience) => {
                // The next task gets a new connection.
                self.symptoms.end.send_replace(Some(Fault::Silent(self.patience)));
                Err(Fault::Silent(self.patience))
            }
        }
    }

    /// Resolves when the server turns out to be dead or hung. It pings the server now and then.
    pub(crate) async fn lost(&self) -> Fault {
        let probe = if self.is_modern() { "server/discover" } else { "ping" };
        let pings = async {
            loop {
                sleep(self.patience).await;
                match self.ask(probe, json!({})).await {
                    Ok(_) | Err(Fault::Refused(_)) => {}
                    Err(fault) => return fault,
                }
            }
        };
        // Another task's wait may have run out on a server that is merely busy with this one.
        let is_over = |end: &Option<Fault>| !matches!(end, None | Some(Fault::Silent(_)));
        let mut end = self.symptoms.end.subscribe();
        tokio::select! {
            fault = pings => fault,
            Some(fault) = async { end.wait_for(is_over).await.ok()?.clone() } => fault,
        }
    }

    /// Resolves a little after the server next writes something that is not a message.
    pub(crate) fn garbled(&self) -> impl Future<Output = Fault> + use<> {
        let mut noise = self.symptoms.noise.subscribe();
        async move {
            let _ = noise.changed().await;
            let line = noise.borrow().clone();
            sleep(AFTER_NOISE).await;
            Fault::Nonsense(format!("it wrote {line:?} in place of a message"))
        }
    }

    /// Replaces "the connection closed" with why it did.
    fn explain(&self, fault: Fault) -> Fault {
        match (&fault, &*self.symptoms.end.borrow()) {
            (Fault::Unreachable(_), Some(end)) => end.clone(),
            _ => fault,
        }
    }
}
