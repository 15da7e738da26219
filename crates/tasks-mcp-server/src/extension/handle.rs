//! A task's handle: `<task id>.<secret>`, where the secret is the task's key in the registry.
//!
//! A made-up owner ends with its process. So that its handles outlast a restart, they go on with
//! `.<owner>`.

use tasks_core::{Owner, Snapshot, TaskId};

use crate::{secret, server::MADE_UP};

pub(super) struct Handle<'a> {
    pub(super) id: TaskId,
    secret: &'a str,
    pub(super) made_up_owner: Option<Owner>,
}

impl<'a> Handle<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(3, '.');
        let (id, secret) = (parts.next()?.parse().ok()?, parts.next()?);
        let made_up_owner = match parts.next() {
            Some(owner) if !is_made_up(owner) => return None,
            owner => owner.map(Owner::new),
        };
        Some(Self { id, secret, made_up_owner })
    }

    /// Whether this is the handle that was given out for `task`.
    pub(super) fn opens(&self, task: &Snapshot) -> bool {
        task.key.as_deref().is_some_and(|key| secret::equal(key, self.secret))
    }
}

pub(super) fn of(task: &Snapshot) -> String {
    let handle = format!("{}.{}", task.id, task.key.as_deref().unwrap_or_default());
    if is_made_up(task.owner.as_str()) { format!("{handle}.{}", task.owner) } else { handle }
}

fn is_made_up(owner: &str) -> bool {
    let is_random = |rest: &str| rest.len() == 12 && rest.chars().all(|c| c.is_ascii_hexdigit());
    owner.strip_prefix(MADE_UP).is_some_and(is_random)
}
