//! `tasks run`: one command, through the same tools that a model calls.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rustix::process::Signal;
use serde_json::{Value, json};
use tasks_core::{Input, Snapshot, TaskHandle};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tool_tasks::{AllowAll, Tools};

use crate::{exit, output, settings::Settings, shell_text::ShellText, signals::Interrupts, wiring};

const MAX_LINE_BYTES: u64 = 64 << 10;

/// Run one command, print what a model would be told as it happens, and exit with its code
///
/// It needs no state folder and leaves nothing running. With --stdin or --pty, the lines of this
/// program's stdin are typed into the command.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Report when a line of output matches this text or regex
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    wait_for: Option<String>,
    /// Report when this port opens on loopback
    #[arg(long, value_name = "PORT")]
    wait_for_port: Option<u16>,
    #[command(flatten)]
    shell: ShellText,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let store = wiring::private(settings)?;
    let owner = settings.confined_to.clone().unwrap_or_else(|| "run".into());
    let tools = Tools::new(store.tasks(owner), AllowAll).with_settings(settings.tools.clone());
    let mut interrupts = Interrupts::new()?;
    let mut task = None;
    let followed = tokio::select! {
        followed = follow(&tools, args, &mut task) => followed.map(|()| None),
        code = interrupts.recv() => Ok(Some(code)),
    };
    if let (Ok(Some(_)), Some(live)) = (&followed, &task) {
        // For the output that is still unread. A second interrupt gives that up.
        let cancel = json!({ "task_id": live.id });
        tokio::select! {
            _ = tell(&tools, "cancel_task", cancel, &mut task) => {}
            _ = interrupts.recv() => {}
        }
    }
    store.registry.shutdown().await?;
    let ended = task.filter(|task| task.status.is_terminal()).map(|task| exit::code(&task));
    let code = match followed {
        Err(error) if !error.is::<output::Closed>() => return Err(error),
        followed => followed.ok().flatten().or(ended),
    };
    Ok(code.unwrap_or(exit::of_signal(Signal::PIPE)).into())
}

/// Runs the command to its end, and keeps `task` as it was last seen.
async fn follow(tools: &Tools, args: Args, task: &mut Option<Snapshot>) -> Result<()> {
    let Args { wait_for, wait_for_port, shell } = args;
    let start = json!({
        "command": shell.command()?,
        "label": shell.label,
        "pty": shell.pty,
        "stdin": shell.stdin,
        "timeout_ms": shell.deadline().map(|deadline| deadline.as_millis() as u64),
        "wait_for": wait_for,
        "wait_for_port": wait_for_port,
    });
    tell(tools, "start_task", start, task).await?;
    if let Some(task) = task.as_ref().filter(|_| shell.pty || shell.stdin) {
        tokio::spawn(type_stdin(tools.tasks().handle(task.id.clone())));
    }
    while let Some(live) = task.as_ref().filter(|task| !task.status.is_terminal()) {
        tell(tools, "wait_for", json!({ "task_ids": [live.id] }), task).await?;
    }
    Ok(())
}

/// Calls a tool and prints its result, unless that only says that a wait passed in silence.
async fn tell(
    tools: &Tools,
    tool: &str,
    arguments: Value,
    task: &mut Option<Snapshot>,
) -> Result<()> {
    let result = tools.call(tool, arguments).await;
    if let Some(error) = result.error() {
        bail!("{error}");
    }
    let report = result.reports().first().context("the result names no task")?;
    *task = Some(report.task.clone());
    if tool == "start_task" || !report.timed_out || !report.output.is_empty() {
        output::print(format!("{}\n", result.text().trim_end()))?;
    }
    Ok(result.commit().await?)
}

async fn type_stdin(task: TaskHandle) -> Result<()> {
    let mut stdin = BufReader::new(tokio::io::stdin());
    let mut line = Vec::new();
    while (&mut stdin).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? > 0 {
        let text = String::from_utf8_lossy(&line);
        let input = text.strip_suffix('\n').map_or_else(|| Input::text(&*text), Input::line);
        if let Err(error) = task.send(input).await {
            output::remark(format_args!("the rest of stdin was not sent: {error}"));
            break;
        }
        line.clear();
    }
    task.send(Input::eof()).await?;
    Ok(())
}
