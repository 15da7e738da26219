//! `tasks gc`: removing finished tasks.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use tasks_core::Collect;

use crate::{
    output,
    settings::{self, Settings},
    wiring::{self, Role},
};

/// Remove the finished tasks that the limits no longer keep, with their logs and notices
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Also remove those that ended this long ago, such as 12h; 0 removes every finished task
    #[arg(long, value_name = "TIME", value_parser = settings::duration)]
    older_than: Option<Duration>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    ensure!(
        settings.confined_to.is_none(),
        "gc reaches every owner's tasks, and TASKS_OWNER confines this command to one"
    );
    let runtime = wiring::open(settings, Role::Passive).await?;
    let removed = runtime
        .operator()
        .collect(args.older_than.map(Collect::older_than).unwrap_or_default())
        .await?;
    let (tasks, logs) = (removed.tasks, output::size(removed.log_bytes));
    let plural = if tasks == 1 { "" } else { "s" };
    output::print(format!("removed {tasks} task{plural} and {logs} of logs\n"))?;
    Ok(ExitCode::SUCCESS)
}
