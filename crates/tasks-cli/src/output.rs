//! Writing for people: stdout, which may be closed early, and colours, times and sizes.

use std::{
    env, fmt,
    io::{self, ErrorKind, IsTerminal, Write},
    time::SystemTime,
};

use anyhow::{Context, Result};
use clap::builder::styling::{AnsiColor, Style};
use futures_util::{Stream, TryStreamExt};
use jiff::{Timestamp, tz::TimeZone};
use tasks_core::{Status, backend::offload};

/// The error for a stdout whose reader has gone, as `head` does. `main` exits quietly on it.
#[derive(Debug)]
pub(crate) struct StdoutClosed;

impl fmt::Display for StdoutClosed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stdout was closed")
    }
}

impl std::error::Error for StdoutClosed {}

/// Writes to stdout now, adding nothing.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(StdoutClosed.into()),
        written => written.context("cannot write to stdout"),
    }
}

/// Writes a value as `--json` does.
pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// Writes the same for an array, each item as it comes.
pub(crate) async fn print_json_array(
    mut items: impl Stream<Item = tasks_core::Result<impl serde::Serialize>> + Unpin,
) -> Result<()> {
    let mut is_empty = true;
    while let Some(item) = items.try_next().await? {
        let before = if std::mem::take(&mut is_empty) { "[" } else { "," };
        // JSON has no line break within a string, so this only indents.
        print(format!(
            "{before}\n  {}",
            serde_json::to_string_pretty(&item)?.replace('\n', "\n  ")
        ))?;
    }
    print(if is_empty { "[]\n" } else { "\n]\n" })
}

/// Resolves once stdout has no reader. Without this, a command notices only when it next prints.
pub(crate) async fn closed() -> StdoutClosed {
    match offload(tasks_os::stdio::wait_until_stdout_closes).await {
        Ok(Ok(())) => StdoutClosed,
        _ => std::future::pending().await,
    }
}

/// Whether stdout should get colour.
pub(crate) fn colourful() -> bool {
    io::stdout().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub(crate) fn status_colour(status: Status) -> Option<AnsiColor> {
    match status {
        Status::Working => Some(AnsiColor::Cyan),
        Status::InputRequired | Status::Paused | Status::Stopping => Some(AnsiColor::Yellow),
        Status::Completed => Some(AnsiColor::Green),
        Status::Failed | Status::Lost => Some(AnsiColor::Red),
        _ => None,
    }
}

pub(crate) fn status_style(status: Status) -> Style {
    Style::new().fg_color(status_colour(status).map(Into::into))
}

/// Untrusted text as one line with no escape sequence or control character.
pub(crate) fn printable(text: &str) -> String {
    let plain = tool_tasks::text::clean(text.as_bytes());
    plain.trim_end().replace(char::is_control, " ")
}

pub(crate) fn local_time(time: SystemTime) -> String {
    let local = Timestamp::try_from(time).map(|it| it.to_zoned_datetime(TimeZone::system()));
    local.map(|it| it.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()).unwrap_or_default()
}

/// How long ago, in its largest unit.
pub(crate) fn age(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..0x400 => format!("{bytes} B"),
        0x400..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1024.0 / 1024.0),
    }
}
