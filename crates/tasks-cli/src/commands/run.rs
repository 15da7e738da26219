//! `tasks run`: one command, through the same tools that a model calls.

use std::{
    io::{self, BufRead, Read},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tasks_core::{Input, Snapshot, TaskHandle, backend::offload};
use tasks_os::signals::{BROKEN_PIPE_EXIT_CODE, ExitRequests};
use tool_tasks::{AllowAll, Tools};

use crate::{
    command_arguments::CommandArguments, diagnostics, exit, output, settings::Settings, wiring,
};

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
    shell: CommandArguments,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let store = wiring::in_memory(settings)?;
    let owner = settings.confined_to.clone().unwrap_or_else(|| "run".into());
    let tools = Tools::new(store.tasks(owner), AllowAll).with_settings(settings.tools.clone());
    let mut exit_requests = ExitRequests::all()?;
    let mut task = None;
    let followed = tokio::select! {
        followed = follow(&tools, args, settings, &mut task) => followed.map(|()| None),
        code = exit_requests.next() => Ok(Some(code.into())),
    };
    if let (Ok(Some(_)), Some(live)) = (&followed, &task) {
        // The cancel's result holds the unread output. A second interrupt stops waiting for it.
        let cancel = json!({ "task_id": live.id });
        tokio::select! {
            _ = call_tool(&tools, "cancel_task", cancel, &mut task) => {}
            _ = exit_requests.next() => {}
        }
    }
    store.registry.shutdown().await?;
    let ended = task.filter(|task| task.status.is_terminal()).map(|task| exit::code(&task));
    let code = match followed {
        Err(error) if !error.is::<output::StdoutClosed>() => return Err(error),
        followed => followed.ok().flatten().or(ended),
    };
    Ok(exit::with(code.unwrap_or(BROKEN_PIPE_EXIT_CODE.into())))
}

/// Runs the command to its end, and keeps `task` as it was last seen.
async fn follow(
    tools: &Tools,
    args: Args,
    settings: &Settings,
    task: &mut Option<Snapshot>,
) -> Result<()> {
    let Args { wait_for, wait_for_port, shell } = args;
    let start = json!({
        "command": shell.command(settings)?,
        "label": shell.label,
        "pty": shell.pty,
        "stdin": shell.stdin,
        "timeout_ms": shell.deadline().map(|deadline| deadline.as_millis() as u64),
        "wait_for": wait_for,
        "wait_for_port": wait_for_port,
    });
    call_tool(tools, "start_task", start, task).await?;
    if let Some(task) = task.as_ref().filter(|_| shell.pty || shell.stdin) {
        tokio::spawn(forward_stdin(tools.tasks().handle(task.id.clone())));
    }
    while let Some(live) = task.as_ref().filter(|task| !task.status.is_terminal()) {
        call_tool(tools, "wait_for", json!({ "task_ids": [live.id] }), task).await?;
    }
    Ok(())
}

/// Calls a tool and prints its result, unless that only says that a wait passed in silence.
async fn call_tool(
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
        // A slow reader of stdout must not hold up the command's deadline, which this thread keeps.
        let text = format!("{}\n", result.text().trim_end());
        tasks_os::blocking::run(|| output::print(text))
            .await
            .context("cannot write to stdout")??;
    }
    Ok(result.commit().await?)
}

async fn forward_stdin(task: TaskHandle) -> Result<()> {
    if let Err(error) = send_lines(&task).await {
        diagnostics::log(format_args!("the rest of stdin was not sent: {error}"));
    }
    task.send(Input::eof()).await?;
    Ok(())
}

async fn send_lines(task: &TaskHandle) -> Result<()> {
    let read_line = || {
        let mut line = Vec::new();
        io::stdin().lock().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        io::Result::Ok(String::from_utf8_lossy(&line).into_owned())
    };
    while let text = offload(read_line).await??
        && !text.is_empty()
    {
        task.send(text.strip_suffix('\n').map_or_else(|| Input::text(&text), Input::line)).await?;
    }
    Ok(())
}
