//! The server's settings, and the ways to run it.

use std::{fmt, sync::Arc, time::Duration};

use tasks_core::{Close, Owner, Registry, Result, Tasks, bounded_json};
use tokio::io::{AsyncRead, AsyncWrite};
use tool_tasks::{AllowAll, Approval, Settings, Tools};

use crate::{Client, Host, TaskHandles, handler::Handler, host::UnknownHost, secret, stream};

/// The start of the name of an owner that a server generates for itself.
pub(crate) const GENERATED_OWNER_PREFIX: &str = "mcp-";

type OnOwner = dyn Fn(&Owner, OwnerSource) + Send + Sync;

/// What named an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OwnerSource {
    /// [`Server::owner`].
    Configured,
    /// The conversation id in a request.
    Conversation,
    /// Nothing, so it was generated for this server.
    Process,
    /// A bearer token alone.
    Principal,
}

/// An MCP server for the tasks of one registry.
///
/// The owner of a call is the one given to [`owner`](Self::owner), else the conversation that its
/// [`host`](Self::host) tells or the request names in `_meta.threadId`, else one generated for this
/// server.
///
/// A result uses up output and notices only once its response is written, so a call that the
/// client abandons loses nothing.
#[derive(Clone)]
pub struct Server {
    pub(crate) registry: Arc<dyn Registry>,
    default_owner: Owner,
    /// Whether the default owner was given, and so overrides conversation ids.
    pub(crate) pinned: bool,
    settings: Settings,
    max_wait: Duration,
    pub(crate) approval: Arc<dyn Approval>,
    pub(crate) max_message_bytes: usize,
    pub(crate) on_owner: Arc<OnOwner>,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) task_handles: TaskHandles,
}

impl Server {
    /// The default cap on a blocking wait. Some hosts give up on a call after a minute.
    pub const MAX_WAIT: Duration = Duration::from_secs(55);

    /// A server that runs whatever its client asks. Whether a user is asked first is up to that client.
    pub fn new(registry: Arc<dyn Registry>) -> Self {
        Self {
            registry,
            default_owner: Owner::new(format!(
                "{GENERATED_OWNER_PREFIX}{}",
                &secret::random()[..12]
            )),
            pinned: false,
            settings: Settings::default(),
            max_wait: Self::MAX_WAIT,
            approval: Arc::new(AllowAll),
            max_message_bytes: bounded_json::MAX_BYTES,
            on_owner: Arc::new(|_, _| {}),
            host: Arc::new(UnknownHost),
            task_handles: TaskHandles::Auto,
        }
    }

    /// Serves this owner alone, whatever conversation a request names. Over HTTP it stands for
    /// the conversation, and each principal still has its own tasks.
    #[must_use]
    pub fn owner(self, owner: impl Into<Owner>) -> Self {
        Self { default_owner: owner.into(), pinned: true, ..self }
    }

    /// Replaces the tools' settings, among them whether the model is told that it will be woken.
    /// In any case notices ride on results, and [`max_wait`](Self::max_wait) caps a wait.
    #[must_use]
    pub fn tool_settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Sets the cap on a blocking wait: [`Self::MAX_WAIT`].
    #[must_use]
    pub fn max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// Puts starts and input to this policy, after the host's own approval.
    #[must_use]
    pub fn approval(self, approval: impl Approval) -> Self {
        Self { approval: Arc::new(approval), ..self }
    }

    /// Sets the size of the largest message that is accepted. The default is 8 MiB. Whatever it is, a
    /// message holds at most 20,000 JSON values, and 1 MiB outside of a tool's arguments.
    #[must_use]
    pub fn max_message_bytes(self, max_message_bytes: usize) -> Self {
        Self { max_message_bytes, ..self }
    }

    /// Adapts the server to its clients.
    #[must_use]
    pub fn host(self, host: Arc<dyn Host>) -> Self {
        Self { host, ..self }
    }

    /// Sets which clients get handles of the MCP Tasks extension: [`TaskHandles::Auto`].
    #[must_use]
    pub fn task_handles(self, task_handles: TaskHandles) -> Self {
        Self { task_handles, ..self }
    }

    /// Calls `served` before an owner's first request is served. It must not block, and is called
    /// again for an owner that returns after a thousand others.
    #[must_use]
    pub fn on_owner(self, served: impl Fn(&Owner, OwnerSource) + Send + Sync + 'static) -> Self {
        Self { on_owner: Arc::new(served), ..self }
    }

    /// The owner of a call on stdio that names no conversation.
    pub fn default_owner(&self) -> &Owner {
        &self.default_owner
    }

    /// Serves on standard input and output. See [`serve`](Self::serve).
    pub async fn serve_stdio(&self, stop: impl Future<Output = ()>) -> Result<()> {
        let (input, output) = tasks_os::stdio::open_async().await?;
        self.serve(input, output, stop).await
    }

    /// Serves one client, a message to a line, until it leaves or `stop` resolves. Calls still in
    /// flight are then abandoned. Tasks go on until [`shutdown`](Self::shutdown).
    pub async fn serve(
        &self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        if self.pinned {
            // A durable registry resumes an owner's timers when that owner is heard from.
            let mut query = tasks_core::ListQuery::default();
            query.limit = 1;
            self.registry.list(&self.default_owner, query).await?;
        }
        stream::serve(Handler::new(self.clone()), input, output, stop).await
    }

    /// Serves Streamable HTTP, on every path, until `stop` resolves. It keeps no sessions, so any
    /// instance on a shared registry can take any request.
    ///
    /// # Errors
    /// If `http` has no token.
    #[cfg(feature = "http")]
    pub async fn serve_http(
        &self,
        listener: tokio::net::TcpListener,
        http: crate::Http,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let mut handler = Handler::new(self.clone());
        handler.presence = Arc::new(crate::hosting::Presence::new(http.close_after));
        crate::http::serve(&handler, handler.clone(), listener, http, stop).await
    }

    /// Shuts the registry down. A durable one keeps timers for their owner's return, so those of a
    /// generated owner, who never returns, are cancelled.
    pub async fn shutdown(&self) -> Result<()> {
        let stopped = self.registry.shutdown().await;
        if self.pinned {
            return stopped;
        }
        stopped.and(self.registry.close(&self.default_owner, Close::Cancel).await)
    }

    /// A new set of tools for `owner`.
    pub(crate) fn tools(&self, owner: Owner) -> Tools {
        let tasks = Tasks::new(Arc::clone(&self.registry), owner);
        let settings = self.settings_for(&Client::default(), None);
        Tools::new(tasks, Arc::clone(&self.approval)).with_settings(settings)
    }

    /// The tools' settings for a client, and for a caller that may be known to be a subagent.
    pub(crate) fn settings_for(&self, client: &Client, is_subagent: Option<bool>) -> Settings {
        let mut settings = self.settings.clone();
        (settings.notices_on_results, settings.max_wait) = (true, self.max_wait);
        settings.wakes &= is_subagent != Some(true);
        settings.shared_with_subagents &= is_subagent.is_none();
        for (limit, clients) in [
            (&mut settings.max_result_bytes, client.max_result_bytes),
            (&mut settings.max_result_lines, client.max_result_lines),
        ] {
            *limit = clients.filter(|_| *limit == usize::MAX).unwrap_or(*limit);
        }
        settings
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("default_owner", &self.default_owner).finish_non_exhaustive()
    }
}
