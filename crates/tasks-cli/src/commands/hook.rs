//! `tasks hook`: hands a conversation's pending notices to its host.

use std::{cell::LazyCell, io, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use tasks_adapters::{Hook, Host};
use tasks_core::{Owner, backend::offload};
use tasks_runtime::Glance;
use tokio::time::timeout;

use crate::{
    host_argument,
    settings::Settings,
    wiring::{self, Role},
};

/// The host waits for a hook, so reading its input and opening the store each give up after this.
const STEP_TIMEOUT: Duration = Duration::from_secs(10);

/// The exit code by which `--wait` tells its host to start a turn.
const WAKE: u8 = 2;

/// Answer a host's hook with the pending notices; `tasks setup` installs it
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The host that runs the hook
    #[arg(value_parser = host_argument::parser(), ignore_case = true)]
    host: Host,
    /// Wait until the idle model should be woken, then write the notices to stderr and exit 2
    #[arg(long)]
    wait: bool,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let reading = offload(move || Hook::read(args.host, io::stdin().lock()));
    let hook = timeout(STEP_TIMEOUT, reading).await.context("no hook input came on stdin")???;
    let Some(hook) = hook.filter(|_| settings.has_store()) else { return Ok(ExitCode::SUCCESS) };
    let options = wiring::adapter_options(settings, settings.confined_to.clone());
    if !args.wait && settings.database_url.is_none() {
        let glance = LazyCell::new(|| Glance::at(&settings.home));
        let has_tasks = |owner: &Owner| glance.has_tasks(owner.as_str());
        let has_news = |owner: &Owner| glance.has_news(owner.as_str());
        if hook.answer_if_quiet(&options, &has_tasks, &has_news).await {
            return Ok(ExitCode::SUCCESS);
        }
    }
    let runtime = timeout(STEP_TIMEOUT, wiring::open(settings, Role::Passive)).await;
    let registry = runtime.context("the store is too slow; the notices stay pending")??.registry();
    if !args.wait {
        hook.answer(registry, &options, io::stdout()).await?;
    } else if hook.wait(registry, &options, io::stderr()).await? {
        return Ok(ExitCode::from(WAKE));
    }
    Ok(ExitCode::SUCCESS)
}
