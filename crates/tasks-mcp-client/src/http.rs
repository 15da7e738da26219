//! The transport to a server on Streamable HTTP.

use std::error::Error;

use reqwest::{Client, Url, redirect::Policy};
use rmcp::transport::{
    StreamableHttpClientTransport,
    streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
};

use crate::{fault::Fault, pipes::MAX_MESSAGE_BYTES};

pub(crate) async fn transport(
    url: &str,
    token: Option<&str>,
) -> Result<StreamableHttpClientTransport<Client>, Fault> {
    let parsed =
        Url::parse(url).map_err(|error| Fault::Other(format!("has a bad url: {error}")))?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Loading the system's certificates reads files.
    let client = tokio::task::spawn_blocking(move || client(&parsed))
        .await
        .map_err(|error| Fault::unreachable(&error))?
        .map_err(|error| Fault::unreachable(&error))?;

    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        // A slow call keeps its request open, and must not hold up polls and pings.
        .max_concurrent_requests(1024)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    config.auth_header = token.map(str::to_owned);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// The HTTP client's error, which rmcp does not give as the source of its own.
pub(crate) fn hidden_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a reqwest::Error> {
    match error.downcast_ref()? {
        StreamableHttpError::Client(cause) => Some(cause),
        _ => None,
    }
}

/// It follows a redirect only within the origin, which is whom the token is for.
fn client(url: &Url) -> reqwest::Result<Client> {
    let origin = url.origin();
    let mut client = Client::builder().redirect(Policy::custom(move |attempt| {
        let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
        if keeps_body && attempt.url().origin() == origin && attempt.previous().len() < 5 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    }));
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        client = client.no_proxy();
    }
    client.build()
}
