//! The HTTP requests that rmcp's transport makes.
//!
//! rmcp's own client parses a response whatever it holds, and does not say when the stream of
//! notifications is down. This one applies the limits of [`incoming`], and counts the open streams.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{
    Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage},
    transport::streamable_http_client::{
        AuthRequiredError, SseError, StreamableHttpClient, StreamableHttpError,
        StreamableHttpPostResponse as Reply,
    },
};
use sse_stream::{Sse, SseStream};
use tasks_core::bounded_json::{MAX_BYTES, Message, SMALL_BYTES, Unread};
use tokio::{sync::watch, task::coop::consume_budget};

use crate::{error::unread_answer, incoming};

const SESSION: &str = "mcp-session-id";

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(crate) struct HttpClient {
    pub(super) client: reqwest::Client,
    pub(super) open_streams: watch::Sender<usize>,
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Reply, Error> {
        let mut post = self.client.post(&*uri).headers(headers.into_iter().collect());
        if let Some(token) = token {
            post = post.bearer_auth(token);
        }
        if let Some(session) = &session {
            post = post.header(SESSION, &**session);
        }
        let post = post.header(ACCEPT, "text/event-stream, application/json").json(&message);
        reply(post.send().await?, message, session.is_some()).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let opening = (self.client).get_stream_with_max_sse_event_size(
            uri, session, last_event, token, headers, MAX_BYTES,
        );
        let events = opening.await?.and_then(within_limits);
        let open = OpenStream::new(self.open_streams.clone());
        // The stream counts as open until it ends or is dropped.
        let counted = futures_util::stream::unfold((events.boxed(), open), async |mut state| {
            Some((state.0.next().await?, state))
        });
        Ok(counted.boxed())
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.client.delete_session(uri, session, token, headers).await
    }
}

/// Reads the response to the POST of `sent`.
async fn reply(
    mut response: Response,
    sent: ClientJsonRpcMessage,
    had_session: bool,
) -> Result<Reply, Error> {
    let status = response.status();
    let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    let (session, content_type) = (header(SESSION), header(CONTENT_TYPE.as_str()));
    let is_stream =
        content_type.is_some_and(|it| it.to_lowercase().starts_with("text/event-stream"));
    let request = match (status, sent) {
        (StatusCode::UNAUTHORIZED, _) => {
            return Err(Error::AuthRequired(AuthRequiredError::new(String::new())));
        }
        (StatusCode::NOT_FOUND, _) if had_session => return Err(Error::SessionExpired),
        (StatusCode::ACCEPTED | StatusCode::NO_CONTENT, _) => return Ok(Reply::Accepted),
        _ if status.is_success() && is_stream => return Ok(Reply::Sse(events(response), session)),
        (_, JsonRpcMessage::Request(request)) => request,
        _ if status.is_success() => return Ok(Reply::Accepted),
        _ => return Err(Error::UnexpectedServerResponse(format!("HTTP {status}").into())),
    };
    let mut body = Message::new(MAX_BYTES);
    while !body.is_too_long()
        && let Some(chunk) = response.chunk().await?
    {
        body.push(&chunk);
    }
    let parsed = incoming::read(body, incoming::parse).await.unwrap_or_else(|cause| {
        Ok(JsonRpcMessage::error(unread_answer(&cause), Some(request.id.clone())))
    });
    let said = match parsed {
        Ok(JsonRpcMessage::Error(error)) if error.id.as_ref() != Some(&request.id) => {
            error.error.message.into_owned()
        }
        Ok(answer) => return Ok(Reply::Json(answer, session)),
        Err(text) => text,
    };
    // Many servers answer 400, and not 404, to a session that they have forgotten. A tool call may
    // be bad for reasons of its own, and is never made again on such a guess.
    let is_call = matches!(request.request, ClientRequest::CallToolRequest(_));
    if status == StatusCode::BAD_REQUEST && had_session && !is_call {
        return Err(Error::SessionExpired);
    }
    Err(Error::UnexpectedServerResponse(format!("HTTP {status}: {said}").into()))
}

/// The events of a response. The stream fails once too many bytes have come without an event.
fn events(response: Response) -> Events {
    let pending = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&pending);
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        let fits = count.fetch_add(chunk.len(), Relaxed) <= MAX_BYTES;
        if fits { Ok(chunk) } else { Err(io::Error::other(Unread::TooLong(MAX_BYTES))) }
    });
    let events = SseStream::from_bytes_stream(bytes).inspect(move |_| pending.store(0, Relaxed));
    events.and_then(within_limits).boxed()
}

async fn within_limits(mut event: Sse) -> Result<Sse, SseError> {
    let Some(data) = event.data.take() else { return Ok(event) };
    let mut message = Message::new(MAX_BYTES);
    for chunk in data.as_bytes().chunks(SMALL_BYTES) {
        message.push(chunk);
        consume_budget().await;
    }
    drop(data);
    let text = incoming::read(message, String::from_utf8).await;
    event.data = text.map_err(|cause| SseError::Body(cause.into()))?.ok();
    Ok(event)
}

/// Counts as one open stream until it is dropped.
struct OpenStream(watch::Sender<usize>);

impl OpenStream {
    fn new(count: watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
