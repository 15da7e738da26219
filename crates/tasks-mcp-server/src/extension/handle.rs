//! A task's handle: `<task id>.<secret>`, where the secret is the task's key in the registry.
//!
//! A server that is given no owner generates one, and the next server generates another. The
//! handles of a generated owner end in `.<owner>`, so that they still work after a restart.

use tasks_core::{Owner, Snapshot, TaskId};

use crate::{secret, server::GENERATED_OWNER_PREFIX};

pub(super) struct Handle<'a> {
    pub(super) id: TaskId,
    secret: &'a str,
    pub(super) generated_owner: Option<Owner>,
}

impl<'a> Handle<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.splitn(3, '.');
        let (id, secret) = (parts.next()?.parse().ok()?, parts.next()?);
        let generated_owner = match parts.next() {
            Some(owner) if !is_generated(owner) => return None,
            owner => owner.map(Owner::new),
        };
        Some(Self { id, secret, generated_owner })
    }

    /// Whether this is the handle that was given out for `task`.
    pub(super) fn matches(&self, task: &Snapshot) -> bool {
        task.key.as_deref().is_some_and(|key| secret::equal(key, self.secret))
    }
}

pub(super) fn of(task: &Snapshot) -> String {
    let handle = format!("{}.{}", task.id, task.key.as_deref().unwrap_or_default());
    if is_generated(task.owner.as_str()) { format!("{handle}.{}", task.owner) } else { handle }
}

fn is_generated(owner: &str) -> bool {
    let is_random = |rest: &str| rest.len() == 12 && rest.chars().all(|c| c.is_ascii_hexdigit());
    owner.strip_prefix(GENERATED_OWNER_PREFIX).is_some_and(is_random)
}
