//! Joins lines and the outbox to rmcp, and keeps track of the requests in flight.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    time::Duration,
};

use rmcp::{
    ErrorData, RoleServer,
    model::{
        ClientJsonRpcMessage, ClientNotification, GetExtensions, JsonRpcMessage, RequestId,
        ServerJsonRpcMessage,
    },
    transport::Transport,
};
use serde_json::json;
use tokio::{
    io::AsyncRead,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{
    incoming::{self, Incoming},
    lines::Lines,
    outbox::Outbox,
};
use crate::exchange::Exchange;

const MAX_IN_FLIGHT: usize = 1024;

/// With more bytes than this unwritten, no request is read.
const BACKLOG: usize = 1 << 20;

/// With this many requests in flight, more are read only at [`PACE`] and while nothing is unwritten.
/// Otherwise a burst would be let in whole before its first results could fill the backlog.
const BUSY: usize = 32;
const PACE: Duration = Duration::from_millis(1);

pub(super) struct LineTransport<R> {
    lines: Lines<R>,
    /// The rest of the last line, if it was a batch.
    unread: VecDeque<Incoming>,
    in_flight: HashMap<RequestId, Exchange>,
    last_admitted: Instant,
    outbox: Outbox,
    input_ended: CancellationToken,
}

impl<R> LineTransport<R> {
    pub(super) fn new(lines: Lines<R>, outbox: Outbox, input_ended: CancellationToken) -> Self {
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
    fn admit(&mut self, mut message: ClientJsonRpcMessage) -> Incoming {
        match &mut message {
            JsonRpcMessage::Request(request) => {
                let refuse = |why: String| {
                    let error = ErrorData::invalid_request(why, None);
                    Incoming::Refused(Some(request.id.clone()), error)
                };
                if self.in_flight.contains_key(&request.id) {
                    return refuse("a request with this id is in flight; use a new id".into());
                }
                if self.in_flight.len() >= MAX_IN_FLIGHT {
                    return refuse(format!("{MAX_IN_FLIGHT} requests are in flight; wait for one"));
                }
                let exchange = Exchange::default();
                request.request.extensions_mut().insert(exchange.clone());
                self.in_flight.insert(request.id.clone(), exchange);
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
        Incoming::Message(message)
    }
}

impl<R: AsyncRead + Send + Unpin> Transport<RoleServer> for LineTransport<R> {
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
        let result = answered.and_then(|id| self.in_flight.remove(id)?.take());
        let written = self.outbox.post(&message, result);
        async {
            // If the output has failed, the writer ends the service.
            let _ = written.await;
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if self.in_flight.len() < BUSY {
                self.outbox.drained_to(BACKLOG).await;
            } else {
                sleep_until(self.last_admitted + PACE).await;
                self.outbox.drained_to(0).await;
            }
            let incoming = match self.unread.pop_front() {
                Some(Incoming::Message(message)) => self.admit(message),
                Some(refused) => refused,
                None => {
                    let Some(line) = self.lines.next().await else {
                        self.input_ended.cancel();
                        return None;
                    };
                    self.unread = incoming::read(line).into();
                    continue;
                }
            };
            match incoming {
                Incoming::Message(message) => return Some(message),
                Incoming::Refused(id, error) => {
                    let response = json!({ "jsonrpc": "2.0", "id": id, "error": error });
                    drop(self.outbox.post(&response, None));
                }
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
