//! What `top` shows, and what each key does to it.

use std::collections::HashMap;

use tasks_core::{Key, Snapshot};

const PAGE: isize = 10;

#[derive(Debug, Default)]
pub(super) struct Board {
    /// Grouped by owner. The owner of the newest live task comes first.
    pub(super) tasks: Vec<Snapshot>,
    /// Whether there are more tasks than these.
    pub(super) more: bool,
    pub(super) position: usize,
    /// The selected task's output.
    pub(super) output: String,
    /// The task that a `y` would cancel.
    pub(super) confirming: Option<Snapshot>,
    /// Shown until the next key is pressed.
    pub(super) message: String,
}

/// What a key asks for, beyond a change of the board.
#[derive(Debug, PartialEq)]
pub(super) enum Order {
    Quit,
    Attach(Snapshot),
    Cancel(Snapshot),
}

impl Board {
    pub(super) fn selected(&self) -> Option<&Snapshot> {
        self.tasks.get(self.position)
    }

    /// Takes a new list, in the registry's order. The selection stays with its task.
    pub(super) fn update(&mut self, mut tasks: Vec<Snapshot>, more: bool) {
        let mut ranks = HashMap::new();
        for (rank, task) in tasks.iter().enumerate() {
            ranks.entry(task.owner.clone()).or_insert(rank);
        }
        tasks.sort_by_key(|task| ranks[&task.owner]);
        let same = self.selected().and_then(|old| tasks.iter().position(|new| new.id == old.id));
        self.position = same.unwrap_or(self.position).min(tasks.len().saturating_sub(1));
        (self.tasks, self.more) = (tasks, more);
    }

    pub(super) fn press(&mut self, key: Key) -> Option<Order> {
        self.message.clear();
        if let Some(task) = self.confirming.take() {
            return matches!(key, Key::Char('y' | 'Y')).then_some(Order::Cancel(task));
        }
        match key {
            Key::Char('q') | Key::Esc | Key::Ctrl('c') => return Some(Order::Quit),
            Key::Up | Key::Char('k') => self.step(-1),
            Key::Down | Key::Char('j') => self.step(1),
            Key::PageUp => self.step(-PAGE),
            Key::PageDown => self.step(PAGE),
            Key::Home | Key::Char('g') => self.step(isize::MIN),
            Key::End | Key::Char('G') => self.step(isize::MAX),
            Key::Enter | Key::Char('a') => match self.selected()? {
                task if task.status.is_terminal() => {
                    self.message = format!("{} has ended", task.id)
                }
                task => return Some(Order::Attach(task.clone())),
            },
            Key::Char('c') => match self.selected()? {
                task if task.live => self.confirming = Some(task.clone()),
                task => self.message = format!("{} has ended", task.id),
            },
            _ => {}
        }
        None
    }

    fn step(&mut self, rows: isize) {
        let last = self.tasks.len().saturating_sub(1);
        self.position = self.position.saturating_add_signed(rows).min(last);
    }
}

/// The keys in what a terminal sent. Sequences that the board has no use for are dropped whole.
pub(super) fn keys(mut bytes: &[u8]) -> Vec<Key> {
    let mut keys = Vec::new();
    loop {
        let (key, rest) = match bytes {
            [] => return keys,
            [0x1b, b'[' | b'O', rest @ ..] => {
                let end =
                    rest.iter().position(|byte| *byte >= 0x40).map_or(rest.len(), |at| at + 1);
                let key = match &rest[..end] {
                    b"A" => Some(Key::Up),
                    b"B" => Some(Key::Down),
                    b"H" | b"1~" => Some(Key::Home),
                    b"F" | b"4~" => Some(Key::End),
                    b"5~" => Some(Key::PageUp),
                    b"6~" => Some(Key::PageDown),
                    _ => None,
                };
                (key, &rest[end..])
            }
            [0x1b, rest @ ..] => {
                (rest.is_empty().then_some(Key::Esc), rest.get(1..).unwrap_or(&[]))
            }
            [0x03, rest @ ..] => (Some(Key::Ctrl('c')), rest),
            [b'\r', rest @ ..] => (Some(Key::Enter), rest),
            [byte, rest @ ..] => (Some(Key::Char(char::from(*byte))), rest),
        };
        keys.extend(key);
        bytes = rest;
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use tasks_core::{Kind, TaskId};

    use super::*;

    fn task(number: u32, owner: &str) -> Snapshot {
        let id = TaskId::new(&Kind::BASH, number);
        Snapshot::new(id, Kind::BASH, owner.into(), SystemTime::UNIX_EPOCH)
    }

    fn press(board: &mut Board, typed: &str) -> Vec<Order> {
        keys(typed.as_bytes()).into_iter().filter_map(|key| board.press(key)).collect()
    }

    #[test]
    fn tasks_are_grouped_by_owner_and_the_selection_follows_its_task() {
        let mut board = Board::default();
        board.update(vec![task(1, "b"), task(2, "a"), task(3, "b")], false);
        press(&mut board, "\x1b[B");
        assert_eq!(board.selected(), Some(&task(3, "b")));
        board.update(vec![task(4, "a"), task(1, "b"), task(2, "a"), task(3, "b")], false);
        assert_eq!((board.position, board.selected()), (3, Some(&task(3, "b"))));
    }

    #[test]
    fn a_cancel_needs_a_yes_and_hits_the_task_that_was_asked_about() {
        let mut board = Board::default();
        board.update(vec![task(1, "a")], false);
        assert_eq!(press(&mut board, "cnyc"), []);
        board.update(vec![task(2, "a")], false);
        assert_eq!(press(&mut board, "y"), [Order::Cancel(task(1, "a"))]);
    }

    #[test]
    fn an_empty_board_and_unknown_sequences_do_nothing() {
        assert_eq!(press(&mut Board::default(), "jGacy\r\x1b[1;5q\x1bq"), []);
    }
}
