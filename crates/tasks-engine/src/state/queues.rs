//! Who waits in which queue, and whose turn it is.
//!
//! Queues span owners, and a store locks one owner at a time. So all of them are kept in the ledger
//! of an owner of their own, which has no tasks.

use serde::{Deserialize, Serialize};
use tasks_core::{Owner, TaskId};

use super::{Record, Unknown};

/// A task's queue, as its record names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Membership {
    pub(crate) name: String,
    /// By the settings of the process that started the task.
    pub(crate) slots: usize,
}

/// The places in all queues, in the order in which they were taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Queues(Vec<Place>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) task: TaskId,
    pub(crate) owner: Owner,
    pub(crate) queue: Membership,
    /// The process that had the task when it took the place.
    pub(crate) runner: Option<String>,
    /// The ancestor of the task that has a turn in the same queue. Its descendants share that turn
    /// among themselves, since it may be waiting for them.
    within: Option<TaskId>,
    has_turn: bool,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Queues {
    /// The owner whose ledger holds them.
    pub(crate) fn owner() -> Owner {
        Owner::new("\u{1}queues")
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts a task at the end of its queue, unless it is there already.
    pub(crate) fn join(
        &mut self,
        task: &TaskId,
        owner: &Owner,
        queue: &Membership,
        runner: Option<String>,
    ) {
        if self.0.iter().all(|place| place.task != *task) {
            let holds_it = |id: &TaskId| {
                self.with_turn().any(|it| it.task == *id && it.queue.name == queue.name)
            };
            let within = owner.ancestors().find(holds_it);
            let (task, owner, queue) = (task.clone(), owner.clone(), queue.clone());
            self.0.push(Place {
                task,
                owner,
                queue,
                runner,
                within,
                has_turn: false,
                unknown: Unknown::new(),
            });
            self.give_turns();
        }
    }

    pub(crate) fn leave(&mut self, tasks: &[TaskId]) {
        self.0.retain(|place| !tasks.contains(&place.task));
        self.give_turns();
    }

    pub(crate) fn waiting(&self) -> impl Iterator<Item = &Place> {
        self.0.iter().filter(|place| !place.has_turn)
    }

    /// Drops the places at which these processes' tasks wait, and gives no turns.
    pub(crate) fn drop_waiting(&mut self, runners: &[String]) {
        self.0.retain(|it| it.has_turn || it.runner.iter().all(|name| !runners.contains(name)));
    }

    pub(crate) fn with_turn(&self) -> impl Iterator<Item = &Place> {
        self.0.iter().filter(|place| place.has_turn)
    }

    /// A task's place among those that wait in its queue, from 1.
    pub(crate) fn place_of(&self, task: &TaskId) -> Option<usize> {
        let index = self.0.iter().position(|place| place.task == *task && !place.has_turn)?;
        let waiting = self.0[..=index].iter().filter(|place| !place.has_turn);
        Some(waiting.filter(|place| place.line() == self.0[index].line()).count())
    }

    /// No task overtakes another, so those with a turn are the first of their line.
    fn give_turns(&mut self) {
        let mut lines = std::collections::HashMap::new();
        let mut turns = Vec::new();
        for place in &self.0 {
            let (ahead, one_waits) = lines.entry(place.line()).or_insert((0, false));
            let has_turn = place.has_turn || !*one_waits && *ahead < place.queue.slots;
            (*ahead, *one_waits) = (*ahead + 1, *one_waits || !has_turn);
            turns.push(has_turn);
        }
        self.0.iter_mut().zip(turns).for_each(|(place, has_turn)| place.has_turn = has_turn);
    }
}

impl Place {
    /// The same for all tasks that compete with this one.
    fn line(&self) -> (&str, Option<&TaskId>) {
        (&self.queue.name, self.within.as_ref())
    }
}

impl Record {
    /// Whether it has a use for a place: it has no outcome, and is not parked.
    pub(crate) fn keeps_place(&self) -> bool {
        self.ending.is_none() && (self.runner.is_some() || self.pool.is_some())
    }
}

#[cfg(test)]
mod tests {
    use tasks_core::Kind;

    use super::*;

    fn id(number: u32) -> TaskId {
        TaskId::new(&Kind::BASH, number)
    }

    fn join(queues: &mut Queues, number: u32, owner: &Owner, name: &str, slots: usize) {
        queues.join(&id(number), owner, &Membership { name: name.into(), slots }, None);
    }

    #[test]
    fn a_task_that_allows_more_slots_does_not_overtake() {
        let (mut queues, me) = (Queues::default(), Owner::new("me"));
        for (number, name, slots) in [(1, "a", 1), (2, "a", 1), (3, "a", 5), (4, "b", 1)] {
            join(&mut queues, number, &me, name, slots);
        }
        assert_eq!([1, 2, 3, 4].map(|it| queues.place_of(&id(it))), [None, Some(1), Some(2), None]);
        queues.leave(&[id(1)]);
        assert_eq!(queues.with_turn().count(), 3);
    }

    #[test]
    fn children_share_their_parents_turn() {
        let (mut queues, me) = (Queues::default(), Owner::new("me"));
        let child = me.child(&id(1));
        for (number, owner) in [(1, &me), (2, &me), (3, &child), (4, &child)] {
            join(&mut queues, number, owner, "a", 1);
        }
        assert_eq!([1, 2, 3, 4].map(|it| queues.place_of(&id(it))), [None, Some(1), None, Some(1)]);
    }
}
