//! The `[queues.NAME]` tables.

use std::num::NonZeroUsize;

use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};
use tasks_core::{Pattern, Queue, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with slots or match")]
pub(super) struct QueueTable {
    #[serde(default, deserialize_with = "slots")]
    slots: Option<NonZeroUsize>,
    #[serde(default, rename = "match", deserialize_with = "regex")]
    commands: Option<Pattern>,
}

impl QueueTable {
    pub(super) fn named(self, name: &str) -> Result<Queue> {
        let mut queue = Queue::new(name)?;
        (queue.slots, queue.commands) = (self.slots.map_or(1, NonZeroUsize::get), self.commands);
        Ok(queue)
    }
}

fn slots<'de, D: Deserializer<'de>>(value: D) -> Result<Option<NonZeroUsize>, D::Error> {
    let fault = |_| D::Error::custom("slots must be a number above zero, without quotes");
    NonZeroUsize::deserialize(value).map(Some).map_err(fault)
}

/// A [`Pattern`] would take a broken regex literally, and so never match.
fn regex<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Pattern>, D::Error> {
    let text = String::deserialize(value)?;
    let fault = match Regex::new(&text) {
        _ if text.is_empty() => "is empty; write '.' to take every command".to_owned(),
        // In double quotes, TOML reads `\b` as a backspace.
        _ if text.contains('\u{8}') => "holds a backspace; put a regex in single quotes".to_owned(),
        Ok(_) => return Ok(Some(Pattern::new(text))),
        Err(error) => {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("is not a valid regex: {cause}")
        }
    };
    Err(D::Error::custom(format!("match {fault}")))
}
