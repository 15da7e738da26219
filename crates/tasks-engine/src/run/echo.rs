//! Telling a terminal's echo of typed input from the program's response.
//!
//! Line editors colour, wrap and repaint what is typed, so this compares the lines that the terminal
//! shows, without white space. A line on the screen may yet change, so it is judged again at each
//! look. The typed text stays in this struct.

use std::{collections::HashMap, ops::Range};

use tasks_terminal::Line;

/// The most typed lines that are remembered.
const MAX_TYPED: usize = 1 << 16;
/// How many typed lines a line is compared with. An editor may show only the end of a long paste,
/// so it is more until the first echo.
const LOOK_AHEAD: usize = 16;
const FIRST_LOOK_AHEAD: usize = 1 << 10;
/// How many other lines may leave the screen before an echo is no longer expected.
const MAX_OTHER_LINES: usize = 1 << 10;
/// How many bytes a prompt may have.
const MAX_PROMPT: usize = 256;
/// How the prompts of shells, REPLs and debuggers end.
const PROMPT_ENDS: [&str; 7] = [">", "$", "#", "%", ")", "❯", "]:"];

/// An input, as far as a terminal will echo it.
#[derive(Default)]
pub(super) struct Typing {
    /// With a line end for Enter.
    pub(super) text: String,
    /// Whether it has keys that change the line in ways that we cannot know, such as Up or Tab.
    pub(super) edits: bool,
    /// Whether the program was known to wait for it. If not, it may be typed ahead.
    pub(super) is_awaited: bool,
}

#[derive(Default)]
pub(super) struct Echo {
    /// The typed lines that are not blank, without white space.
    typed: Vec<String>,
    /// The index of the last input's first line, and the cursor of that input.
    first: usize,
    from: u64,
    /// Whether that input ended with Enter.
    is_submitted: bool,
    /// The row of the line on which it was typed, if that was not blank.
    prompt_row: Option<u64>,
    /// The first word of that line.
    prompt_start: String,
    edits: bool,
    may_be_ahead: bool,
    /// Whether its echo must begin on that line. If the line just ends, the program hides its input.
    begins_at_prompt: bool,
    /// The letters that each line on the screen had then, by its row.
    earlier: HashMap<u64, String>,
    /// Lines that an editor may paint again as they were, with their rows.
    repaints: Vec<(u64, String)>,
    /// How far the lines that have left the screen account for the typed ones.
    progress: Progress,
    other_lines: usize,
}

#[derive(Clone, Default)]
struct Progress {
    /// The typed line whose echo is due, and how many of its bytes earlier lines have shown.
    next: usize,
    shown: usize,
    /// Whether the last input has been seen to echo.
    confirmed: bool,
    /// Whether the last line was an editor's, and may go on in the next with text that was not typed.
    continues: bool,
    /// Lines that were echoed with no prompt. A line editor that starts later shows them again.
    typed_ahead: Range<usize>,
}

impl Echo {
    pub(super) fn is_expected(&self) -> bool {
        !self.typed.is_empty() || !self.repaints.is_empty()
    }

    /// Notes an input at `cursor`, made while `screen` shows.
    pub(super) fn input(&mut self, cursor: u64, typing: &Typing, screen: &[Line]) {
        let typed = &typing.text;
        let mut progress = self.progress.clone();
        let echoes: Vec<_> = screen.iter().filter(|it| self.judge(it, &mut progress)).collect();
        let prompt = screen.iter().find(|line| line.caret.is_some());
        let unsubmitted = echoes.into_iter().filter(|_| !self.is_submitted);
        let repaints = unsubmitted.chain(prompt).filter(|_| typed.contains(['\r', '\n']));
        self.repaints = repaints.map(|line| (line.row, squeezed(&line.text))).collect();

        let Progress { next, typed_ahead: Range { start, end }, .. } = progress;
        let typed_ahead = start.max(end.saturating_sub(LOOK_AHEAD))..end;
        let due = next.max(self.typed.len().saturating_sub(MAX_TYPED))..;
        self.typed = [&self.typed[typed_ahead.clone()], &self.typed[due]].concat();
        let next = typed_ahead.len();
        self.progress = Progress { next, typed_ahead: 0..next, ..Progress::default() };

        let mut lines = typed.split(['\r', '\n']).map(squeezed).peekable();
        self.prompt_row = prompt.map(|line| line.row);
        let prompt = prompt.map_or("", |line| line.text.trim());
        self.prompt_start = prompt.split_whitespace().next().unwrap_or_default().to_owned();
        self.edits = typing.edits;
        self.may_be_ahead = !typing.is_awaited && !ends_like_a_prompt(prompt);
        self.begins_at_prompt = lines.peek().is_some_and(|first| !first.is_empty());
        self.earlier = screen.iter().map(|line| (line.row, letters(&line.text))).collect();
        (self.first, self.from, self.other_lines) = (self.typed.len(), cursor, 0);
        self.is_submitted = typed.ends_with(['\r', '\n']);
        self.typed.extend(lines.filter(|line| !line.is_empty()).take(MAX_TYPED));
    }

