//! What a server on stdio knows of the host that started it, and does for it.

use std::{
    collections::VecDeque,
    env, fmt, io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tasks_core::{Owner, Registry, Result, async_trait};
use tasks_mcp_server::{Caller, Client, OwnerSource, Request, Server, TaskHandles};
use tokio::task::AbortHandle;

use super::{
    KnownClients,
    callers::Callers,
    clients::{caller, client_of, named_in},
    waker::Waker,
};
use crate::{
    Host, Options,
    adapter::{Lifetime, Messenger, Sandboxes, Sessions, WakeRoute},
    mailbox::{Mailbox, UrgentNotices},
    places::Places,
    process::Process,
    state::{self, OwnRecord, Record, Records, Session},
};

/// How many conversations one server remembers and wakes. The oldest is dropped first.
const MAX_CONVERSATIONS: usize = 256;

/// A server's connection to the host that started it: its record for hooks to find, and its wakers.
/// The [front page](crate) has an example.
pub struct Attachment {
    host: Option<Host>,
    registry: Arc<dyn Registry>,
    options: Options,
    /// Whether the model is told that it will be woken.
    wakes: bool,
    messenger: Option<Arc<dyn Messenger>>,
    callers: Option<Callers>,
    sandboxes: Option<Box<dyn Sandboxes>>,
    /// `None` once the host has left.
    state: Mutex<Option<State>>,
}

struct State {
    own: OwnRecord,
    /// The conversation that the host named when it started the server.
    first: Option<Session>,
    /// One for each of the record's named owners, or none at all.
    wakers: VecDeque<AbortHandle>,
}

impl Attachment {
    /// Records the parent process as the host. With no `host`, the server goes by what its client
    /// says of itself, and promises no wake.
    pub async fn new(
        host: Option<Host>,
        registry: Arc<dyn Registry>,
        options: Options,
    ) -> Arc<Self> {
        let state_folder = &options.state_folder;
        // Loading removes the records of servers that were killed.
        let records = Records::load(state_folder);
        state::sweep(state_folder);
        let sandboxes = host.filter(|_| options.follow_sandbox).and_then(|host| host.0.sandboxes());
        let (mut wakes, mut messenger, mut callers, mut state) = (false, None, None, None);
        if let Some(server) = Process::own() {
            // The first process of a PID namespace cannot see its parent.
            let parent = Process::ancestors().next().unwrap_or_else(|| server.clone());
            let mut record = Record::new(state_folder, server, parent.clone(), host);
            record.owner.clone_from(&options.owner);
            let mut first = None;
            if let Some(host) = host {
                let profile = host.profile();
                callers =
                    profile.calls.map(|names| Callers::new(names, state_folder.clone(), parent));
                (record.wakes, messenger) = find_wake_route(host, &mut record);
                if options.owner.is_none() {
                    record.follows_hooks = matches!(profile.sessions, Sessions::Changing(_));
                    first = first_session(profile.sessions, &records);
                }
            }
            let mut own = OwnRecord::new(record);
            // The session comes first, so that no hook finds a record whose session is yet to be written.
            let opened =
                first.as_ref().map_or(Ok(()), |it| own.record.set_session(state_folder, it));
            let saved = opened.and_then(|()| own.save()).inspect_err(warn_of_unsaved);
            // With no record, no hook or plugin finds this server's notices.
            wakes = (saved.is_ok() || messenger.is_some()) && own.record.wakes;
            state = Some(State { own, first, wakers: VecDeque::new() });
        }
        let state = Mutex::new(state);
        let attachment =
            Self { host, registry, options, wakes, messenger, callers, sandboxes, state };
        attachment.resume().await;
        Arc::new(attachment)
    }

    /// `server`, with the host's limits, its conversations as owners, and the rest of the options.
    pub fn configure(self: &Arc<Self>, server: Server) -> Server {
        let (options, attachment) = (&self.options, Arc::clone(self));
        let mut tools = options.tools.clone();
        (tools.wakes, tools.shared_with_subagents) = (self.wakes, true);
        let host_limit = self.host.map_or(Server::MAX_WAIT, |host| host.profile().max_wait);
        // A host that has an adapter gets notices by its hooks, and a handle would tell them again.
        let handles = match options.task_handles {
            TaskHandles::Auto if self.host.is_some() => TaskHandles::Never,
            chosen => chosen,
        };
        let server = server
            .tool_settings(tools)
            .max_wait(options.max_wait.unwrap_or(host_limit))
            .task_handles(handles)
            .host(self.clone())
            .on_owner(move |owner, source| attachment.note_unnamed(owner, source));
        options.owner.iter().cloned().fold(server, Server::owner)
    }

    /// Stops the wakers and removes the record. Call it before the tasks are stopped, so that
    /// their ends wake nobody.
    pub fn leave(&self) {
        if let Some(state) = self.state().take() {
            state.wakers.iter().for_each(AbortHandle::abort);
        }
    }

    /// Begins to serve a conversation that the host named at the start, before its first call.
    async fn resume(&self) {
        let Some(owner) = self.open_conversation() else { return };
        let backlog = self.mailbox(&owner).backlog().await.unwrap_or_else(|error| {
            tracing::warn!("cannot look for the tasks of {owner}: {error}");
            UrgentNotices::new()
        });
        self.note_named(&owner, backlog);
    }

    fn mailbox(&self, owner: &Owner) -> Mailbox {
        Mailbox::new(Arc::clone(&self.registry), owner.clone(), &self.options)
    }

    /// The owner of the conversation that the user has open, in a host that has one at a time.
    fn open_conversation(&self) -> Option<Owner> {
        let state = self.state();
        let State { own, first, .. } = state.as_ref()?;
        let latest = own.record.follows_hooks.then(|| own.record.session()).flatten();
        latest.or_else(|| first.clone()).map(|session| session.owner)
    }

    /// Whether this server was started for one conversation alone, and `caller` is not that one.
    /// It is then a subagent, which a host may give a session id like any other.
    fn serves_only_another(&self, caller: &Caller) -> bool {
        self.host.is_some_and(|host| matches!(host.profile().sessions, Sessions::Fixed(_)))
            && self.open_conversation().is_some_and(|own| caller.owner != Some(own))
    }

    /// Notes that a user's conversation has this owner, so that hooks find it and it is woken by any
    /// notice that is not `known`.
    fn note_named(&self, owner: &Owner, known: UrgentNotices) {
        let mut state = self.state();
        let Some(State { own, wakers, .. }) = &mut *state else { return };
        if own.record.named.contains(owner) {
            return;
        }
        if own.record.named.len() == MAX_CONVERSATIONS {
            own.record.named.remove(0);
            wakers.pop_front().inspect(AbortHandle::abort);
        }
        own.record.named.push(owner.clone());
        let _ = own.save().inspect_err(warn_of_unsaved);
        if let (Some(messenger), Some(host)) = (self.messenger.clone(), self.host) {
            let (server, mailbox) = (own.record.clone(), self.mailbox(owner));
            let waker = Waker { host, messenger, server, mailbox, known };
            wakers.push_back(tokio::spawn(waker.run()).abort_handle());
        }
    }

    /// Notes the owner that the server made up, once a call has needed it.
    fn note_unnamed(&self, owner: &Owner, source: OwnerSource) {
        if let (Some(State { own, .. }), OwnerSource::Process) = (&mut *self.state(), source) {
            own.record.owner = Some(owner.clone());
            let _ = own.save().inspect_err(warn_of_unsaved);
        }
    }

    fn state(&self) -> MutexGuard<'_, Option<State>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl tasks_mcp_server::Host for Attachment {
    fn capabilities(&self) -> Vec<String> {
        self.sandboxes.iter().map(|sandboxes| sandboxes.capability().into()).collect()
    }

    fn client(&self, name: &str) -> Client {
        self.host.map_or_else(|| KnownClients.client(name), client_of)
    }

    async fn caller(&self, request: Request<'_>) -> Result<Caller> {
        let mut announced =
            self.callers.as_ref().map(|it| it.announced(request)).transpose()?.flatten();
        if let Some(caller) = announced.as_mut().filter(|it| self.serves_only_another(it)) {
            caller.is_subagent = Some(true);
        }
        let found = announced.or_else(|| named_in(request.meta));
        let mut caller = found.unwrap_or_else(|| caller(self.open_conversation(), None));
        if let (Some(owner), None) = (&caller.owner, &self.options.owner)
            && caller.is_subagent != Some(true)
        {
            self.note_named(owner, UrgentNotices::new());
        }
        if let (Some(sandboxes), Some(("start_task", _))) = (&self.sandboxes, request.call) {
            caller.sandbox = sandboxes.of_call(request.meta).await.transpose();
        }
        Ok(caller)
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("host", &self.host).finish_non_exhaustive()
    }
}

/// Whether the model may be promised a wake, and the messenger if waking is the server's job.
fn find_wake_route(host: Host, record: &mut Record) -> (bool, Option<Arc<dyn Messenger>>) {
    let stays = host.0.lifetime(&record.host.arguments()) == Lifetime::Stays;
    match Places::here().ok().and_then(|places| host.0.wake_route(&record.host, &places)) {
        Some(WakeRoute::Waiter { alias }) => {
            record.alias = alias;
            (stays, None)
        }
        // A message is addressed by the conversation's id, which a fixed owner hides.
        Some(WakeRoute::Message(messenger)) if stays && record.owner.is_none() => {
            (true, Some(messenger))
        }
        _ => (false, None),
    }
}

fn first_session(sessions: Sessions, records: &Records) -> Option<Session> {
    let (Sessions::Fixed(variable) | Sessions::Changing(Some(variable))) = sessions else {
        return None;
    };
    let id = env::var(variable).ok().filter(|id| !id.is_empty())?;
    Some(Session { owner: records.owner_for(&id, None), id })
}

fn warn_of_unsaved(error: &io::Error) {
    tracing::warn!("hooks may not find this server: cannot write in the state folder: {error}");
}
