//! The tasks that a person's command may reach: everyone's, or inside a task only its owner's.

use anyhow::{Result, bail, ensure};
use tasks_core::{Control, Kind, ListQuery, Owner, Page, Snapshot, Tasks};

use crate::{
    output,
    settings::Settings,
    wiring::{self, Role, Store},
};

/// An id may be given without its kind, if it is one of these.
const KINDS: [Kind; 5] = [Kind::BASH, Kind::TIMER, Kind::AGENT, Kind::MCP_TOOL, Kind::MCP_RESOURCE];
const CANDIDATES_SHOWN: usize = 8;

#[derive(Clone)]
pub(crate) struct Scope {
    store: Store,
    confined_to: Option<Owner>,
}

impl Scope {
    pub(crate) async fn open(settings: &Settings) -> Result<Self> {
        let store = wiring::open(settings, Role::Passive).await?;
        Ok(Self { store, confined_to: settings.confined_to.clone() })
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
        self.store.tasks(owner.clone())
    }

    pub(crate) async fn list(&self, owner: Option<Owner>, query: ListQuery) -> Result<Page> {
        Ok(match self.owner(owner)? {
            Some(owner) => self.tasks(&owner).list(query).await?,
            None => self.store.operator.overview(query).await?,
        })
    }

    /// The one task whose id starts with `prefix`, with or without its kind.
    pub(crate) async fn find(&self, prefix: &str) -> Result<Snapshot> {
        let prefix = prefix.trim().to_ascii_lowercase();
        ensure!(!prefix.is_empty(), "the task id is empty; `tasks ls` lists them");
        let mut found = self.starting_with(&prefix).await?;
        if found.is_empty() {
            for kind in KINDS {
                found.extend(self.starting_with(&format!("{kind}-{prefix}")).await?);
            }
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
            return Ok(self.store.operator.find(prefix).await?);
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