    /// Whether the next line to leave the screen is echo.
    pub(super) fn leaves_screen(&mut self, line: &Line) -> bool {
        let mut progress = self.progress.clone();
        let is_echo = self.judge(line, &mut progress);
        self.progress = progress;
        self.other_lines = if is_echo { 0 } else { self.other_lines + 1 };
        if self.other_lines > MAX_OTHER_LINES {
            *self = Self::default();
        }
        is_echo
    }

    /// Whether each of the lines on the screen is echo.
    pub(super) fn on_screen(&self, screen: &[Line]) -> Vec<bool> {
        let mut progress = self.progress.clone();
        screen.iter().map(|line| self.judge(line, &mut progress)).collect()
    }

    fn judge(&self, line: &Line, progress: &mut Progress) -> bool {
        if line.changed <= self.from {
            let has_just_ended = Some(line.row) == self.prompt_row && line.end > self.from;
            if has_just_ended && self.begins_at_prompt {
                progress.next = self.typed.len();
            }
            return false;
        }
        let seen = Squeezed::of(line);
        let continues = std::mem::take(&mut progress.continues);
        self.shows_next(&seen, progress)
            || self.shows_more(&seen, continues, progress)
            || self.shows_again(&seen, progress)
            || self
                .repaints
                .iter()
                .any(|(row, was)| *row == line.row && was.starts_with(&seen.text))
    }

    /// Whether the line is a prompt and a typed line that is due, or as much as it has room for.
    fn shows_next(&self, seen: &Squeezed<'_>, progress: &mut Progress) -> bool {
        let shown = std::mem::take(&mut progress.shown);
        let starts = self.starts(seen, progress.confirmed);
        let ahead = if progress.confirmed { LOOK_AHEAD } else { FIRST_LOOK_AHEAD };
        let due = || (progress.next..self.typed.len()).take(ahead);
        let rest =
            |index: usize| &self.typed[index][if index == progress.next { shown } else { 0 }..];
        let whole = due().find_map(|index| {
            let start = starts.iter().find(|&&start| seen.has_all(start, rest(index)))?;
            Some((index, *start))
        });
        if let Some((index, start)) = whole {
            let is_ahead =
                self.may_be_ahead && (start == 0 || Some(seen.line.row) == self.prompt_row);
            let first_ahead = if is_ahead { progress.typed_ahead.start } else { index + 1 };
            progress.typed_ahead = first_ahead..index + 1;
            (progress.next, progress.confirmed) = (index + 1, true);
            return true;
        }
        // An editor may still be painting the line, or may have broken it at the right edge.
        let Line { is_ended, is_full, row, .. } = *seen.line;
        let may_be_part = !is_ended || is_full || Some(row) == self.prompt_row;
        let next = due().next().filter(|_| may_be_part);
        let part =
            next.and_then(|index| starts.iter().find_map(|&at| seen.has_start(at, rest(index))));
        progress.shown = part.filter(|_| is_full).map_or(0, |part| shown + part);
        part.is_some()
    }

