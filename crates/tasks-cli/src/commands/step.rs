//! `tasks step`: a command as a child of the current task.

use std::process::ExitCode;

use anyhow::Result;
use tasks_bash::StepWork;

use crate::{settings::Settings, step_options::StepOptions};

/// Run a command as a step of the current task, and exit with its code
///
/// Its stdin, stdout and stderr are this command's. Outside a task, it is a task with no parent.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: StepOptions,
    /// One argument is shell text; several are a program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<String>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    args.options.run(StepWork::Command(args.words), settings).await
}
