//! One HTTP request: its token, its size, its cancellation and its commit. rmcp does the rest.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use rmcp::{
    ErrorData, ServerHandler,
    model::RequestId,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use tasks_core::bounded_json::{Message, Unread};
use tokio::time::timeout;

use super::{
    Http,
    cancels::{Cancels, Registration, RequestKey},
};
use crate::{
    hosting,
    message::{Arguments, LISTEN, LISTEN_TO_TASKS, invalid, not_json, prepare, unread},
    request_state::RequestState,
    secret,
};

const SESSION: &str = "mcp-session-id";
const METHOD: &str = "mcp-method";
const CANCELLED: &str = "notifications/cancelled";

/// How long a client has to send a request's body.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;
type Refusal = (StatusCode, ErrorData);

/// A body that is fit for rmcp, and what the endpoint needs to know of it.
struct Checked {
    body: Bytes,
    arguments: Option<Arguments>,
    method: Value,
    /// The request's own id, or the id that a cancel names.
    id: Option<RequestId>,
}

pub(super) struct Endpoint<S> {
    rmcp: StreamableHttpService<S, NeverSessionManager>,
    access: Http,
    max_body_bytes: usize,
    cancels: Cancels,
}

impl<S: ServerHandler + Clone> Endpoint<S> {
    pub(super) fn new(
        service: S,
        access: Http,
        config: StreamableHttpServerConfig,
        max_body_bytes: usize,
    ) -> Self {
        let rmcp = StreamableHttpService::new(move || Ok(service.clone()), Arc::default(), config);
        Self { rmcp, access, max_body_bytes, cancels: Cancels::default() }
    }

    /// Calls `authenticated` as soon as the request's token is known to be valid.
    pub(super) async fn answer(
        &self,
        mut request: Request<Incoming>,
        authenticated: impl FnOnce(),
    ) -> Response {
        // The header is removed, so that nothing that logs the request can show the token.
        let token = request.headers_mut().remove(AUTHORIZATION);
        let Some(principal) = token.and_then(|it| self.access.principal(it.to_str().ok()?)) else {
            let why = "send a valid token as `Authorization: Bearer TOKEN`";
            let mut response = refuse(None, (StatusCode::UNAUTHORIZED, invalid(why)));
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        };
        authenticated();
        if request.method() != Method::POST {
            return self.rmcp.handle(request).await.map(BodyExt::boxed_unsync);
        }
        let (head, body) = request.into_parts();
        let message = match self.read(body).await {
            Ok(message) => message,
            Err(refusal) => return refuse(None, refusal),
        };
        let id = message.heads().first().and_then(|head| RequestId::deserialize(&head.id).ok());
        let response = self.post(principal, Request::from_parts(head, message)).await;
        response.unwrap_or_else(|refusal| refuse(id, refusal))
    }

    /// Most clients read no response before they have sent all, so an oversized body is read too.
    async fn read(&self, mut body: Incoming) -> Result<Message, Refusal> {
        let mut message = Message::new(self.max_body_bytes);
        let read = async {
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| bad_request(invalid(error.to_string())))?;
                message.push(&frame.into_data().unwrap_or_default());
            }
            Ok(message)
        };
        let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, invalid("the body came too slowly"));
        timeout(BODY_TIMEOUT, read).await.map_err(too_slow)?
    }

    async fn post(
        &self,
        principal: Arc<str>,
        request: Request<Message>,
    ) -> Result<Response, Refusal> {
        let (mut head, message) = request.into_parts();
        let Checked { body, arguments, method, id } =
            message.parse(check).await.map_err(not_read)??;
        if method == LISTEN_TO_TASKS && head.headers.get(METHOD).is_some_and(|it| it == LISTEN) {
            head.headers.insert(METHOD, HeaderValue::from_static(LISTEN_TO_TASKS));
        }
        let mut state = RequestState::new(arguments);
        state.principal = Some(Arc::clone(&principal));
        head.extensions.insert(state.clone());
        let key = head.headers.get(SESSION).cloned().zip(id);
        let key = key.map(|(session, id)| RequestKey { principal, session, id });
        let own_key = key.clone().filter(|_| method != CANCELLED);
        let registration =
            own_key.and_then(|it| self.cancels.register(it, state.abandoned.clone()));

        let response = self.rmcp.handle(Request::from_parts(head, Full::new(body))).await;
        let mut response = response.map(BodyExt::boxed_unsync);
        match (method.as_str().filter(|_| response.status().is_success()), key) {
            (Some("initialize"), _) => {
                let session = secret::random().try_into().expect("hexadecimal digits");
                response.headers_mut().insert(SESSION, session);
            }
            (Some(CANCELLED), Some(key)) => self.cancels.cancel(&key),
            (Some(method), _) if may_commit(method) => {
                return Ok(response.map(|body| commit_after(body, state, registration)));
            }
            _ => {}
        }
        Ok(response)
    }
}

fn may_commit(method: &str) -> bool {
    matches!(method, "tools/call" | "tasks/get" | LISTEN_TO_TASKS)
        || method.starts_with(hosting::PREFIX)
}

fn check(body: Vec<u8>) -> Result<Checked, Refusal> {
    let mut message: Value =
        serde_json::from_slice(&body).map_err(|error| bad_request(not_json(&error)))?;
    if !message.is_object() {
        return Err(bad_request(invalid(
            "send one JSON-RPC message in each request, as an object",
        )));
    }
    let arguments =
        prepare(&mut message, &mut 0).map_err(|error| (StatusCode::PAYLOAD_TOO_LARGE, error))?;
    let body = message.to_string().into();
    let method = message["method"].take();
    let id = if method == CANCELLED { &message["params"]["requestId"] } else { &message["id"] };
    Ok(Checked { body, arguments, method, id: RequestId::deserialize(id).ok() })
}

/// Sends `body`, commits its result, and only then ends the response. A client that reads to the
/// end can therefore send its next call to any instance. If it hangs up first, nothing is used up.
fn commit_after(
    body: UnsyncBoxBody<Bytes, Infallible>,
    state: RequestState,
    registration: Option<Registration>,
) -> UnsyncBoxBody<Bytes, Infallible> {
    let commit = async move {
        drop(registration);
        if let Some(result) = state.take_result() {
            let _ =
                tokio::time::timeout(crate::owners::COMMIT_TIMEOUT, tokio::spawn(result.commit()))
                    .await;
        }
    };
    let end = stream::once(commit).filter_map(|()| async { None });
    StreamBody::new(BodyStream::new(body).chain(end)).boxed_unsync()
}

fn bad_request(error: ErrorData) -> Refusal {
    (StatusCode::BAD_REQUEST, error)
}

fn not_read(cause: Unread) -> Refusal {
    match cause {
        Unread::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, unread(cause)),
        _ => (StatusCode::PAYLOAD_TOO_LARGE, unread(cause)),
    }
}

fn refuse(id: Option<RequestId>, (status, error): Refusal) -> Response {
    let body = json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string();
    let mut response = Response::new(Full::from(body).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
