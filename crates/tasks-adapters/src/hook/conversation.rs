//! Finding the conversation that a hook runs in, and following it when its id changes.

use std::sync::Arc;

use anyhow::Result;
use tasks_core::{Claim, ListQuery, Owner, Registry, Tasks};

use super::{Event, Moment};
use crate::{
    Host, Options,
    adapter::Agent,
    process::Process,
    state::{Record, Records, Session},
};

/// Whose notices a hook delivers.
#[derive(Debug)]
pub(super) struct Conversation {
    /// `None` if the host does not tell which of its models the hook is for.
    pub(super) owner: Option<Owner>,
    pub(super) is_subagent: bool,
    /// The host's process.
    pub(super) process: Process,
}

/// The search for the conversation that a hook runs in.
pub(super) struct Search<'a, S> {
    pub(super) host: Host,
    pub(super) moment: Moment,
    pub(super) store: S,
    pub(super) options: &'a Options,
}

impl<S: Questions> Search<'_, S> {
    pub(super) async fn find(&self, event: &Event) -> Result<Option<Conversation>> {
        let records = Records::load(&self.options.state_folder);
        let nearest = records.nearest_host(self.ancestors());
        let known =
            event.id("session_id").and_then(|id| records.by_id(&id, self.host, nearest.as_ref()));
        // Some hosts also run the hooks in other hosts' files, and would not understand the answer.
        if known.as_ref().is_some_and(|(server, _)| !server.may_serve(self.host)) {
            return Ok(None);
        }
        let server = match &known {
            Some((server, _)) => Some(*server),
            None => nearest.as_ref().and_then(|process| records.sole_server(self.host, process)),
        };
        let agent = self.host.0.agent(event);
        let owner = match (&agent, &known) {
            (Agent::Unknown, _) => None,
            (Agent::Subagent(id), _) => Some(Owner::new(id)),
            (Agent::Main(_), Some((_, owner))) => Some(owner.clone()),
            (Agent::Main(id), None) => {
                match self.main_owner(id.as_deref(), server, &records).await? {
                    None => return Ok(None),
                    owner => owner,
                }
            }
        };

        let process = server.map(|server| server.host.clone()).or(nearest.clone());
        let confined_to = self.options.owner.as_ref();
        if confined_to.is_some()
            && confined_to != owner.as_ref()
            && (nearest.is_none() || nearest != process)
        {
            return Ok(None);
        }
        // A resumed conversation has tasks before its new server has started.
        let named = || self.ancestors().last().filter(|process| process.runs(self.host.name()));
        let process = process.or_else(named).or_else(|| self.ancestors().next());
        Ok(process.map(|process| Conversation {
            owner,
            is_subagent: matches!(agent, Agent::Subagent(_)),
            process,
        }))
    }

    /// The processes above this one, up to the first that is the host's program. That one may have
    /// been started by another's shell tool, and must not be taken for the one above it.
    fn ancestors(&self) -> impl Iterator<Item = Process> {
        let (name, mut below) = (self.host.name(), None::<Process>);
        Process::ancestors().take_while(move |process| {
            !below.replace(process.clone()).is_some_and(|below| below.runs(name))
        })
    }

    /// The owner for a conversation that no running server knows by its id.
    async fn main_owner(
        &self,
        id: Option<&str>,
        server: Option<&Record>,
        records: &Records,
    ) -> Result<Option<Owner>> {
        let unnamed = server.and_then(|server| server.owner.clone());
        let Some(id) = id else {
            return Ok(server.and_then(Record::session).map(|session| session.owner).or(unnamed));
        };
        let follower = server.filter(|server| server.follows_hooks);
        if let Some(server) = follower
            && let Some(owner) = self.follow(id, server, records).await?
        {
            return Ok(Some(owner));
        }
        let own = records.owner_for(id, None);
        let has_tasks = self.store.has_tasks(&own).await?;
        Ok(match unnamed.filter(|_| follower.is_none()) {
            _ if has_tasks => Some(own),
            Some(unnamed) => Some(unnamed),
            None => (self.moment == Moment::BeforeCall).then_some(own),
        })
    }

    /// Makes `id` the conversation that `server` serves, if this hook says that it is, and gives its
    /// owner.
    async fn follow(&self, id: &str, server: &Record, records: &Records) -> Result<Option<Owner>> {
        let inherited = match (server.session(), self.moment) {
            // The server has had no id yet, but may have had calls under an owner that it made up.
            (None, _) => server.owner.clone(),
            // Live tasks and pending notices follow the new id. With none, it starts afresh.
            (Some(old), Moment::Cleared) => {
                self.store.has_live_work(&old.owner).await?.then_some(old.owner)
            }
            (Some(_), Moment::Resumed) => None,
            (Some(_), _) => return Ok(None),
        };
        let owner = inherited.unwrap_or_else(|| records.owner_for(id, Some(server)));
        let session = Session { id: id.into(), owner: owner.clone() };
        server.set_session(&self.options.state_folder, &session)?;
        Ok(Some(owner))
    }
}

/// What a search asks about an owner.
pub(super) trait Questions {
    async fn has_tasks(&self, owner: &Owner) -> Result<bool>;

    /// Whether it may have a live task or a pending notice.
    async fn has_live_work(&self, owner: &Owner) -> Result<bool> {
        self.has_tasks(owner).await
    }
}

impl Questions for &Arc<dyn Registry> {
    async fn has_tasks(&self, owner: &Owner) -> Result<bool> {
        let mut query = ListQuery::default();
        query.limit = 1;
        Ok(!self.list(owner, query).await?.tasks.is_empty())
    }

    async fn has_live_work(&self, owner: &Owner) -> Result<bool> {
        let (tasks, mut look) = (Tasks::new(Arc::clone(self), owner.clone()), Claim::default());
        look.peek = true;
        // In this order, so that a task that ends between the two is seen by the second.
        Ok(!tasks.list(ListQuery::live()).await?.tasks.is_empty()
            || !tasks.claim(look).await?.notices().is_empty())
    }
}

/// A function that tells whether an owner has tasks.
impl Questions for &dyn Fn(&Owner) -> bool {
    async fn has_tasks(&self, owner: &Owner) -> Result<bool> {
        Ok(self(owner))
    }
}
