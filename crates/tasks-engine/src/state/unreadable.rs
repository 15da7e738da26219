//! Reading a stored record, and standing in for one that cannot be read.

use serde_json::Value;
use tasks_core::{Error, Kind, Label, Notify, Outcome, Status, TaskSpec};

use super::Record;

const CAUSE: &str = "its record is damaged, or from a newer version of tasks";

/// The parts of a record that a store copies into columns of their own.
#[derive(Debug)]
pub struct Columns<'a> {
    /// [`Record::id`].
    pub id: &'a str,
    /// [`Record::owner`].
    pub owner: &'a str,
    /// [`Record::live`].
    pub live: bool,
    /// [`Record::rank`].
    pub rank: u64,
    /// The name of [`Record::status`].
    pub status: &'a str,
    /// [`Record::runner`].
    pub runner: Option<&'a str>,
}

impl Record {
    /// The record that this JSON holds.
    ///
    /// If that cannot be read, the result is a stand-in made of the columns. It is listed and
    /// collected like any record, and is never written. There is none if the id is damaged too.
    pub fn decode(json: &[u8], columns: &Columns<'_>) -> Option<Self> {
        serde_json::from_slice(json).ok().or_else(|| Self::stand_in(json, columns))
    }

    fn stand_in(json: &[u8], columns: &Columns<'_>) -> Option<Self> {
        let kind: Kind = columns.id.split_once('-')?.0.parse().ok()?;
        let fields: Value = serde_json::from_slice(json).unwrap_or_default();
        let label = Label::new(fields["label"].as_str().unwrap_or_default()).detail(CAUSE);
        let spec = TaskSpec::new(kind, Value::Null);
        let mut record = Self::new(columns.id.parse().ok()?, columns.owner.into(), &spec, label);
        (record.live, record.rank, record.revision) = (columns.live, columns.rank, columns.rank);
        record.runner = columns.runner.map(String::from);
        record.created_at = columns.rank / 1000;
        record.started_at = Some(record.created_at);
        // The ledger counts the log's size by these two, and must get it back at removal.
        record.output_len = fields["output_len"].as_u64().unwrap_or(0);
        record.log_cap = fields["log_cap"].as_u64().unwrap_or(0);
        let ended = columns.status.parse().ok().filter(|status: &Status| status.is_terminal());
        if let Some(status) = ended.or((!columns.live).then_some(Status::Lost)) {
            record.end(status, Outcome::failure(CAUSE), record.created_at);
        }
        (record.notify, record.is_stand_in) = (Notify::Never, true);
        Some(record)
    }

    /// The error for a call about a task whose record is a stand-in.
    pub(crate) fn unreadable(&self) -> Error {
        Error::unavailable(format!("{} cannot be read: {CAUSE}; upgrade tasks if you can", self.id))
    }
}
