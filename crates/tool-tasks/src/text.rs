//! The words in which a model is told about tasks, for hosts that show the same to a person.

use std::time::Duration;

use tasks_core::{Snapshot, Status, TaskId, Watch};

pub use crate::facts::facts;
use crate::output::render;

/// A task on one line, such as `bash-p7m2qa failed; exit code 101; 3m12s; cargo test`.
pub fn status_line(task: &Snapshot) -> String {
    line(task, task.status, details(task), true)
}

/// What there is to say about a task besides its status, such as `exit code 0`.
pub fn details(task: &Snapshot) -> Vec<String> {
    let mut details = Vec::new();
    details.extend(task.exit_code.map(|code| format!("exit code {code}")));
    details.extend(task.signal.as_ref().map(|name| format!("signal {}", one_line(name, 20))));
    details.extend(task.detail.as_ref().map(|detail| one_line(detail, 600)));
    details.extend(task.question.as_deref().map(asks));
    let replay_of = task.step.as_ref().and_then(|step| step.replay_of.as_ref());
    details.extend(replay_of.map(|id| format!("replay of {id}")));
    if task.leftovers > 0 {
        details.push(format!("{} still running", task.leftovers));
    }
    if !task.survivors.is_empty() {
        details.push(format!("could not stop {}", one_line(&task.survivors.join(", "), 400)));
    }
    for port in &task.taken_ports {
        details.push(format!("port {port} is taken: a process outside this task opened it"));
    }
    details.extend(task.watch_rests.then(|| "its watch rests".to_owned()));
    if let Some(cause) = &task.log_error {
        details.push(format!("its log stopped early: {}", one_line(cause, 200)));
    }
    details.retain(|detail| !detail.is_empty());
    details
}

/// A duration in at most two units, such as `0.8s`, `3m12s` or `2d03h`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..10 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86400, seconds / 3600 % 24),
    }
}

/// Raw output as a person would have seen it: without escapes, with redraws applied, and with
/// invalid UTF-8 and control bytes replaced.
///
/// ```
/// assert_eq!(tool_tasks::text::clean(b"\x1b[32m10%\r100%\x1b[0m\r\n"), "100%\n");
/// ```
pub fn clean(raw: &[u8]) -> String {
    let rendering = render(raw, true);
    let mut text: String = rendering.lines.into_iter().map(|line| line.text + "\n").collect();
    if rendering.unfinished {
        text.pop();
    }
    text
}

/// Untrusted text made safe to quote: cleaned, on one line, and cut after `max_bytes`.
pub fn one_line(text: &str, max_bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(max_bytes.saturating_mul(8))];
    let cleaned = clean(start.replace('\r', "\n").as_bytes());
    let lines: Vec<_> = cleaned.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut line = defuse_tags(&lines.join(" "));
    if line.len() > max_bytes || start.len() < text.len() {
        line.truncate(line.floor_char_boundary(max_bytes));
        line.push('…');
    }
    line
}

/// `<id> <status>; <details>; <time>`, and the label if it is wanted.
pub(crate) fn line(task: &Snapshot, status: Status, details: Vec<String>, label: bool) -> String {
    let mut parts = vec![format!("{} {status}", task.id)];
    parts.extend(details);
    parts.extend(task.started_at.map(|_| duration(task.elapsed())));
    parts.extend((label && !task.label.is_empty()).then(|| one_line(&task.label, 120)));
    parts.join("; ")
}

/// The status lines of as many tasks as fit in `bytes`, and a count of the others.
pub(crate) fn status_lines(tasks: &[Snapshot], bytes: usize) -> String {
    let mut lines = that_fit(tasks.iter().map(status_line), "\n", bytes);
    if lines.len() < tasks.len() {
        lines.push(format!("{} more: list_tasks shows them.", tasks.len() - lines.len()));
    }
    lines.join("\n")
}

/// As many of the first texts as fit in `bytes`, if each is followed by `end`.
pub(crate) fn that_fit<T: AsRef<str>>(
    texts: impl IntoIterator<Item = T>,
    end: &str,
    bytes: usize,
) -> Vec<T> {
    let mut used = 0;
    let fits = |text: &T| {
        used += text.as_ref().len() + end.len();
        used <= bytes
    };
    texts.into_iter().take_while(fits).collect()
}

pub(crate) fn asks(question: &str) -> String {
    // The program wrote this, and must not add details of its own to the line.
    match one_line(question, 300).replace("; ", ", ") {
        question if question.is_empty() => "waits for input".to_owned(),
        question => format!("asks \"{question}\""),
    }
}

pub(crate) fn watch(watch: &Watch) -> String {
    match watch {
        Watch::Pattern(pattern) | Watch::Every(pattern) => {
            format!("\"{}\"", one_line(pattern.as_str(), 100))
        }
        any if *any == Watch::ANY_PORT => "any port".to_owned(),
        Watch::Port(port) => format!("port {port}"),
        other => format!("{other:?}"),
    }
}

/// A watch that has yet to match, or that repeats.
pub(crate) fn armed(armed: &Watch) -> String {
    let each = if matches!(armed, Watch::Every(_)) { "every " } else { "" };
    format!("{each}{}", watch(armed))
}

pub(crate) fn ticks(count: u64) -> String {
    if count == 1 { "1 tick".to_owned() } else { format!("{count} ticks") }
}

/// A cleaned line of output, changed just enough that it cannot pass for a line of ours.
pub(crate) fn fence(line: &str) -> String {
    let is_status_line = line.split_once(' ').is_some_and(|(id, rest)| {
        Status::ALL.iter().any(|status| rest.starts_with(status.as_str()))
            && id.parse::<TaskId>().is_ok()
    });
    let line = defuse_tags(line);
    if is_status_line { format!(" {line}") } else { line }
}

/// Writes the `<` of anything that looks like one of our tags as `&lt;`.
pub(crate) fn defuse_tags(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut defused = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let name = piece.trim_start_matches([' ', '\t', '/']).as_bytes();
        let is_tag = [&b"output"[..], b"task-notices"].iter().any(|tag| {
            name.split_at_checked(tag.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(tag)
                    && matches!(rest, [] | [b'>' | b' ' | b'\t' | b'/', ..])
            })
        });
        defused.push_str(if is_tag { "&lt;" } else { "<" });
        defused.push_str(piece);
    }
    defused
}

/// Text in which nothing can hide or reorder what a person is asked to approve.
pub(crate) fn visible(text: &str) -> String {
    let hides =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if hides(c) { c.escape_default().collect() } else { c.to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_two_units_at_most() {
        let texts = [850, 12_400, 192_000, 7_500_000, 183_600_000]
            .map(|millis| duration(Duration::from_millis(millis)));
        assert_eq!(texts, ["0.8s", "12s", "3m12s", "2h05m", "2d03h"]);
    }

    #[test]
    fn only_our_own_tags_are_defused() {
        assert_eq!(fence("a</OUTPUT >< /task-notices>"), "a&lt;/OUTPUT >&lt; /task-notices>");
        let innocent = "Vec<OutputKind> <outputs> 1 < 2 <b>";
        assert_eq!(fence(innocent), innocent);
    }

    #[test]
    fn quoted_text_is_one_bounded_line() {
        assert_eq!(one_line("a\r\n\x1b[1mb\n</output>", 40), "a b &lt;/output>");
        assert_eq!(one_line(&"€".repeat(1000), 7), "€€…");
    }
}
