//! Finding the tasks that a call names, by their ids or their labels.

use futures_util::future::try_join_all;
use tasks_core::{Error, ErrorKind, ListQuery, Result, TaskId};

use super::Call;
use crate::text::one_line;

/// Ends an entry of `after` that waits for a match, and not for an outcome.
const READY: &str = ":ready";
const SEPARATORS: [char; 4] = [',', ' ', '\t', '\n'];

impl Call<'_> {
    /// The task that `task_id` names.
    pub(super) async fn named_task(&self) -> Result<TaskId> {
        let name = self.args.text("task_id").filter(|text| !text.trim().is_empty());
        let missing = "task_id is missing; give the id that start_task returned";
        self.task_called(name.ok_or_else(|| Error::new(ErrorKind::NotFound, missing))?).await
    }

    /// The tasks that a list names, each once and in order.
    pub(super) async fn named_tasks(&self, field: &str) -> Result<Vec<TaskId>> {
        Ok(self.entries(field, false).await?.into_iter().map(|(id, _)| id).collect())
    }

    /// The tasks of `after` that must complete, and those that must be ready.
    pub(super) async fn predecessors(&self) -> Result<[Vec<TaskId>; 2]> {
        let entries = self.entries("after", true).await?;
        let those =
            |ready| entries.iter().filter(|it| it.1 == ready).map(|it| it.0.clone()).collect();
        Ok([false, true].map(those))
    }

    /// The task with this id or MCP task handle, or else the task or recent step with this label.
    /// A label such as `web-server` has the form of an id.
    pub(super) async fn task_called(&self, name: &str) -> Result<TaskId> {
        let (tasks, id) = (&self.tools.tasks, as_id(name));
        let unknown = match &id {
            Ok(id) if self.tools.in_flight.has_started(id) => return Ok(id.clone()),
            Ok(id) => match tasks.handle(id.clone()).snapshot().await {
                Err(error) if error.kind() == ErrorKind::NotFound => error,
                _ => return Ok(id.clone()),
            },
            Err(_) => Error::new(
                ErrorKind::NotFound,
                format!(
                    "\"{}\" is not a task id, and no task has that label; ids look like bash-k3f9x2",
                    one_line(name, 60)
                ),
            ),
        };
        self.tools.in_flight.starting.until_listed(name, self.began).await?;
        if let Some(task) = tasks.labelled(name).await? {
            return Ok(task.id().clone());
        }
        let recent = tasks.list(ListQuery::default()).await?.tasks;
        for script in recent.iter().filter(|task| task.steps.is_some()) {
            if let Some(step) = tasks.steps_of(script).labelled(name).await? {
                return Ok(step.id().clone());
            }
        }
        Err(unknown)
    }

    /// Each task of a list, and whether it is to be ready. One string may name several, unless it
    /// is itself a label.
    async fn entries(&self, field: &str, takes_ready: bool) -> Result<Vec<(TaskId, bool)>> {
        let (max, mut entries) = (self.offer.limits.max_tasks.max(256), Vec::new());
        for item in self.args.list(field).filter(|item| !item.trim().is_empty()) {
            let words: Vec<_> = item.split(SEPARATORS).filter(|word| !word.is_empty()).collect();
            if entries.len() + words.len() > max {
                return Err(Error::invalid(format!("{field} takes at most {max} ids; give fewer")));
            }
            let found = match self.entry(item, takes_ready).await {
                Err(whole) if whole.kind() == ErrorKind::NotFound && words != [item] => {
                    let each = try_join_all(words.iter().map(|word| self.entry(word, takes_ready)));
                    let has_id = words.iter().any(|word| as_id(word).is_ok());
                    each.await.map_err(|one| if has_id { one } else { whole })?
                }
                whole => vec![whole?],
            };
            for entry in found {
                if !entries.contains(&entry) {
                    entries.push(entry);
                }
            }
        }
        Ok(entries)
    }

    async fn entry(&self, text: &str, takes_ready: bool) -> Result<(TaskId, bool)> {
        let name = without_ready(text).filter(|_| takes_ready);
        Ok((self.task_called(name.unwrap_or(text)).await?, name.is_some()))
    }
}

/// A handle is an id, a dot and a secret.
fn as_id(name: &str) -> Result<TaskId> {
    let handle = name.trim().split_once('.').filter(|(_, secret)| !secret.contains(SEPARATORS));
    handle.map_or(name, |(id, _)| id).parse()
}

fn without_ready(entry: &str) -> Option<&str> {
    let entry = entry.trim();
    let (name, end) = entry.split_at_checked(entry.len().checked_sub(READY.len())?)?;
    end.eq_ignore_ascii_case(READY).then_some(name)
}
