//! Any model that genai reaches.

use std::time::Duration;

use anyhow::{Result, anyhow};
use genai::{
    Client, ServiceTarget, WebConfig,
    chat::{ChatRequest, ChatResponse},
    resolver::Endpoint,
};

/// A model that takes longer than this over one reply has hung.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub(crate) struct Model {
    client: Client,
    name: String,
}

impl Model {
    pub(crate) fn new(name: String, url: Option<String>) -> Result<Self> {
        // This fails only if a provider is installed already, which will do as well.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client =
            Client::builder().with_web_config(WebConfig::default().with_timeout(REPLY_TIMEOUT));
        if let Some(url) = url {
            let endpoint = Endpoint::from_owned(format!("{}/", url.trim_end_matches('/')));
            client = client.with_service_target_resolver_fn(move |target: ServiceTarget| {
                Ok(ServiceTarget { endpoint: endpoint.clone(), ..target })
            });
        }
        Ok(Self { client: client.build()?, name })
    }

    pub(crate) async fn reply(&self, request: &ChatRequest) -> Result<ChatResponse> {
        let reply = self.client.exec_chat(self.name.as_str(), request.clone(), None).await;
        reply.map_err(|error| anyhow!("the model failed: {error}"))
    }
}
