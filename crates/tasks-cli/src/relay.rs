//! Connecting the user's terminal to a task, until the user detaches or the task ends.

use std::{sync::LazyLock, time::Duration};

use anyhow::Result;
use regex::Regex;
use tasks_core::{Control, ErrorKind, Input, Observe, Snapshot, Span, TaskId, Tasks};
use tasks_os::user_terminal::{self, Event};

use crate::{diagnostics, output, terminal::Terminal};

/// Ctrl-], as in telnet.
const DETACH: u8 = 0x1d;
/// How much earlier output is shown first.
const REPLAY_BYTES: usize = 16 << 10;
/// Undoes what a full-screen program may have left on: the alternate screen, a scrolling region,
/// a hidden cursor, colours, application keys, bracketed paste, and mouse and focus reports.
const RESET: &str = "\x1b[?1047l\x1b7\x1b[r\x1b8\x1b[?25h\x1b[m\x1b[?1l\x1b>\x1b[?2004l\
                     \x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l";

/// What a terminal replies when a program asks for its cursor, status or model. The task's runner
/// has replied already, so these are not passed on.
static TERMINAL_REPLIES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[([0-9]+;[0-9]+R|0n|[?>][0-9;]*c)").expect("the pattern is valid")
});

/// Gives the task as it ended, or `None` if the person detached first.
pub(crate) async fn attach(
    terminal: &mut Terminal,
    tasks: &Tasks,
    id: &TaskId,
) -> Result<Option<Snapshot>> {
    let mut probe = Observe::default();
    probe.screen = true;
    let has_terminal = tasks.observe(id, probe).await.is_ok();
    terminal.device.set_line_mode(DETACH)?;
    diagnostics::print(format_args!("attached to {id}; Ctrl-] detaches"));
    if has_terminal {
        terminal.device.set_raw_mode()?;
    }
    let ended = tokio::select! {
        ended = copy_output(tasks, id) => ended.map(Some),
        left = copy_input(terminal, tasks, id, has_terminal) => left.map(|()| None),
    };
    output::print(format!("{RESET}\r\n"))?;
    ended
}

/// Copies the task's output to the terminal.
async fn copy_output(tasks: &Tasks, id: &TaskId) -> Result<Snapshot> {
    let earlier = tasks.handle(id.clone()).read(Span::Last(REPLAY_BYTES)).await?;
    let first_line = earlier.bytes.iter().position(|&byte| byte == b'\n');
    let cut = first_line.filter(|_| earlier.start > 0).map_or(0, |end| end + 1);
    let mut cursor = earlier.start + cut as u64;
    loop {
        let mut query = Observe::within(Duration::MAX).read(Span::at(cursor, 64 << 10));
        query.until_output = Some(cursor);
        let seen = tasks.observe(id, query).await?;
        output::print(&seen.output.bytes)?;
        cursor = cursor.max(seen.output.end());
        if seen.snapshot.status.is_terminal() && seen.output.bytes.is_empty() {
            return Ok(seen.snapshot);
        }
        // A flood must not keep the detach key from being read.
        tokio::task::yield_now().await;
    }
}

/// Passes keys and the terminal's size to the task, until the person leaves.
async fn copy_input(
    terminal: &mut Terminal,
    tasks: &Tasks,
    id: &TaskId,
    has_terminal: bool,
) -> Result<()> {
    let mut undecoded = Vec::new();
    let mut event = Event::Resized;
    loop {
        match event {
            Event::Closed => return Ok(()),
            Event::Resized if has_terminal => {
                let (rows, cols) = user_terminal::size().unwrap_or_default();
                send(tasks, id, Control::resize(rows, cols)).await;
            }
            Event::Resized => {}
            Event::Typed(bytes) => {
                undecoded.extend(bytes.iter().take_while(|&&byte| byte != DETACH));
                let text = take_text(&mut undecoded);
                if !text.is_empty() {
                    send(tasks, id, Control::Input(Input::text(text))).await;
                }
                if bytes.contains(&DETACH) {
                    return Ok(());
                }
            }
        }
        event = terminal.next().await;
    }
}

/// If the task refuses, this prints why. The user stays attached, and can still watch the output.
async fn send(tasks: &Tasks, id: &TaskId, control: Control) {
    match tasks.control(id, control).await {
        Err(error) if error.kind() != ErrorKind::Finished => {
            diagnostics::print(format_args!("{error}\r"))
        }
        _ => {}
    }
}

/// Takes what was typed, and leaves a character whose other bytes have yet to come.
fn take_text(bytes: &mut Vec<u8>) -> String {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let rest = bytes.split_off(bytes.len() - if unfinished { tail.len() } else { 0 });
    let text = TERMINAL_REPLIES.replace_all(&String::from_utf8_lossy(bytes), "").into_owned();
    *bytes = rest;
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_split_between_reads_arrives_whole() {
        let mut bytes = b"caf\xc3".to_vec();
        assert_eq!(take_text(&mut bytes), "caf");
        bytes.push(0xa9);
        assert_eq!(take_text(&mut bytes), "é");
    }

    #[test]
    fn the_terminals_own_answers_are_not_typed_into_the_task() {
        let mut bytes = b"a\x1b[12;40R\x1b[?62;22c\x1b[Ab".to_vec();
        assert_eq!(take_text(&mut bytes), "a\x1b[Ab");
    }
}
