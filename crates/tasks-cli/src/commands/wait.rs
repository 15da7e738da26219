//! `tasks wait`: a task's outcome as an exit code.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Result;
use tool_tasks::text;

use crate::{
    diagnostics, exit,
    scope::Scope,
    settings::{self, Settings},
};

/// Wait for a task to end, and exit with its code
///
/// That is 0 if it completed, else its own exit code, 128 plus the number of the signal that ended
/// it, or 1. The task's agent still gets its notice.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The task's id, the start of that, or its label
    id: String,
    /// Give up after this long, with the exit code 124; the task goes on
    #[arg(long, value_name = "TIME", value_parser = settings::duration)]
    timeout: Option<Duration>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let scope = Scope::open(settings).await?;
    let found = scope.find(&args.id).await?;
    let handle = scope.tasks(&found.owner).handle(found.id);
    let deadline = args.timeout.map(|timeout| Instant::now() + timeout);
    // The registry bounds each wait, so a long wait takes several calls.
    let (line, code) = loop {
        let left = deadline.map_or(Duration::MAX, |at| at - Instant::now());
        let task = handle.wait(left).await?;
        if task.status.is_terminal() {
            break (text::status_line(&task), exit::code(&task));
        } else if left.is_zero() {
            break (format!("timed out: {}", text::status_line(&task)), exit::TIMED_OUT);
        }
    };
    if code != 0 {
        diagnostics::print(line);
    }
    Ok(exit::with(code))
}
