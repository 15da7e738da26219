//! Answering a host's hook with its conversation's pending notices.
//!
//! Notices are committed only after they are written, so a hook that dies loses none.

mod conversation;
mod event;
mod turn;
mod waiter;

use std::{
    io::{BufRead, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use tasks_core::{Owner, Registry, Result};
use tokio::time::timeout;
use tool_tasks::Message;

use self::conversation::{Conversation, Search};
pub(crate) use self::event::{Event, Moment, WAKE_PREFIX};
use crate::{
    Host, Options,
    adapter::CallNames,
    mailbox::Mailbox,
    state::{Announcement, Calls, Mark, Marks},
    unavailable,
};

/// The host waits for a hook, so each of its steps gives up after this long.
const STEP_TIMEOUT: Duration = Duration::from_secs(10);
const TOO_SLOW: &str = "the store is too slow; the notices stay pending";

/// One run of a hook.
///
/// ```
/// use tasks_adapters::{Hook, Options};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> tasks_core::Result<()> {
/// # let registry = std::sync::Arc::new(tasks_local::LocalRegistry::new(Default::default())?);
/// # let options = Options::new(tempfile::tempdir().unwrap().path());
/// let input = r#"{"hook_event_name": "PostToolUse", "session_id": "one"}"#;
/// let mut answer = Vec::new();
/// if let Some(hook) = Hook::read("codex".parse()?, input.as_bytes())? {
///     hook.answer(registry, &options, &mut answer).await?;
/// }
/// assert!(answer.is_empty(), "nothing is pending");
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Hook {
    host: Host,
    event: Event,
    moment: Moment,
}

impl Hook {
    /// Reads the JSON that `host` gives a hook. `None` if the event does not matter to us.
    pub fn read(host: Host, input: impl BufRead) -> Result<Option<Self>> {
        let event = Event::read(input).map_err(unavailable)?;
        Ok(host.0.moment(&event).map(|moment| Self { host, event, moment }))
    }

    /// Writes the answer for the host's standard output. With nothing to tell, it writes nothing.
    pub async fn answer(
        &self,
        registry: Arc<dyn Registry>,
        options: &Options,
        output: impl Write,
    ) -> Result<()> {
        let answer = async {
            let Some(conversation) = self.find(&registry, options).await? else { return Ok(()) };
            if self.moment == Moment::BeforeCall {
                self.announce(&conversation, options).await?;
            }
            let Some(owner) = conversation.owner else { return Ok(()) };
            self.handle_moment(&Mailbox::new(registry, owner, options), output).await
        };
        answer.await.map_err(unavailable)
    }

    /// Does all that [`answer`](Self::answer) would, and returns true, if this hook follows a tool
    /// call and has nothing to tell. Every call of the host pays for that case, so it takes no
    /// registry. The two functions say whether an owner may have any task, and any notice.
    #[doc(hidden)]
    pub async fn answer_if_quiet(
        &self,
        options: &Options,
        has_tasks: &dyn Fn(&Owner) -> bool,
        has_news: &dyn Fn(&Owner) -> bool,
    ) -> bool {
        if self.moment != Moment::Step {
            return false;
        }
        let search = Search { host: self.host, moment: self.moment, store: has_tasks, options };
        let Ok(found) = search.find(&self.event).await else { return false };
        let Some(owner) = found.and_then(|conversation| conversation.owner) else { return true };
        let marks = Marks::new(&options.state_folder, &owner);
        marks.set(Mark::Busy);
        marks.age(Mark::Digest).is_none() && !has_news(&owner)
    }

    /// Waits in the background of a host until its idle model should be woken, then writes the
    /// notices and returns true. It returns false once there is no reason to wait any more.
    pub async fn wait(
        &self,
        registry: Arc<dyn Registry>,
        options: &Options,
        output: impl Write,
    ) -> Result<bool> {
        let wait = async {
            let found = self.find(&registry, options).await?;
            let Some(conversation) = found.filter(|it| !it.is_subagent) else { return Ok(false) };
            let Some(owner) = conversation.owner.clone() else { return Ok(false) };
            let mailbox = Mailbox::new(registry, owner, options);
            self.wake_when_due(&conversation.process, &mailbox, options, output).await
        };
        wait.await.map_err(unavailable)
    }

    async fn find(
        &self,
        registry: &Arc<dyn Registry>,
        options: &Options,
    ) -> anyhow::Result<Option<Conversation>> {
        let search = Search { host: self.host, moment: self.moment, store: registry, options };
        timeout(STEP_TIMEOUT, search.find(&self.event)).await.context(TOO_SLOW)?
    }

    /// Tells the server whose call is about to come.
    async fn announce(&self, conversation: &Conversation, options: &Options) -> anyhow::Result<()> {
        let (state_folder, process, event) =
            (&options.state_folder, &conversation.process, &self.event);
        let calls = match self.host.profile().calls {
            Some(CallNames::Id { field, .. }) => {
                event.id(field).map(|id| Calls::by_id(state_folder, process, &id))
            }
            Some(CallNames::Arguments { prefix }) => (event.text("tool_name").strip_prefix(prefix))
                .map(|tool| {
                    Calls::by_arguments(state_folder, process, tool, &event.value("tool_input"))
                }),
            None => None,
        };
        let Some(calls) = calls else { return Ok(()) };
        let (owner, is_subagent) = (conversation.owner.clone(), conversation.is_subagent);
        let caller = owner.map(|owner| Announcement { owner, is_subagent });
        calls.announce(caller.as_ref()).await.context("cannot tell the server whose call this is")
    }
}

/// Writes `text`, which holds `message`, and only then marks the message as told.
async fn deliver(
    mut output: impl Write,
    text: &str,
    message: Option<Message>,
) -> anyhow::Result<()> {
    let written = output.write_all(format!("{text}\n").as_bytes()).and_then(|()| output.flush());
    match (message, &written) {
        // The host has the text and must use it, even if the notices will come a second time.
        (Some(message), Ok(())) => _ = message.commit().await,
        (Some(message), Err(_)) => message.release().await?,
        (None, _) => {}
    }
    written.context("the host no longer reads this hook")
}
