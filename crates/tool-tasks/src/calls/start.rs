//! `start_task`.

use std::time::Duration;

use tasks_core::{Error, Notify, Observe, Result, Snapshot, Status, TaskId, Watch};
use tokio::time::{Instant, timeout};

use super::Call;
use crate::{
    ApprovalRequest, CallOptions, Settings, Tools, catalog::advice, in_flight::OPTIONAL_TIMEOUT,
    section::Section, text,
};

impl Call<'_> {
    pub(super) async fn start_task(&mut self, options: CallOptions) -> Result<()> {
        let announced = self.tools.in_flight.starting.announce(self.began);
        let (mut spec, info) = self.request().await?;
        announced.set_label(spec.label.as_deref().unwrap_or_default());
        spec.sandbox = options.sandbox.filter(|_| info.sandboxed).transpose()?;
        if spec.sandbox.is_some() && !self.offer.sandbox {
            return Err(Error::unsupported(
                "this task must run under its host's sandbox, which this registry cannot apply",
            ));
        }
        (spec.call_id, spec.key, spec.transient) =
            (options.call_id, options.key, options.transient);
        let wait = if info.immediate { Duration::ZERO } else { self.yield_time() };

        self.approve(ApprovalRequest::Start(spec.clone())).await?;
        spec.foreground = Some(wait);
        let is_chained = !spec.after.is_empty() || !spec.after_ready.is_empty();
        let is_watched = spec.watches.iter().any(|watch| !matches!(watch, Watch::Every(_)));
        let (awaited, asked_at) = (spec.after_ready.clone(), Instant::now());
        let (id, hold) = self.tools.in_flight.start(&self.tools.tasks, spec).await?;
        self.holds.push(hold);
        drop(announced);
        // A restart has waited for the old task to stop, and the host's patience is not endless.
        let left = self.tools.settings.max_wait.saturating_sub(asked_at.elapsed());
        let mut query = Observe::within(wait.min(left));
        // What a finished command has left running may yet print the line or open the port.
        (query.until_news, query.until_question, query.until_settled) = (true, true, is_watched);

        let mut section = self.first_result(&id, query, is_chained).await.map_err(|error| {
            Error::new(error.kind(), format!("{id} was started, but cannot be read: {error}"))
        })?;
        section.timed_out &= is_watched;
        // The model has waited for it, so it changed those files by itself.
        (section.task.changed_files, section.task.changed_count) = (Vec::new(), 0);
        self.explain_silence([&mut section]).await;
        if let Some(old) = section.task.replaces.clone() {
            section.details.push(self.replaced(old).await);
        }
        for id in awaited {
            section.details.extend(self.no_longer_ready(id).await);
        }
        let task = &section.task;
        section
            .details
            .extend(task.watches.iter().map(|it| format!("watching for {}", text::armed(it))));
        if task.status == Status::InputRequired {
            self.lines.push("Answer it with send_input.".to_owned());
        } else if !task.status.is_terminal() || !task.watches.is_empty() {
            let advice = next_step(task, &self.tools.settings);
            if options.by_subagent || self.is_news(advice).await {
                self.lines.push(advice.to_owned());
            }
        }
        self.sections.push(section);
        Ok(())
    }

    /// What there is to say about the task that a restart has replaced, which sends no notice.
    async fn replaced(&self, id: TaskId) -> String {
        match self.tools.tasks.handle(id.clone()).snapshot().await {
            Ok(old) if !old.survivors.is_empty() => {
                let survivors = text::one_line(&old.survivors.join(", "), 400);
                format!("restart of {id}, of which {survivors} could not be stopped")
            }
            _ => format!("restart of {id}"),
        }
    }

    /// A warning if this predecessor was ready once, but cannot serve the new task now.
    async fn no_longer_ready(&self, id: TaskId) -> Option<String> {
        let task = self.tools.tasks.handle(id).snapshot().await.ok()?;
        let is_gone = !task.live && task.status != Status::Completed && task.replaced_by.is_none();
        (task.ready && is_gone)
            .then(|| format!("{} was ready, but has since ended as {}", task.id, task.status))
    }

    /// Whether the conversation has yet to get this advice. From now on it has had it.
    async fn is_news(&self, advice: &'static str) -> bool {
        let mut advised = self.tools.in_flight.advised.lock().await;
        let is_news = !advised.contains(&advice);
        advised.extend(is_news.then_some(advice));
        is_news
    }

    async fn first_result(
        &self,
        id: &TaskId,
        mut query: Observe,
        is_chained: bool,
    ) -> Result<Section> {
        let Tools { tasks, in_flight, .. } = self.tools;
        let watched = async {
            let is_queued =
                is_chained && tasks.handle(id.clone()).snapshot().await?.status == Status::Pending;
            if is_queued {
                query.wait = Duration::ZERO;
            }
            self.watch(id, query).await
        };
        // This runs while the task starts up, and before a twin has had time to end.
        let twin = timeout(OPTIONAL_TIMEOUT, in_flight.twins.of(tasks, id));
        let (twin, section) = tokio::join!(twin, watched);
        let mut section = section?;
        if let Ok(Ok(Some(twin))) = twin
            && section.task.replaces.as_ref() != Some(&twin)
        {
            section.details.push(format!("twin of {twin}, which is still live"));
        }
        Ok(section)
    }
}

/// What the model should know about a task that goes on.
fn next_step(task: &Snapshot, settings: &Settings) -> &'static str {
    match task.notify {
        Notify::Never => "It sends no notices: use wait_for to learn how it ends.",
        Notify::Defer => "Its notices will not wake you: if you need the result, call wait_for.",
        _ => advice(settings),
    }
}
