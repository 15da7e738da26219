//! Keeping a running task's [`Marks`], by following its output on a model of its terminal.

use std::ops::Range;

use tasks_core::Layout;
use tasks_terminal::{Line, Terminal};

use super::echo::{Echo, Typing};
use crate::state::Marks;

/// The most separate echoes of one input that are marked.
const MAX_ECHOES: usize = 256;
/// The most layouts that are kept. Output from before the oldest is drawn with that one.
const MAX_LAYOUTS: usize = 64;

#[derive(Default)]
pub(super) struct Marker {
    pub(super) marks: Marks,
    terminal: Option<Box<Terminal>>,
    echo: Echo,
    /// The row of the line that changed last, and the output since a different line did.
    latest: (u64, Range<u64>),
}

impl Marker {
    /// A marker for the output from `cursor` on.
    pub(super) fn new(marks: Marks, cursor: u64) -> Self {
        let terminal = marks.layouts.last().map(|&layout| Box::new(Terminal::new(layout, cursor)));
        Self { marks, terminal, ..Self::default() }
    }

    /// Whether it draws output. If so, its methods can be slow.
    pub(super) fn draws(&self) -> bool {
        self.terminal.is_some()
    }

    /// Notes an input at `cursor`.
    pub(super) fn input(&mut self, cursor: u64, typing: &Typing) {
        (self.marks.from, self.marks.echoes) = (cursor, Vec::new());
        self.latest = (0, cursor..cursor);
        if !typing.text.is_empty() && !self.draws() {
            // Its producer has a terminal, but has not said of what size.
            self.terminal = Some(Box::new(Terminal::new(Layout::default(), cursor)));
        }
        if let Some(terminal) = &self.terminal {
            self.echo.input(cursor, typing, &terminal.lines());
        }
    }

    /// A zero keeps that dimension.
    pub(super) fn resize(&mut self, cursor: u64, rows: u16, cols: u16) {
        let Some(terminal) = &mut self.terminal else { return };
        let mut layout = terminal.layout().resized(rows, cols);
        terminal.set_layout(layout);
        layout.cursor = cursor;
        self.add_layout(layout);
    }

    /// Takes the output that begins at `cursor`.
    pub(super) fn feed(&mut self, cursor: u64, output: &[u8]) {
        let Self { terminal: Some(terminal), echo, .. } = self else { return };
        if cursor > terminal.cursor() {
            terminal.skip_to(cursor);
        }
        // The end and the row of each line that this output changes, and whether it is echo.
        let mut ends = Vec::new();
        let mut note = |line: &Line, is_echo| {
            ends.extend((line.end > cursor).then_some((line.end, line.row, is_echo)))
        };
        terminal.feed(output, &mut |line| {
            if echo.is_expected() {
                note(&line, echo.leaves_screen(&line));
            }
        });
        if echo.is_expected() {
            let screen = terminal.lines();
            screen
                .iter()
                .zip(echo.on_screen(&screen))
                .for_each(|(line, is_echo)| note(line, is_echo));
        }
        let layout = terminal.layout();
        ends.sort_unstable();
        for (end, row, is_echo) in ends {
            let (latest_row, latest) = &self.latest;
            let start = if row == *latest_row { latest.start } else { latest.end };
            self.latest = (row, start..end);
            if is_echo {
                self.add_echo(start, end);
            }
        }
        if self.marks.layouts.last().is_some_and(|last| is_due(layout, *last)) {
            self.add_layout(layout);
        }
    }

    fn add_echo(&mut self, start: u64, end: u64) {
        let echoes = &mut self.marks.echoes;
        if let Some(last) = echoes.last_mut().filter(|last| last.1 >= start) {
            last.1 = end;
        } else if echoes.len() < MAX_ECHOES {
            echoes.push((start, end));
        }
    }

    fn add_layout(&mut self, layout: Layout) {
        let layouts = &mut self.marks.layouts;
        if !layouts.is_empty() {
            layouts.pop_if(|last| last.cursor == layout.cursor);
            layouts.push(layout);
            layouts.drain(..layouts.len().saturating_sub(MAX_LAYOUTS));
        }
    }
}

/// Each new layout costs a write to the store, and an editor may change its own all the time.
fn is_due(now: Layout, last: Layout) -> bool {
    (now.fixed_rows, now.alternate) != (last.fixed_rows, last.alternate)
        && now.cursor >= last.cursor + Layout::INTERVAL
}

#[cfg(test)]
mod tests {
    use tasks_terminal::Replay;

    use super::*;

    /// Types each input and draws its output, on 6 rows of 30 columns. Returns the lines that
    /// patterns see after the last input, which must be the same for every size of write.
    fn response(prompt: &str, steps: &[(&str, &str)]) -> String {
        let seen = [1, 3, usize::MAX].map(|size| {
            let marks = Marks { layouts: vec![Layout::new(6, 30)], ..Marks::default() };
            let (mut marker, mut log) = (Marker::new(marks, 0), Vec::new());
            for (typed, output) in [("", prompt)].iter().chain(steps) {
                let (text, edits) = (typed.to_string(), typed.contains('\t'));
                marker.input(log.len() as u64, &Typing { text, edits, is_awaited: false });
                for piece in output.replace('\n', "\r\n").as_bytes().chunks(size) {
                    marker.feed(log.len() as u64, piece);
                    log.extend_from_slice(piece);
                }
            }
            let (marks, mut lines) = (marker.marks, Vec::new());
            let mut replay = Replay::new(&marks.layouts, marks.from);
            replay.feed(0, &log, &mut |line| lines.push(line));
            lines.extend(replay.on_screen());
            lines.retain(|line| !marks.is_echo(line.end) && !line.text.is_empty());
            lines.iter().map(|line| line.text.trim()).collect::<Vec<_>>().join("|")
        });
        assert!(seen.iter().all(|text| *text == seen[0]), "{seen:?}");
        seen[0].clone()
    }

