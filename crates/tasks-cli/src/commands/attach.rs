//! `tasks attach`: typing into a task from this terminal.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use tool_tasks::text;

use crate::{diagnostics, exit, relay, scope::Scope, settings::Settings, terminal::Terminal};

/// Join this terminal to a task; Ctrl-] detaches
///
/// A task on a PTY gets every key and this terminal's size. Any other gets whole lines. What you
/// type is never stored, so the agent sees only what the program echoes. If the task ends
/// meanwhile, this exits with its code.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The task's id, the start of that, or its label
    id: String,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let scope = Scope::open(settings).await?;
    let task = scope.find(&args.id).await?;
    let (id, status) = (&task.id, task.status);
    ensure!(!status.is_terminal(), "{id} has ended ({status}); `tasks logs {id}` shows its output");
    let mut terminal = Terminal::open("`tasks logs -f` and `tasks send`")?;
    let ended = relay::attach(&mut terminal, &scope.tasks(&task.owner), id).await?;
    drop(terminal);
    match &ended {
        Some(task) => diagnostics::print(text::status_line(task)),
        None => diagnostics::print(format_args!("detached; {id} goes on")),
    }
    Ok(exit::with(ended.as_ref().map_or(0, exit::code)))
}
