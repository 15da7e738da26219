//! `tasks mcp --http`.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};
use tasks_adapters::KnownClients;
use tasks_core::Owner;
use tasks_mcp_server::{Http, Server};
use tokio::net::TcpListener;

use crate::{
    diagnostics,
    settings::Settings,
    wiring::{self, Role},
};

pub(super) async fn serve(
    address: &str,
    owner: Option<Owner>,
    settings: &Settings,
    stop: impl Future<Output = ()>,
) -> Result<ExitCode> {
    let access = access(settings)?;
    let listener = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) if !address.starts_with("::") => TcpListener::bind(("127.0.0.1", port)).await,
        _ => TcpListener::bind(address).await,
    };
    let listener = listener.with_context(|| {
        format!("cannot listen on {address:?} (give --http a free PORT or HOST:PORT)")
    })?;
    let runtime = wiring::open(settings, Role::Active).await?;
    let options = wiring::adapter_options(settings, None);
    let server = super::server(&runtime, settings)
        .tool_settings(options.tools)
        .max_wait(options.max_wait.unwrap_or(Server::MAX_WAIT))
        .task_handles(options.task_handles)
        .host(Arc::new(KnownClients::default()));
    let server = owner.into_iter().fold(server, Server::owner);

    let address = listener.local_addr()?;
    diagnostics::log(format_args!("listening on http://{address}/mcp"));
    if !address.ip().is_loopback() {
        diagnostics::log("this is not loopback, so put a proxy with TLS in front");
    }
    settings.token_warnings().for_each(|warning| diagnostics::log(format!("warning: {warning}")));
    let served = server.serve_http(listener, access, stop).await;
    super::shut_down(&server, served).await
}

fn access(settings: &Settings) -> Result<Http> {
    ensure!(
        !settings.http_tokens.is_empty(),
        "--http needs a bearer token: set TASKS_HTTP_TOKEN, or [http_tokens] in {}",
        settings.config_path.display()
    );
    let mut access = Http::new();
    for (principal, token) in &settings.http_tokens {
        access = access.token(principal, token)?;
    }
    let access = settings.http_close_after.into_iter().fold(access, Http::close_after);
    let access = settings.http_allowed_hosts.iter().fold(access, Http::allow_host);
    Ok(settings.http_allowed_origins.iter().fold(access, Http::allow_origin))
}
