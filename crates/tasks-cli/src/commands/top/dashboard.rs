//! What `top` shows, and what each key does to it.

use std::{collections::HashMap, iter};

use tasks_core::{Inspection, Snapshot, TaskId};
use termina::{
    Event, Parser,
    event::{KeyCode, KeyEvent, Modifiers},
};

use crate::tree::{self, Node};

const PAGE_ROWS: isize = 10;

#[derive(Debug, Default)]
pub(super) struct Dashboard {
    /// Grouped by owner, and as a tree. The owner of the newest live task comes first.
    pub(super) tasks: Vec<Snapshot>,
    /// The [`Node::branch`] of each.
    pub(super) branches: Vec<String>,
    /// Whether there are more tasks than these.
    pub(super) more: bool,
    pub(super) position: usize,
    /// The selected task's output.
    pub(super) output: String,
    /// The latest look at the processes of the live tasks around the selection.
    pub(super) inspected: HashMap<TaskId, Inspection>,
    /// The task that a `y` would cancel.
    pub(super) confirming: Option<Snapshot>,
    /// Shown until the next key is pressed.
    pub(super) message: String,
}

/// What a key asks for, beyond a change of the dashboard.
#[derive(Debug, PartialEq)]
pub(super) enum Action {
    Quit,
    Attach(Snapshot),
    Cancel(Snapshot),
}

impl Dashboard {
    pub(super) fn selected(&self) -> Option<&Snapshot> {
        self.tasks.get(self.position)
    }

    /// A task's processes, if it has any and they have been looked at.
    pub(super) fn inspection(&self, task: &Snapshot) -> Option<&Inspection> {
        self.inspected.get(&task.id).filter(|_| task.live)
    }

    /// The tasks that may have processes, those nearest the selection first.
    pub(super) fn running(&self) -> Vec<&Snapshot> {
        let mut tasks: Vec<_> = self.tasks.iter().enumerate().collect();
        tasks.retain(|(_, task)| task.live && task.started_at.is_some() && task.cwd.is_some());
        tasks.sort_by_key(|(position, _)| position.abs_diff(self.position));
        tasks.into_iter().map(|(_, task)| task).collect()
    }

    /// Takes a new list, in the registry's order. The selection stays with its task.
    pub(super) fn update(&mut self, mut tasks: Vec<Snapshot>, more: bool) {
        let mut ranks = HashMap::new();
        for (rank, task) in tasks.iter().enumerate() {
            ranks.entry(task.owner.clone()).or_insert(rank);
        }
        tasks.sort_by_key(|task| ranks[&task.owner]);
        let nodes = tree::arrange(tasks).into_iter().map(|Node { task, branch }| (task, branch));
        (tasks, self.branches) = nodes.unzip();
        let same = self.selected().and_then(|old| tasks.iter().position(|new| new.id == old.id));
        self.position = same.unwrap_or(self.position).min(tasks.len().saturating_sub(1));
        (self.tasks, self.more) = (tasks, more);
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> Option<Action> {
        self.message.clear();
        let is_plain = !key.modifiers.contains(Modifiers::CONTROL);
        if let Some(task) = self.confirming.take() {
            let is_yes = is_plain && matches!(key.code, KeyCode::Char('y' | 'Y'));
            return is_yes.then_some(Action::Cancel(task));
        }
        match key.code {
            KeyCode::Char('c') if !is_plain => return Some(Action::Quit),
            _ if !is_plain => {}
            KeyCode::Char('q') | KeyCode::Escape => return Some(Action::Quit),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-PAGE_ROWS),
            KeyCode::PageDown => self.step(PAGE_ROWS),
            KeyCode::Home | KeyCode::Char('g') => self.step(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.step(isize::MAX),
            KeyCode::Enter | KeyCode::Char('a') => match self.selected()? {
                task if task.status.is_terminal() => {
                    self.message = format!("{} has ended", task.id)
                }
                task => return Some(Action::Attach(task.clone())),
            },
            KeyCode::Char('c') => match self.selected()? {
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

/// The keys in what a terminal sent. Anything else, and any key with Alt, is left out.
pub(super) fn keys(bytes: &[u8]) -> impl Iterator<Item = KeyEvent> {
    let mut parser = Parser::default();
    parser.parse(bytes, false);
    iter::from_fn(move || parser.pop()).filter_map(|event| match event {
        Event::Key(key) if !key.modifiers.contains(Modifiers::ALT) => Some(key),
        _ => None,
    })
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

    fn press(dashboard: &mut Dashboard, typed: &str) -> Vec<Action> {
        keys(typed.as_bytes()).filter_map(|key| dashboard.press(key)).collect()
    }

    #[test]
    fn tasks_are_grouped_by_owner_and_the_selection_follows_its_task() {
        let mut dashboard = Dashboard::default();
        dashboard.update(vec![task(1, "b"), task(2, "a"), task(3, "b")], false);
        press(&mut dashboard, "\x1b[B");
        assert_eq!(dashboard.selected(), Some(&task(3, "b")));
        dashboard.update(vec![task(4, "a"), task(1, "b"), task(2, "a"), task(3, "b")], false);
        assert_eq!((dashboard.position, dashboard.selected()), (3, Some(&task(3, "b"))));
    }

    #[test]
    fn a_cancel_needs_a_yes_and_hits_the_task_that_was_asked_about() {
        let mut dashboard = Dashboard::default();
        dashboard.update(vec![task(1, "a")], false);
        assert_eq!(press(&mut dashboard, "cnyc"), []);
        dashboard.update(vec![task(2, "a")], false);
        assert_eq!(press(&mut dashboard, "y"), [Action::Cancel(task(1, "a"))]);
    }

    #[test]
    fn an_empty_dashboard_and_unknown_sequences_do_nothing() {
        assert_eq!(press(&mut Dashboard::default(), "jGacy\r\x1b[1;5q\x1bq"), []);
    }
}