    #[test]
    fn only_the_first_copy_is_echo() {
        assert_eq!(response("", &[("hello\r", "hello\nhello\n")]), "hello");
    }

    #[test]
    fn a_response_that_quotes_the_input_is_no_echo() {
        assert_eq!(response("name? ", &[("ada\r", "hello ada\n")]), "hello ada");
        assert_eq!(response("name? ", &[("ada\r", "\r\x1b[KHello, ada!\n")]), "Hello, ada!");
    }

    #[test]
    fn responses_between_the_lines_of_one_input_are_seen() {
        let output = "1+1\n2\n>>> 2+2\n4\n>>> ";
        assert_eq!(response(">>> ", &[("1+1\n2+2\r", output)]), "2|4|>>>");
    }

    #[test]
    fn a_line_typed_ahead_is_echoed_twice() {
        let output = "f()\nbanner\nIn [1]: f()\n7\n";
        assert_eq!(response("", &[("f()\r", output)]), "banner|7");
        assert_eq!(response("Working: ", &[("f()\r", output)]), "banner|7");
    }

    #[test]
    fn a_long_paste_is_all_echo_even_if_it_is_painted_twice() {
        let paste: String = (0..400).map(|number| format!("line {number}\n")).collect();
        assert_eq!(response("", &[(&paste, &format!("{paste}ok"))]), "ok");
        let twice = format!("{paste}{}\x1b[J$ {paste}ok", "\x1b[A".repeat(400));
        assert_eq!(response("$ ", &[(&paste, &twice)]), "ok");
    }

    #[test]
    fn a_line_is_echo_however_an_editor_paints_it() {
        for painted in [
            "e\x08echo DONE",
            "\r\x1b[Kme$ e\r\x1b[Kme$ \x1b[1mecho DONE\r\x1b[13C",
            "echo DONE\x1b[9C12:00\x1b[14D",
            "echo DONE again\x1b[6D\x1b[K",
            "echo DONE\r\x1b[K❯ echo DONE",
        ] {
            assert_eq!(response("me$ ", &[("echo DONE\r", &format!("{painted}\nDONE\n"))]), "DONE");
        }
    }

    #[test]
    fn a_line_that_an_editor_breaks_at_the_edge_is_echo() {
        let typed = format!("print({}, 'DONE')\r", "1".repeat(20));
        let output = format!("{}\\\n...: {}\nDONE\n", &typed[..25], &typed[25..]);
        assert_eq!(response(">>> ", &[(&typed, &output)]), "DONE");
    }

    #[test]
    fn lines_that_a_later_enter_repaints_are_still_echo() {
        let steps = [("if a\nDONE", "if a\nDONE"), ("\r", "\x1b[A\r\x1b[J$ if a\nDONE\nok\n$ ")];
        assert_eq!(response("$ ", &steps), "ok|$");
    }

    #[test]
    fn what_keys_complete_and_what_an_editor_suggests_is_echo() {
        assert_eq!(response("me$ ", &[("ec\t DONE\r", "echo DONE\nDONE\n")]), "DONE");
        let suggested = format!("ls{}\nDONE", "x".repeat(24));
        assert_eq!(response("me$ ", &[("ls\r", &suggested)]), "");
        let accepted = format!("{suggested}\x1b[A\x1b[7G\x1b[J\nfile\n");
        assert_eq!(response("me$ ", &[("ls\r", &accepted)]), "file");
    }

    #[test]
    fn a_key_that_the_program_hides_has_no_echo() {
        assert_eq!(response("Pick: ", &[("y", "\ny\n")]), "y");
    }

    #[test]
    fn half_an_echo_is_echo() {
        assert_eq!(response("$ ", &[("echo done now\r", "echo done")]), "");
        assert_eq!(response("$ ", &[("echo done now\r", "echo done\r")]), "");
        assert_eq!(response("$ ", &[("echo done now\r", "echo done\nhint")]), "hint");
    }

    #[test]
    fn a_status_bar_is_recorded_once_and_a_new_size_at_once() {
        let mut marker =
            Marker::new(Marks { layouts: vec![Layout::default()], ..Marks::default() }, 0);
        let output = "\x1b[1;39r".to_owned() + &"line\r\n".repeat(50_000);
        for (index, piece) in output.as_bytes().chunks(4096).enumerate() {
            marker.feed(index as u64 * 4096, piece);
        }
        marker.resize(output.len() as u64, 0, 80);
        let layouts = marker.marks.layouts.iter().map(|it| (it.cursor, it.cols, it.fixed_rows));
        let expected = [(0, 120, (0, 0)), (32_768, 120, (0, 1)), (300_007, 80, (0, 0))];
        assert_eq!(layouts.collect::<Vec<_>>(), expected);
    }
}
