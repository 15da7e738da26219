//! The words for what a task's watches have found, which notices and results share.

use std::net::SocketAddr;

use tasks_core::{Match, Matches, Watch};

use crate::{
    facts,
    text::{self, one_line},
};

/// How many of a repeating watch's lines are shown.
pub(crate) const MAX_LINES: usize = 5;

/// The detail for a task that has opened another port than the one that is awaited.
pub(crate) const OTHER_PORT: &str = "it opened another port instead";

/// Under the last notice before a repeating watch rests.
pub(crate) const RESTS: &str = "note: this watch now rests, since its notices went unanswered. \
    Any call about the task, such as get_task, shows what matched meanwhile and resumes it";

pub(crate) fn matched(found: &Match) -> String {
    format!("matched {}", text::watch(&found.watch))
}

pub(crate) fn matched_often(matches: &Matches) -> String {
    let pattern = text::watch(&Watch::Pattern(matches.pattern.clone()));
    match matches.count {
        1 => format!("matched {pattern}"),
        count => format!("matched {pattern} {count} times"),
    }
}

/// The latest distinct lines that fit in `bytes`, the newest last, each with its count.
pub(crate) fn lines(matches: &Matches, bytes: usize) -> Vec<String> {
    // A line that was forgotten for a while has come more often than its count says.
    let is_exact = matches.lines.iter().map(|(_, times)| times).sum::<u64>() == matches.count;
    let line = |(text, times): &(String, u64)| match (one_line(text, 300), times) {
        (text, 1) => text,
        (text, times) if is_exact => format!("{text} [{times} times]"),
        (text, times) => format!("{text} [at least {times} times]"),
    };
    let (mut lines, mut used) = (Vec::new(), 0);
    for line in matches.lines.iter().rev().take(MAX_LINES).map(line) {
        used += line.len() + "  \n".len();
        if used > bytes && !lines.is_empty() {
            break;
        }
        lines.insert(0, line);
    }
    lines
}

/// The `listening:` line of a match of any port.
pub(crate) fn opened(found: &Match) -> Option<String> {
    (found.watch == Watch::ANY_PORT).then(|| facts::line(("listening", one_line(&found.line, 800))))
}

pub(crate) fn listening(addresses: &[SocketAddr]) -> String {
    facts::line(facts::listening(addresses))
}
