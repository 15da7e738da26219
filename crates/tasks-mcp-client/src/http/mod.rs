//! The transport to a server on Streamable HTTP.

mod client;

use std::{error::Error, net::ToSocketAddrs};

use reqwest::{
    Client, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use rmcp::transport::{
    StreamableHttpClientTransport,
    streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
};
use tasks_core::backend::offload;

use crate::{connection::Health, error::ServerError};
use client::HttpClient;

pub(crate) async fn transport(
    url: &str,
    token: Option<&str>,
    health: &Health,
) -> Result<StreamableHttpClientTransport<HttpClient>, ServerError> {
    let parsed =
        Url::parse(url).map_err(|error| ServerError::Other(format!("has a bad url: {error}")))?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Loading the system's certificates reads files.
    let client = offload(move || build_client(&parsed))
        .await
        .map_err(|error| ServerError::unreachable(&error))?
        .map_err(|error| ServerError::unreachable(&error))?;

    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        // A slow call keeps its request open, and must not hold up polls and pings.
        .max_concurrent_requests(1024);
    config.auth_header = token.map(str::to_owned);
    let client = HttpClient { client, open_streams: health.open_streams.clone() };
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// The HTTP client's error, which rmcp does not give as the source of its own.
pub(crate) fn hidden_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a reqwest::Error> {
    match error.downcast_ref()? {
        StreamableHttpError::Client(cause) => Some(cause),
        _ => None,
    }
}

/// The client follows a redirect only within the origin, so that no other host gets the token.
fn build_client(url: &Url) -> reqwest::Result<Client> {
    let origin = url.origin();
    let mut client =
        Client::builder().dns_resolver(Resolver).redirect(Policy::custom(move |attempt| {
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

/// Looks up names as reqwest does, but fails where that would panic for lack of a thread.
struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let lookup = move || (name.as_str(), 0).to_socket_addrs();
        Box::pin(async { Ok(Box::new(offload(lookup).await??) as Addrs) })
    }
}
