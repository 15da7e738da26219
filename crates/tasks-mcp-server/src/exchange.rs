//! What a transport and the handler tell each other about one request, around rmcp.

use std::sync::{Arc, Mutex, PoisonError};

use rmcp::{RoleServer, service::RequestContext};
use tokio_util::sync::CancellationToken;

use crate::seats::Uncommitted;

/// Travels in a request's extensions. The transport keeps a clone until the response is written.
#[derive(Clone, Default)]
pub(crate) struct Exchange {
    /// Whose token came with the request, over HTTP.
    #[cfg(feature = "http")]
    pub(crate) principal: Option<Arc<str>>,
    /// Set when the client cancels the request in a way that rmcp does not see.
    pub(crate) abandoned: CancellationToken,
    result: Arc<Mutex<Option<Uncommitted>>>,
}

impl Exchange {
    pub(crate) fn of(context: &RequestContext<RoleServer>) -> Self {
        let extensions = &context.extensions;
        #[cfg(feature = "http")]
        if let Some(parts) = extensions.get::<hyper::http::request::Parts>() {
            return parts.extensions.get::<Self>().cloned().expect("the endpoint adds one");
        }
        extensions.get::<Self>().cloned().expect("the transport adds one")
    }

    /// Leaves a result for the transport to commit.
    pub(crate) fn leave(&self, result: Uncommitted) {
        *self.result.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
    }

    /// The result that the handler left, if it has.
    pub(crate) fn take(&self) -> Option<Uncommitted> {
        self.result.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
