//! The tasks that a person's command may reach: everyone's, or inside a task only its owner's.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tasks_core::{Control, Kind, ListQuery, Owner, Page, Snapshot, Tasks, find_by_label};
use tasks_runtime::Runtime;

use crate::{
    output,
    settings::Settings,
    wiring::{self, Role},
};

/// An id may be given without its kind, if it is one of these.
const KINDS: [Kind; 5] = [Kind::BASH, Kind::TIMER, Kind::AGENT, Kind::MCP_TOOL, Kind::MCP_RESOURCE];
const CANDIDATES_SHOWN: usize = 8;
/// A list of up to this many tasks is read at once.
const LONGEST_PAGE: usize = 1000;

#[derive(Clone)]
pub(crate) struct Scope {
    runtime: Runtime,
    confined_to: Option<Owner>,
}

impl Scope {
    pub(crate) async fn open(settings: &Settings) -> Result<Self> {
        Ok(Self::of(wiring::open(settings, Role::Passive).await?, settings))
    }

    pub(crate) fn of(runtime: Runtime, settings: &Settings) -> Self {
        Self { runtime, confined_to: settings.confined_to.clone() }
    }

    /// The same, with only this owner's tasks.
    pub(crate) fn narrowed(self, owner: Option<Owner>) -> Result<Self> {
        Ok(Self { confined_to: self.owner(owner)?, ..self })
    }

    /// The owner that was asked for, or else the one that this process is confined to.
    pub(crate) fn owner(&self, asked: Option<Owner>) -> Result<Option<Owner>> {
        ensure!(asked != Some(Owner::new("")), "--owner is empty; give a name or leave it out");
        if let (Some(asked), Some(own)) = (&asked, &self.confined_to) {
            ensure!(asked == own, "TASKS_OWNER confines this command to the owner {own}");
        }
        Ok(asked.or_else(|| self.confined_to.clone()))
    }

    pub(crate) fn tasks(&self, owner: &Owner) -> Tasks {
        self.runtime.tasks(owner.clone())
    }

    /// An owner's tasks are followed by their steps.
    pub(crate) async fn list(&self, owner: Option<Owner>, query: ListQuery) -> Result<Page> {
        Ok(self.page(self.owner(owner)?.as_ref(), query).await?)
    }

    /// As [`list`](Self::list), without holding every owner's tasks in memory at once.
    pub(crate) async fn stream(
        &self,
        owner: Option<Owner>,
        query: ListQuery,
    ) -> Result<BoxStream<'static, tasks_core::Result<Snapshot>>> {
        let each = |tasks: Vec<Snapshot>| stream::iter(tasks).map(Ok);
        let owner = self.owner(owner)?;
        if owner.is_some() || query.limit <= LONGEST_PAGE {
            return Ok(each(self.page(owner.as_ref(), query).await?.tasks).boxed());
        }
        let parts = self.runtime.operator().overview_in_parts(query.clone()).await?;
        Ok(parts.map_ok(each).try_flatten().take(query.limit).boxed())
    }

    /// Adds the scripts of these steps, where a page has ended before them.
    pub(crate) async fn add_scripts(&self, tasks: &mut Vec<Snapshot>) -> Result<()> {
        let mut known: HashSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
        let mut next = 0;
        while let Some(task) = tasks.get(next).filter(|_| self.confined_to.is_none()) {
            if let Some(id) = task.script().filter(|id| known.insert((*id).clone())).cloned() {
                let script = self.runtime.operator().find(id.as_str()).await?.pop();
                tasks.splice(next + 1..next + 1, script);
            }
            next += 1;
        }
        Ok(())
    }

    async fn page(&self, owner: Option<&Owner>, query: ListQuery) -> tasks_core::Result<Page> {
        let Some(tasks) = owner.map(|owner| self.tasks(owner)) else {
            return self.runtime.operator().overview(query).await;
        };
        let (mut page, mut next) = (tasks.list(query.clone()).await?, 0);
        let mut of_steps = query.clone();
        of_steps.offset = 0;
        while let Some(task) = page.tasks.get(next).filter(|_| next < query.limit) {
            if task.steps.is_some() {
                let steps = tasks.steps_of(task).list(of_steps.clone()).await?;
                page.tasks.splice(next + 1..next + 1, steps.tasks);
            }
            next += 1;
        }
        page.more |= page.tasks.len() > query.limit;
        page.tasks.truncate(query.limit);
        Ok(page)
    }

    /// An item whenever some task has changed, whoever owns it.
    pub(crate) async fn changes(&self) -> Result<BoxStream<'static, ()>> {
        Ok(self.runtime.operator().all_changes().await?)
    }

    /// The one task whose id starts with `name`, with or without its kind, or else the task that
    /// has that label.
    pub(crate) async fn find(&self, name: &str) -> Result<Snapshot> {
        let prefix = name.trim().to_ascii_lowercase();
        ensure!(!prefix.is_empty(), "the task id is empty; `tasks ls` lists them");
        let mut found = self.starting_with(&prefix).await?;
        if found.is_empty() {
            for kind in KINDS {
                found.extend(self.starting_with(&format!("{kind}-{prefix}")).await?);
            }
        }
        // Some old id may well start with a label such as `db`. So a recent task's label comes
        // before a part of an id that is given without its kind and hyphen.
        let is_id = found.len() == 1;
        let list = |query| async move {
            let mut page = self.page(self.confined_to.as_ref(), query).await?;
            page.more &= !is_id;
            Ok(page)
        };
        if !(is_id && prefix.contains('-'))
            && let Some(task) = find_by_label(name, list).await?
        {
            return Ok(task);
        }
        let prefix = output::printable(&prefix);
        match found.len() {
            0 => bail!("there is no task {prefix}; `tasks ls` lists them"),
            1 => Ok(found.remove(0)),
            count => {
                let ids = found.iter().take(CANDIDATES_SHOWN).map(|task| task.id.as_str());
                let ids: Vec<_> = ids.chain((count > CANDIDATES_SHOWN).then_some("...")).collect();
                bail!("{prefix} is ambiguous; give more of the id: {}", ids.join(", "))
            }
        }
    }

    async fn starting_with(&self, prefix: &str) -> Result<Vec<Snapshot>> {
        if self.confined_to.is_none() {
            return Ok(self.runtime.operator().find(prefix).await?);
        }
        let mut query = ListQuery::default();
        query.limit = usize::MAX;
        let mut tasks = self.list(None, query).await?.tasks;
        tasks.retain(|task| task.id.as_str().starts_with(prefix));
        Ok(tasks)
    }

    /// Cancels a task, with a reason that tells its agent whether a person or another task did it.
    pub(crate) async fn cancel(&self, task: &Snapshot, why: Option<&str>) -> Result<Snapshot> {
        let who = if self.confined_to.is_some() { "by another task" } else { "by a person" };
        let reason = why.map_or(who.into(), |why| format!("{who}: {why}"));
        Ok(self.tasks(&task.owner).control(&task.id, Control::cancel(Some(reason))).await?)
    }
}
