//! What `step` and `agent` share: their options, and running with or without a script.

use std::{env, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use tasks_bash::{StepRequest, StepWork};
use tasks_os::signals::{ExitRequests, end_as_requested};
use tokio::time::timeout;

use crate::{
    alerts, exit,
    settings::{self, Settings},
    wiring::{self, Role},
};

/// How long after a request to exit a step with no script is awaited.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, clap::Args)]
pub(crate) struct StepOptions {
    /// Name the step. If it succeeds, a restart of the script prints its stdout and does not run it
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    key: Option<String>,
    /// What lists call the step; by default, its command or prompt
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Wait for a turn in this queue
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Stop the step once it has run this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = settings::duration)]
    deadline: Option<Duration>,
}

impl StepOptions {
    pub(crate) async fn run(self, work: StepWork, settings: &Settings) -> Result<ExitCode> {
        let folder = env::current_dir().context("cannot find the current folder")?;
        let mut request = StepRequest::new(work, folder.to_string_lossy());
        (request.key, request.label, request.queue) = (self.key, self.label, self.queue);
        request.deadline = self.deadline.filter(|deadline| !deadline.is_zero());
        Ok(exit::with(match StepRequest::has_script() {
            true => request.run_in_script().await?,
            false => run_alone(request, settings).await?,
        }))
    }
}

/// This process is then the one that runs the task.
async fn run_alone(request: StepRequest, settings: &Settings) -> Result<i32> {
    let runtime = wiring::open(settings, Role::Passive).await?;
    let tasks = runtime.tasks(settings.confined_to.clone().unwrap_or_else(|| "cli".into()));
    let (bash, mut exit_requests) = (wiring::bash_with_steps(settings), ExitRequests::all()?);
    let mut step = Box::pin(request.run_alone(&bash, tasks));
    let ended = tokio::select! {
        biased;
        code = exit_requests.next() => Err(code),
        result = &mut step => Ok(result),
    };
    // A step that is stopped here still says so, and names its worktree.
    let last_words = async {
        if ended.is_err() {
            _ = timeout(LAST_WORDS_TIMEOUT, step).await
        }
    };
    tokio::join!(runtime.shutdown(), last_words).0?;
    alerts::finish().await;
    drop((bash, runtime));
    Ok(ended.unwrap_or_else(|code| end_as_requested(code))?)
}