    /// Whether the line is the one that an Enter submits, with more than the typed text: what keys
    /// have recalled or completed, or what the editor suggests.
    fn shows_more(&self, seen: &Squeezed<'_>, continues: bool, progress: &mut Progress) -> bool {
        let first = self.typed.get(self.first);
        let has_typed = |typed: &String| {
            self.starts(seen, false).iter().any(|&at| at > 0 && seen.text[at..].starts_with(typed))
        };
        let is_first_row = self.is_submitted
            && Some(seen.line.row) == self.prompt_row
            && seen.text.starts_with(&self.prompt_start)
            && (self.edits || first.is_some_and(has_typed));
        if is_first_row {
            (progress.next, progress.confirmed) = (self.first + usize::from(first.is_some()), true);
        }
        // A row with a gap is full only because of a right-hand prompt.
        progress.continues =
            (is_first_row || continues) && seen.line.is_full && seen.gaps.len() == 1;
        is_first_row || continues
    }

    /// Whether the line is a prompt and a typed line that has been echoed before: one that was typed
    /// ahead, or the first of a block that is taller than the screen and is painted again.
    fn shows_again(&self, seen: &Squeezed<'_>, progress: &mut Progress) -> bool {
        let prompts = seen.starts().filter(|&start| ends_like_a_prompt(&seen.text[..start]));
        let prompts: Vec<_> = prompts.collect();
        let shows = |index: &usize| prompts.iter().any(|&at| seen.has_all(at, &self.typed[*index]));
        if let Some(index) = progress.typed_ahead.clone().take(LOOK_AHEAD).find(shows) {
            progress.typed_ahead.start = index + 1;
        } else if (self.first + 1..self.typed.len()).contains(&progress.next) && shows(&self.first)
        {
            progress.next = self.first + 1;
            progress.typed_ahead = progress.next..progress.next;
        } else {
            return false;
        }
        true
    }

    /// Where in the line typed text may begin: after words that were there already, or after a
    /// prompt that we cannot have seen yet. Other words make it a response that quotes the input.
    fn starts(&self, seen: &Squeezed<'_>, confirmed: bool) -> Vec<usize> {
        let rows = [Some(seen.line.row), self.prompt_row];
        let earlier = rows.map(|row| self.earlier.get(&row?));
        let may_begin = |&start: &usize| {
            let (before, words) = (&seen.text[..start], letters(&seen.text[..start]));
            words.is_empty()
                || earlier.iter().flatten().any(|was| was.contains(&words))
                || (confirmed || self.prompt_row.is_none()) && ends_like_a_prompt(before)
                || confirmed && before.ends_with([':', '?'])
        };
        seen.starts().filter(may_begin).collect()
    }
}

/// A line without its white space.
struct Squeezed<'a> {
    line: &'a Line,
    text: String,
    /// Where the terminal's cursor is. An editor shows its suggestions after that.
    caret: Option<usize>,
    /// Where its wide gaps are. A shell shows its right-hand prompt after one.
    gaps: Vec<usize>,
}

impl<'a> Squeezed<'a> {
    fn of(line: &'a Line) -> Self {
        let (mut text, mut gaps) = (String::new(), Vec::new());
        for part in line.text.split("  ").filter(|part| !part.is_empty()) {
            text += &squeezed(part);
            gaps.push(text.len());
        }
        let caret = line.caret.map(|caret| squeezed(&line.text[..caret]).len());
        Self { line, text, caret, gaps }
    }

    fn starts(&self) -> impl Iterator<Item = usize> {
        self.text.char_indices().map(|(at, _)| at).take_while(|&at| at <= MAX_PROMPT)
    }

    /// Whether `typed` is at `start`, with nothing after it but what an editor adds.
    fn has_all(&self, start: usize, typed: &str) -> bool {
        let end = start + typed.len();
        self.text[start..].starts_with(typed)
            && (self.caret == Some(end)
                || self.gaps.contains(&end)
                || !self.text[end..].contains(char::is_alphanumeric))
    }

    /// How much of `typed` is at `start`, with nothing after it but what an editor adds. Python ends
    /// a row that it breaks with a backslash.
    fn has_start(&self, start: usize, typed: &str) -> Option<usize> {
        let ends = self.gaps.iter().rev().copied().chain(self.caret);
        let ends = ends.chain([self.text.trim_end_matches('\\').len()]);
        let mut parts = ends.filter_map(|end| self.text.get(start..end));
        parts.find(|part| !part.is_empty() && typed.starts_with(part)).map(str::len)
    }
}

fn ends_like_a_prompt(text: &str) -> bool {
    PROMPT_ENDS.iter().any(|end| text.ends_with(end))
}

fn squeezed(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !c.is_control()).collect()
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphabetic()).collect()
}
