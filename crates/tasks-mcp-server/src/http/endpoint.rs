//! One HTTP request: its token, its size, its cancellation and its commit. rmcp does the rest.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    HeaderMap, Method, Request, StatusCode,
    body::Incoming,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use rmcp::{
    ErrorData, ServerHandler,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};
use tokio::{sync::broadcast, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Http;
use crate::{
    exchange::Exchange,
    message::{LISTEN, LISTEN_TO_TASKS, adapt, not_json, too_large},
    secret,
};

const SESSION: &str = "mcp-session-id";
const METHOD: &str = "mcp-method";

/// How long a client has to send a request's body.
const UPLOAD: Duration = Duration::from_secs(60);

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Names a request among those of all clients.
///
/// Before version 2026-07-28, a client cancels a request with another one. The session id that it
/// got from `initialize` stands for no state, and only tells its request ids from other clients'.
#[derive(Clone, PartialEq)]
struct RequestName {
    principal: Arc<str>,
    session: Option<HeaderValue>,
    id: Value,
}

pub(super) struct Endpoint<S> {
    rmcp: StreamableHttpService<S, NeverSessionManager>,
    access: Http,
    max_body_bytes: usize,
    cancelled: broadcast::Sender<RequestName>,
}

impl<S: ServerHandler + Clone> Endpoint<S> {
    pub(super) fn new(
        service: S,
        access: Http,
        config: StreamableHttpServerConfig,
        max_body_bytes: usize,
    ) -> Self {
        let rmcp = StreamableHttpService::new(move || Ok(service.clone()), Arc::default(), config);
        Self { rmcp, access, max_body_bytes, cancelled: broadcast::Sender::new(64) }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response {
        let (mut head, body) = request.into_parts();
        let Some(principal) = self.principal(&head.headers) else {
            let why = "send a valid token as `Authorization: Bearer TOKEN`";
            let mut response = refusal(StatusCode::UNAUTHORIZED, invalid(why));
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        };
        if head.method != Method::POST {
            return self
                .rmcp
                .handle(Request::from_parts(head, body))
                .await
                .map(BodyExt::boxed_unsync);
        }
        let mut body = match timeout(UPLOAD, self.read(body)).await {
            Ok(Ok(body)) => body,
            Ok(Err((status, error))) => return refusal(status, error),
            Err(_) => {
                return refusal(StatusCode::REQUEST_TIMEOUT, invalid("the body came too slowly"));
            }
        };
        let mut message = match serde_json::from_slice(&body) {
            Ok(message @ Value::Object(_)) => message,
            Ok(_) => {
                let error = invalid("send one JSON-RPC message in each request, as an object");
                return refusal(StatusCode::BAD_REQUEST, error);
            }
            Err(error) => return refusal(StatusCode::BAD_REQUEST, not_json(&error)),
        };
        if adapt(&mut message) {
            body = message.to_string().into();
            if head.headers.get(METHOD).is_some_and(|method| method == LISTEN) {
                head.headers.insert(METHOD, HeaderValue::from_static(LISTEN_TO_TASKS));
            }
        }

        let mut exchange = Exchange::default();
        exchange.principal = Some(Arc::clone(&principal));
        head.extensions.insert(exchange.clone());
        let session = head.headers.get(SESSION).cloned();
        let name = RequestName { principal, session, id: message["id"].clone() };
        let watcher = self.watch_for_cancel(name.clone(), &exchange);

        let mut response = self.rmcp.handle(Request::from_parts(head, Full::new(body))).await;
        match message["method"].as_str().filter(|_| response.status().is_success()) {
            Some("initialize") => {
                let session = secret::random().try_into().expect("hexadecimal digits");
                response.headers_mut().insert(SESSION, session);
            }
            Some("notifications/cancelled") => {
                let id = message["params"]["requestId"].clone();
                let _ = self.cancelled.send(RequestName { id, ..name });
            }
            Some("tools/call" | "tasks/get") => {
                return response.map(|body| commit_after(body, exchange, watcher));
            }
            _ => {}
        }
        response.map(BodyExt::boxed_unsync)
    }

    fn principal(&self, headers: &HeaderMap) -> Option<Arc<str>> {
        self.access.principal(headers.get(AUTHORIZATION)?.to_str().ok()?)
    }

    async fn read(&self, mut body: Incoming) -> Result<Bytes, (StatusCode, ErrorData)> {
        let (mut kept, mut size) = (Vec::new(), 0_usize);
        // Most clients read no response before they have sent all, so the excess is read too.
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|error| (StatusCode::BAD_REQUEST, invalid(error.to_string())))?;
            let data = frame.into_data().unwrap_or_default();
            size = size.saturating_add(data.len());
            if size <= self.max_body_bytes {
                kept.extend_from_slice(&data);
            }
        }
        if size > self.max_body_bytes {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, too_large(self.max_body_bytes)));
        }
        Ok(kept.into())
    }

    fn watch_for_cancel(&self, name: RequestName, exchange: &Exchange) -> AbortOnDropHandle<()> {
        let (mut cancelled, abandoned) = (self.cancelled.subscribe(), exchange.abandoned.clone());
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                match cancelled.recv().await {
                    Ok(other) if other == name => return abandoned.cancel(),
                    Err(broadcast::error::RecvError::Closed) => return,
                    _ => {}
                }
            }
        }))
    }
}

/// Sends `body`, commits its result, and only then ends the response. A client that reads to the
/// end can therefore send its next call to any instance. If it hangs up first, nothing is used up.
fn commit_after(
    body: impl hyper::body::Body<Data = Bytes, Error = Infallible> + Send + 'static,
    exchange: Exchange,
    watcher: AbortOnDropHandle<()>,
) -> UnsyncBoxBody<Bytes, Infallible> {
    let commit = async move {
        drop(watcher);
        if let Some(result) = exchange.take() {
            let _ = tokio::spawn(result.commit()).await;
        }
    };
    let end = stream::once(commit).filter_map(|()| async { None });
    StreamBody::new(BodyStream::new(body).chain(end)).boxed_unsync()
}

fn invalid(why: impl Into<String>) -> ErrorData {
    ErrorData::invalid_request(why.into(), None)
}

fn refusal(status: StatusCode, error: ErrorData) -> Response {
    let body = json!({ "jsonrpc": "2.0", "id": null, "error": error }).to_string();
    let mut response = Response::new(Full::from(body).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
