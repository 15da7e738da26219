//! `tasks worker`: running the tasks that front ends leave in PostgreSQL.

use std::{num::NonZeroUsize, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use tasks_core::Registry;
use tasks_os::signals::ExitRequests;
use tasks_runtime::tasks_postgres::Worker;
use tokio::sync::oneshot;

use crate::{
    diagnostics,
    settings::{self, Settings},
    wiring,
};

/// Run the tasks of one pool of a PostgreSQL registry
///
/// It takes commands and timers, and the kinds for which its settings name a program. On SIGTERM
/// it takes no more, lets its tasks finish, and cancels those that outlast --drain or a second
/// signal. Timers move to another worker.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How many tasks it runs at once; timers do not count
    #[arg(long, value_name = "N", default_value = "16")]
    slots: NonZeroUsize,
    /// How long its tasks have to finish after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = settings::duration)]
    drain: Duration,
    /// What its tasks' snapshots call it [default: HOST:PID]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let Args { slots, drain, name } = args;
    let url = settings.database_url.as_deref();
    let url = url.context("a worker needs a database; set TASKS_DATABASE_URL or --database-url")?;
    let registry = wiring::postgres(url, name, settings)?.open_worker().await?;

    let mut exit_requests = ExitRequests::all()?;
    diagnostics::log(format_args!("working for the pool {:?} with {slots} slots", settings.pool));
    let (stop, stopped) = oneshot::channel();
    let worker = Worker::new(&registry).slots(slots.get()).drain(drain);
    let two_signals = async {
        exit_requests.next().await;
        diagnostics::log("taking no more tasks; a second signal cancels those that still run");
        let _ = stop.send(());
        exit_requests.next().await;
    };
    tokio::select! {
        result = worker.run(async { stopped.await.unwrap_or_default() }) => result?,
        () = two_signals => registry.shutdown().await?,
    }
    Ok(ExitCode::SUCCESS)
}
