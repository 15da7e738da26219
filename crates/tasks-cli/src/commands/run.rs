//! `tasks run`: one command, through the same tools that a model calls.

use std::{
    io::{self, BufRead, Read},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tasks_core::{Input, Snapshot, Status, TaskHandle, Tasks, backend::offload};
use tasks_os::signals::{BROKEN_PIPE_EXIT_CODE, ExitRequests};
use tool_tasks::{AllowAll, Tools};

use crate::{
    alerts,
    command_arguments::CommandArguments,
    diagnostics, exit, output,
    scope::Scope,
    settings::Settings,
    wiring::{self, Role},
};

const MAX_LINE_BYTES: u64 = 64 << 10;

/// Run one command, print what a model would be told as it happens, and exit with its code
///
/// It leaves nothing running, and needs a state folder only for a queue, --after or --restart.
/// With --stdin or --pty, the lines of this program's stdin are typed into the command.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    shell: CommandArguments,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let runtime = match args.shell.needs_shared_store(settings)? {
        true => wiring::open(settings, Role::Passive).await?,
        false => wiring::builder(settings)?.open().await?,
    };
    let scope = Scope::of(runtime.clone(), settings);
    let related = args.shell.related(&scope).await?;
    let start = args.shell.tool_call(&related, settings)?;
    let owner = scope.owner(related.owner)?.unwrap_or_else(|| "run".into());
    let tools = Tools::new(runtime.tasks(owner), AllowAll).with_settings(settings.tools.clone());
    let mut exit_requests = ExitRequests::all()?;
    let mut task = None;
    let followed = tokio::select! {
        followed = follow(&tools, start, &mut task) => followed.map(|()| None),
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
    // A pool's worker does not stop with this process.
    if let Some(live) = task.as_ref().filter(|task| task.live && settings.database_url.is_some()) {
        tools.tasks().handle(live.id.clone()).cancel().await?;
    }
    runtime.shutdown().await?;
    // On Windows, `exit::with` may end the process before `main` does this.
    alerts::finish().await;
    let ended = task.filter(|task| task.status.is_terminal()).map(|task| exit::code(&task));
    let code = match followed {
        Err(error) if !error.is::<output::StdoutClosed>() => return Err(error),
        followed => followed.ok().flatten().or(ended),
    };
    Ok(exit::with(code.unwrap_or(BROKEN_PIPE_EXIT_CODE.into())))
}

/// Runs the command to its end, and keeps `task` as it was last seen.
async fn follow(tools: &Tools, start: Value, task: &mut Option<Snapshot>) -> Result<()> {
    call_tool(tools, "start_task", start, task).await?;
    let takes_input = |task: &&Snapshot| {
        ["pty", "stdin"].iter().any(|it| task.args.get(*it) == Some(&json!(true)))
    };
    if let Some(task) = task.as_ref().filter(takes_input) {
        tokio::spawn(forward_stdin(tools.tasks().clone(), tools.tasks().handle(task.id.clone())));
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

/// Waits until the task runs, since a pending one takes no input.
async fn forward_stdin(tasks: Tasks, task: TaskHandle) -> Result<()> {
    let mut changes = tasks.changes();
    while changes
        .try_next()
        .await?
        .is_some_and(|it| it.id != *task.id() || it.status == Status::Pending)
    {}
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
