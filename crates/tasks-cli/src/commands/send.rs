//! `tasks send`: typing into a task.

use std::process::ExitCode;

use anyhow::Result;
use clap::ArgGroup;
use tasks_core::{Input, Key, Signal};

use crate::{scope::Scope, settings::Settings};

/// Type a line into a task, press keys in it, or signal it
///
/// Arguments show in the shell's history and in `ps`, so type a password with `tasks attach`.
#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
#[command(override_usage = "tasks send [OPTIONS] <ID> [TEXT]")]
pub(crate) struct Args {
    /// The task's id, the start of that, or its label
    id: String,
    /// Sent literally, then Enter
    #[arg(group = "what", allow_negative_numbers = true)]
    text: Option<String>,
    /// Leave out the Enter
    #[arg(short, long)]
    no_enter: bool,
    /// Then press this key, such as ctrl-c, up or esc; may be repeated
    #[arg(short, long = "key", value_name = "KEY", group = "what")]
    keys: Vec<Key>,
    /// Then end the task's input
    #[arg(long, group = "what")]
    eof: bool,
    /// Then send this signal; STOP and CONT pause and resume the task
    #[arg(short, long, group = "what")]
    signal: Option<Signal>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let scope = Scope::open(settings).await?;
    let task = scope.find(&args.id).await?;
    let task = scope.tasks(&task.owner).handle(task.id);
    let mut input = Input::keys(args.keys);
    input.eof = args.eof;
    if let Some(text) = args.text {
        input.enter = !args.no_enter && !text.ends_with('\n');
        input.text = text;
    }
    if input != Input::default() {
        task.send(input).await?;
    }
    if let Some(signal) = args.signal {
        task.signal(signal).await?;
    }
    Ok(ExitCode::SUCCESS)
}
