//! What a transport and the handler share about one request, without rmcp's knowledge.

use std::sync::{Arc, Mutex, PoisonError};

use rmcp::{RoleServer, service::RequestContext};
use tokio_util::sync::CancellationToken;

use crate::{message::Arguments, owners::Uncommitted};

/// Travels in a request's extensions. The transport keeps a clone until the response is written.
#[derive(Clone, Default)]
pub(crate) struct RequestState {
    /// Whose token came with the request, over HTTP.
    #[cfg(feature = "http")]
    pub(crate) principal: Option<Arc<str>>,
    /// Set when the client cancels the request in a way that rmcp does not see.
    pub(crate) abandoned: CancellationToken,
    arguments: Arc<Mutex<Option<Arguments>>>,
    result: Arc<Mutex<Option<Uncommitted>>>,
}

impl RequestState {
    pub(crate) fn new(arguments: Option<Arguments>) -> Self {
        Self { arguments: Arc::new(Mutex::new(arguments)), ..Self::default() }
    }

    pub(crate) fn of(context: &RequestContext<RoleServer>) -> Self {
        let extensions = &context.extensions;
        #[cfg(feature = "http")]
        if let Some(parts) = extensions.get::<hyper::http::request::Parts>() {
            return parts.extensions.get::<Self>().cloned().expect("the endpoint adds one");
        }
        extensions.get::<Self>().cloned().expect("the transport adds one")
    }

    /// Takes the tool's arguments, which the transport kept from rmcp.
    pub(crate) fn take_arguments(&self) -> Option<Arguments> {
        self.arguments.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Stores a result for the transport to commit.
    pub(crate) fn set_result(&self, result: Uncommitted) {
        *self.result.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
    }

    /// Takes the result, if the handler has stored one.
    pub(crate) fn take_result(&self) -> Option<Uncommitted> {
        self.result.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
