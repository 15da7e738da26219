//! `tasks cancel`: stopping tasks by hand.

use std::process::ExitCode;

use anyhow::Result;
use tool_tasks::text;

use crate::{diagnostics, output, scope::Scope, settings::Settings};

/// Stop tasks and all that they started; the agent is told that a person did it
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Each task's id, the start of that, or its label
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// What else to tell the agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let scope = Scope::open(settings).await?;
    // All are found first, so that a mistyped id stops nothing.
    let mut tasks = Vec::new();
    for id in &args.ids {
        tasks.push(scope.find(id).await?);
    }
    let cancels = tasks.iter().map(|task| scope.cancel(task, args.reason.as_deref()));
    let mut all_gone = true;
    for result in futures_util::future::join_all(cancels).await {
        all_gone &= result.as_ref().is_ok_and(|task| task.survivors.is_empty());
        match result {
            Ok(task) => output::print(text::status_line(&task) + "\n")?,
            Err(error) => diagnostics::print(error),
        }
    }
    Ok(if all_gone { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
