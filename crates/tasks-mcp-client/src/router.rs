//! Routes a server's notifications and questions to the tasks that they concern.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction,
        ElicitationCapability, FormElicitationCapability, Implementation,
        ProgressNotificationParam, ProtocolVersion, ResourceUpdatedNotificationParam,
        TASKS_EXTENSION_ID,
    },
    service::{NotificationContext, RequestContext},
};
use serde_json::json;
use tasks_core::Owner;
use tokio::sync::{broadcast, mpsc, watch};

use crate::form::{Form, Question};

/// Routes a server's progress, resource updates and questions to tasks. Clones share them.
///
/// It is needed only with [`Remote::connected`](crate::Remote::connected). Make it the
/// connection's client handler, or call its three methods from the host's own.
#[derive(Clone)]
pub struct MessageRouter {
    progress: broadcast::Sender<ProgressNotificationParam>,
    listeners: Arc<Mutex<Listeners>>,
}

#[derive(Default)]
struct Listeners {
    /// The calls in flight. The next question goes to the last.
    calls: Vec<(Owner, mpsc::Sender<Question>)>,
    resources: HashMap<String, watch::Sender<()>>,
}

impl MessageRouter {
    /// A router for one connection.
    pub fn new() -> Self {
        Self { progress: broadcast::Sender::new(64), listeners: Arc::default() }
    }

    /// Takes a `notifications/progress`.
    pub fn progress(&self, progress: ProgressNotificationParam) {
        let _ = self.progress.send(progress);
    }

    /// Takes a `notifications/resources/updated`. It also reaches the watches on the URI's parents.
    pub fn resource_updated(&self, uri: &str) {
        for (watched, changed) in &self.listeners().resources {
            let below = uri.strip_prefix(watched.trim_end_matches('/'));
            if below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
                changed.send_replace(());
            }
        }
    }

    /// Passes an `elicitation/create` to a task whose call is in flight, and waits for the answer.
    ///
    /// The request does not say which call it belongs to. So this gives `None` unless all such
    /// tasks have one owner, and also when there are none.
    pub async fn elicit(&self, request: ElicitRequestParams) -> Option<ElicitResult> {
        let form = Form::new(&json!(request))?;
        let mut first = None;
        loop {
            let (owner, call) = self.next_call()?;
            if *first.get_or_insert_with(|| owner.clone()) != owner {
                return None;
            }
            // If that call ends without an answer, the question belonged to another call.
            if let Some(answer) = Question::ask(&call, form.clone()).await {
                return serde_json::from_value(answer).ok();
            }
        }
    }

    pub(crate) fn all_progress(&self) -> broadcast::Receiver<ProgressNotificationParam> {
        self.progress.subscribe()
    }

    /// Sends questions to `call` until the guard is dropped.
    pub(crate) fn route_questions(
        &self,
        owner: Owner,
        call: mpsc::Sender<Question>,
    ) -> QuestionRoute {
        self.listeners().calls.push((owner, call.clone()));
        QuestionRoute { router: self.clone(), call }
    }

    pub(crate) fn watch(&self, uri: &str) -> watch::Receiver<()> {
        self.listeners().resources.entry(uri.into()).or_default().subscribe()
    }

    pub(crate) fn is_watched(&self, uri: &str) -> bool {
        self.listeners().resources.contains_key(uri)
    }

    /// The newest call that has not been asked yet, or else the one asked longest ago.
    fn next_call(&self) -> Option<(Owner, mpsc::Sender<Question>)> {
        let calls = &mut self.listeners().calls;
        let next = calls.last()?.clone();
        calls.rotate_right(1);
        calls.iter().all(|(owner, _)| *owner == next.0).then_some(next)
    }

    fn listeners(&self) -> MutexGuard<'_, Listeners> {
        let mut listeners = self.listeners.lock().unwrap_or_else(PoisonError::into_inner);
        listeners.calls.retain(|(_, call)| !call.is_closed());
        listeners.resources.retain(|_, changed| !changed.is_closed());
        listeners
    }
}

pub(crate) struct QuestionRoute {
    router: MessageRouter,
    call: mpsc::Sender<Question>,
}

impl Drop for QuestionRoute {
    fn drop(&mut self) {
        self.router.listeners().calls.retain(|(_, call)| !call.same_channel(&self.call));
    }
}

impl Default for MessageRouter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MessageRouter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessageRouter").finish_non_exhaustive()
    }
}

impl ClientHandler for MessageRouter {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.extensions = Some([(TASKS_EXTENSION_ID.into(), Default::default())].into());
        capabilities.elicitation =
            Some(ElicitationCapability::new().with_form(FormElicitationCapability::new()));
        ClientConfig::new(capabilities, Implementation::new("tasks", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.progress(progress);
    }

    async fn on_resource_updated(
        &self,
        update: ResourceUpdatedNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.resource_updated(&update.uri);
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = context.ct.run_until_cancelled(self.elicit(request)).await.flatten();
        Ok(answer.unwrap_or_else(|| ElicitResult::new(ElicitationAction::Cancel)))
    }
}
