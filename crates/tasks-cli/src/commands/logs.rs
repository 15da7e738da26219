//! `tasks logs`: a task's output, as it wrote it.

use std::{pin::pin, process::ExitCode, time::Duration};

use anyhow::Result;
use tasks_core::{Chunk, Observe, Span};

use crate::{diagnostics, output, scope::Scope, settings::Settings};

/// Print a task's output, byte for byte
///
/// This does not move the agent's read position.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The task's id, the start of that, or its label
    id: String,
    /// Go on printing until the task ends
    #[arg(short, long)]
    follow: bool,
    /// Start this many lines before the end, within the last MiB
    #[arg(short = 'n', long, value_name = "N")]
    tail: Option<usize>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let scope = Scope::open(settings).await?;
    let task = scope.find(&args.id).await?;
    let tasks = scope.tasks(&task.owner);
    let mut cursor = match args.tail {
        Some(lines) => {
            tail(&tasks.handle(task.id.clone()).read(Span::Last(Span::MAX)).await?, lines)
        }
        None => 0,
    };
    // Without --follow, stop at the length that the first read saw. A task may write faster than
    // this prints.
    let mut end = None;
    let mut closed = pin!(output::closed());
    loop {
        let wait = if args.follow { Duration::MAX } else { Duration::ZERO };
        let mut query = Observe::within(wait).read(Span::at(cursor, Span::MAX));
        query.until_output = Some(cursor);
        let seen = tokio::select! {
            seen = tasks.observe(&task.id, query) => seen?,
            closed = &mut closed => return Err(closed.into()),
        };
        if seen.output.skipped > 0 {
            let skipped = output::size(seen.output.skipped);
            diagnostics::print(format_args!("{skipped} of output here is no longer in the log"));
        }
        output::print(&seen.output.bytes)?;
        let stuck = seen.output.end() <= cursor;
        cursor = cursor.max(seen.output.end());
        let is_last = !args.follow || seen.snapshot.status.is_terminal();
        if is_last && (stuck || cursor >= *end.get_or_insert(seen.snapshot.output_len)) {
            if let Some(cause) = seen.snapshot.log_error {
                diagnostics::print(format_args!("the log stopped early: {cause}"));
            }
            return Ok(ExitCode::SUCCESS);
        }
    }
}

/// The cursor at which the chunk's last `lines` lines begin.
fn tail(chunk: &Chunk, lines: usize) -> u64 {
    let last = chunk.bytes.split_inclusive(|&byte| byte == b'\n').rev().take(lines);
    chunk.end() - last.map(|line| line.len() as u64).sum::<u64>()
}
