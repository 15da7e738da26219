//! The text that a terminal gains after one cursor of its log.

use tasks_core::Layout;

use crate::{Line, Terminal};

/// How much of the log before a cursor is drawn to find what the screen showed there.
const LOOK_BACK: u64 = 2 * Layout::INTERVAL;
/// The same on the alternate screen, where a program may draw its labels once and then only numbers.
const MAX_LOOK_BACK: u64 = 2 << 20;

/// Gives each line that changes after a cursor, in its last form. Of a line that was being written
/// at that cursor and has only grown since, it gives the new part.
#[derive(Clone, Debug)]
pub struct Replay {
    terminal: Terminal,
    /// The layouts that the terminal has yet to reach, the last first.
    ahead: Vec<Layout>,
    from: u64,
}

impl Replay {
    /// A replay of what is new after `from`. `layouts` are a task's, and must not be empty.
    pub fn new(layouts: &[Layout], from: u64) -> Self {
        let earlier = layouts.iter().rev().skip_while(|layout| layout.cursor > from);
        let began =
            earlier.take_while(|layout| layout.alternate).last().map_or(from, |it| it.cursor);
        let start = began.saturating_sub(LOOK_BACK).max(from.saturating_sub(MAX_LOOK_BACK));
        let first = layouts.iter().rposition(|layout| layout.cursor <= start).unwrap_or(0);
        let terminal = Terminal::new(layouts[first], start);
        let mut replay = Self { terminal, ahead: Vec::new(), from };
        replay.update(layouts);
        replay
    }

    /// The cursor of the next byte to feed. At first it lies before the one that was asked for.
    pub fn cursor(&self) -> u64 {
        self.terminal.cursor()
    }

    /// The cursor after which output is new.
    pub fn new_after(&self) -> u64 {
        self.from
    }

    /// Takes a newer list of the task's layouts.
    pub fn update(&mut self, layouts: &[Layout]) {
        let cursor = self.cursor();
        self.ahead = layouts.iter().rev().take_while(|it| it.cursor >= cursor).copied().collect();
    }

    /// From now on, gives only what is new after this later cursor.
    pub fn advance(&mut self, from: u64) {
        self.from = self.from.max(from);
    }

    /// Draws what it has not seen of `output`, which begins at the cursor `start`. Each new line that
    /// leaves the screen goes to `history`.
    pub fn feed(&mut self, start: u64, output: &[u8], history: &mut dyn FnMut(Line)) {
        if start > self.cursor() {
            self.terminal.skip_to(start);
        }
        let (from, end) = (self.from, start + output.len() as u64);
        let mut history = |line| new_part(line, from).into_iter().for_each(&mut *history);
        self.terminal.feed(&[], &mut history);
        while self.cursor() < end {
            let cursor = self.cursor();
            while let Some(layout) = self.ahead.pop_if(|layout| layout.cursor <= cursor) {
                self.terminal.set_layout(layout);
            }
            if cursor == from {
                self.terminal.mark_read();
            }
            let stops = self.ahead.last().map(|layout| layout.cursor).into_iter().chain([from]);
            let stop = stops.filter(|&stop| stop > cursor).fold(end, u64::min);
            let piece = &output[(cursor - start) as usize..(stop - start) as usize];
            self.terminal.feed(piece, &mut history);
        }
    }

    /// The new lines that still show, from the top.
    pub fn on_screen(&self) -> Vec<Line> {
        self.terminal.lines().into_iter().filter_map(|line| new_part(line, self.from)).collect()
    }
}

fn new_part(mut line: Line, from: u64) -> Option<Line> {
    if line.changed <= from {
        return None;
    }
    if line.redrawn <= from && line.read > 0 {
        line.text = line.text.get(line.read..).filter(|rest| !rest.is_empty())?.to_owned();
        line.caret = line.caret.map(|caret| caret.saturating_sub(line.read));
    }
    Some(line)
}
