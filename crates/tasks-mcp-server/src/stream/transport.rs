//! Connects the input and the outbox to rmcp, and keeps track of the requests in flight.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    time::Duration,
};

use futures_util::{StreamExt, stream::BoxStream};
use rmcp::{
    RoleServer,
    model::{
        ClientJsonRpcMessage, ClientNotification, GetExtensions, JsonRpcMessage, RequestId,
        ServerJsonRpcMessage,
    },
    transport::Transport,
};
use serde_json::json;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{incoming::Incoming, outbox::Outbox};
use crate::{
    hosting,
    message::{Arguments, invalid},
    request_state::RequestState,
};

const MAX_IN_FLIGHT: usize = 1024;
/// A host's long polls are counted apart, so that its idle conversations keep out no call.
const MAX_POLLS: usize = 16_384;

/// With more bytes than this unwritten, no request is read.
const MAX_UNWRITTEN_BYTES: usize = 1 << 20;

/// With this many requests in flight, one more is read per [`THROTTLE_INTERVAL`], and only while
/// nothing is unwritten. Otherwise a whole burst would be admitted before its first response
/// counted toward [`MAX_UNWRITTEN_BYTES`].
const THROTTLE_THRESHOLD: usize = 32;
const THROTTLE_INTERVAL: Duration = Duration::from_millis(1);

/// The messages of each line of input.
type Lines = BoxStream<'static, Vec<Incoming>>;

struct InFlight {
    state: RequestState,
    is_poll: bool,
}

pub(super) struct LineTransport {
    lines: Lines,
    /// The rest of the last line, if it was a batch.
    unread: VecDeque<Incoming>,
    in_flight: HashMap<RequestId, InFlight>,
    last_admitted: Instant,
    outbox: Outbox,
    input_ended: CancellationToken,
}

impl LineTransport {
    pub(super) fn new(lines: Lines, outbox: Outbox, input_ended: CancellationToken) -> Self {
        Self {
            lines,
            unread: VecDeque::new(),
            in_flight: HashMap::new(),
            last_admitted: Instant::now(),
            outbox,
            input_ended,
        }
    }

    /// Notes a request's start or its cancellation, or refuses it.
    fn admit(
        &mut self,
        mut message: ClientJsonRpcMessage,
        arguments: Option<Arguments>,
    ) -> Incoming {
        match &mut message {
            JsonRpcMessage::Request(request) => {
                let refuse =
                    |why: String| Incoming::Refused(Some(request.id.clone()), invalid(why));
                if self.in_flight.contains_key(&request.id) {
                    return refuse("a request with this id is in flight; use a new id".into());
                }
                let is_poll = hosting::is_poll(request.request.method());
                let (limit, what) =
                    if is_poll { (MAX_POLLS, "long polls") } else { (MAX_IN_FLIGHT, "requests") };
                let alike = self.in_flight.values().filter(|other| other.is_poll == is_poll);
                if self.in_flight.len() >= limit && alike.count() >= limit {
                    return refuse(format!("{limit} {what} are in flight; wait for one"));
                }
                let state = RequestState::new(arguments);
                request.request.extensions_mut().insert(state.clone());
                self.in_flight.insert(request.id.clone(), InFlight { state, is_poll });
                self.last_admitted = Instant::now();
            }
            // rmcp sends no response to a cancelled request, so its result is dropped with this.
            JsonRpcMessage::Notification(message) => {
                if let ClientNotification::CancelledNotification(cancelled) = &message.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.in_flight.remove(id);
                }
            }
            _ => {}
        }
        Incoming::Message(message, None)
    }
}

impl Transport<RoleServer> for LineTransport {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let result = answered.and_then(|id| self.in_flight.remove(id)?.state.take_result());
        let written = self.outbox.send(&message, result);
        async {
            // If the output has failed, the writer ends the service.
            let _ = written.await;
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if self.in_flight.len() < THROTTLE_THRESHOLD {
                self.outbox.wait_until_unwritten_at_most(MAX_UNWRITTEN_BYTES).await;
            } else {
                sleep_until(self.last_admitted + THROTTLE_INTERVAL).await;
                self.outbox.wait_until_unwritten_at_most(0).await;
            }
            let incoming = match self.unread.pop_front() {
                Some(Incoming::Message(message, arguments)) => self.admit(message, arguments),
                Some(refused) => refused,
                None => {
                    let Some(line) = self.lines.next().await else {
                        self.input_ended.cancel();
                        return None;
                    };
                    self.unread = line.into();
                    continue;
                }
            };
            match incoming {
                Incoming::Message(message, _) => return Some(message),
                Incoming::Refused(id, error) => {
                    let response = json!({ "jsonrpc": "2.0", "id": id, "error": error });
                    drop(self.outbox.send(&response, None));
                }
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
