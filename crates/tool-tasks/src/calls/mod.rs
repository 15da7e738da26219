//! One call, from its arguments to its result. Each tool has a file of its own.

mod cancel;
mod get;
mod list;
mod naming;
mod read;
mod request;
mod send;
mod several;
mod silence;
mod start;
mod wait;
mod watching;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tasks_core::{
    Capabilities, Claim, Claimed, Error, ErrorKind, ListQuery, Observation, Pattern, Result,
    TaskId, backend::offload,
};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, timeout_at},
};

use crate::{
    ApprovalRequest, CallOptions, Decision, Hold, ToolResult, Tools,
    arguments::Arguments,
    catalog::Tool,
    in_flight::OPTIONAL_TIMEOUT,
    message::compose,
    output::{Budget, Log},
    section::Section,
    text::{one_line, status_lines},
};

/// How long after its start a call waits to learn whether its pattern is a valid regex.
const COMPILE_TIMEOUT: Duration = Duration::from_millis(500);

/// A call in flight, and the parts of its result so far.
pub(crate) struct Call<'a> {
    tools: &'a Tools,
    offer: Capabilities,
    args: Arguments,
    user_spoke: watch::Receiver<()>,
    user_waiting: bool,
    began: Instant,
    /// The compilation of each of the call's patterns, which gives a note if that is no valid regex.
    compiling: Vec<JoinHandle<Result<Option<String>>>>,
    holds: Vec<Hold>,
    sections: Vec<Section>,
    /// Lines after the sections.
    lines: Vec<String>,
    /// Notices that the call has claimed by itself.
    claimed: Option<Claimed>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(tools: &'a Tools) -> Self {
        Self {
            tools,
            offer: tools.tasks.capabilities(),
            args: Arguments::default(),
            user_spoke: tools.in_flight.user_spoke.subscribe(),
            user_waiting: false,
            began: Instant::now(),
            compiling: Vec::new(),
            holds: Vec::new(),
            sections: Vec::new(),
            lines: Vec::new(),
            claimed: None,
        }
    }

    pub(crate) async fn run(
        &mut self,
        name: &str,
        given: Value,
        options: CallOptions,
    ) -> Result<()> {
        let tool = Tool::ALL.into_iter().find(|tool| tool.name() == name).ok_or_else(|| {
            let (name, names) = (one_line(name, 60), Tool::ALL.map(Tool::name).join(", "));
            Error::invalid(format!("unknown tool \"{name}\"; use one of: {names}"))
        })?;
        self.args = Arguments::read(&tool.fields(&self.offer, &self.tools.settings), given)?;
        self.user_waiting = options.user_waiting;
        match tool {
            Tool::Start => self.start_task(options).await,
            Tool::Read => self.read_output().await,
            Tool::Send => self.send_input(options.call_id).await,
            Tool::Wait => self.wait_for().await,
            Tool::Get => self.get_task().await,
            Tool::List => self.list_tasks().await,
            Tool::Cancel => self.cancel_task().await,
        }
    }

    pub(crate) async fn finish(mut self, outcome: Result<()>) -> ToolResult {
        let Tools { tasks, settings, in_flight, .. } = self.tools;
        let mut parts = Vec::new();
        if let Err(error) = &outcome {
            parts.push(self.explain(error).await);
        }
        if self.sections.is_empty() {
            self.holds.clear();
        }
        for compiling in std::mem::take(&mut self.compiling) {
            if let Ok(Ok(Ok(note))) = timeout_at(self.began + COMPILE_TIMEOUT, compiling).await {
                self.args.notes.extend(note);
            }
        }
        // Notes go under the first line, because hosts cut the end of a long result.
        let mut notes = self.args.notes.iter().map(|note| format!("note: {note}"));
        if let Some(first) = self.sections.first_mut() {
            first.lines.extend(&mut notes);
        }
        parts.extend(self.sections.iter().map(Section::render));
        parts.extend(self.lines.drain(..).chain(notes));
        let notice_room = settings.notice_room(&parts.join("\n"));
        let mut claimed = self.claim(notice_room.is_some()).await;
        if let (Some(claimed), Some(bytes)) = (&mut claimed, notice_room) {
            parts.extend(compose(tasks, claimed, bytes).await);
        }
        ToolResult {
            text: parts.join("\n"),
            error: outcome.err(),
            reports: self.sections.into_iter().map(Section::into_report).collect(),
            claimed,
            in_flight: Arc::clone(in_flight),
            _holds: self.holds,
        }
    }

    /// Leases what the result shows, and the notices that ride on it if it `has_room` for them.
    async fn claim(&mut self, has_room: bool) -> Option<Claimed> {
        let mut claim = Claim::default();
        claim.shown = self.sections.iter().filter_map(Section::shown).collect();
        if !(self.tools.settings.notices_on_results && has_room) {
            claim.limit = 0;
        }
        self.claimed.take_if(|_| !has_room);
        if self.claimed.is_some() || claim.limit == 0 && claim.shown.is_empty() {
            return self.claimed.take();
        }
        // The call has had its effect, so its result stands. At worst something is told twice.
        let limit = if claim.shown.is_empty() { OPTIONAL_TIMEOUT } else { Duration::MAX };
        let claimed = self.tools.in_flight.claim(&self.tools.tasks, claim, limit).await;
        claimed.inspect_err(|error| tracing::warn!(%error, "could not claim notices")).ok()
    }

    async fn explain(&self, error: &Error) -> String {
        let line = format!("error: {}", one_line(&error.to_string(), 800));
        if error.kind() != ErrorKind::NotFound {
            return line;
        }
        match self.tools.tasks.list(ListQuery::live()).await {
            Ok(live) if live.tasks.is_empty() => {
                format!("{line}\nYou have no live tasks; list_tasks shows the finished ones.")
            }
            Ok(live) => {
                let tasks = status_lines(&live.tasks, self.tools.settings.output_bytes);
                format!("{line}\nYour live tasks:\n{tasks}")
            }
            Err(_) => line,
        }
    }

    /// The task that the call is about. From here on, no other result tells its news.
    async fn subject(&mut self) -> Result<TaskId> {
        let id = self.hold_subject().await?;
        self.tools.in_flight.after_earlier_calls().await;
        Ok(id)
    }

    /// As [`subject`](Self::subject), for a call that must act before it waits for other calls.
    async fn hold_subject(&mut self) -> Result<TaskId> {
        let id = self.named_task().await?;
        self.holds.push(self.tools.in_flight.hold_task(id.clone()));
        Ok(id)
    }

    async fn hold(&mut self, ids: &[TaskId]) {
        self.holds.extend(ids.iter().map(|id| self.tools.in_flight.hold_task(id.clone())));
        self.tools.in_flight.after_earlier_calls().await;
    }

    async fn approve(&self, request: ApprovalRequest) -> Result<()> {
        match self.tools.approval.approve(self.tools.tasks.owner(), &request).await {
            Decision::Allow => Ok(()),
            Decision::Deny(reason) => Err(Error::new(
                ErrorKind::Denied,
                format!("not approved: {reason}. Nothing was done; do not retry it unchanged"),
            )),
        }
    }

    fn pattern(&mut self, name: &str) -> Result<Option<Pattern>> {
        let Some(text) = self.args.text(name) else { return Ok(None) };
        let max = self.offer.limits.max_pattern_bytes;
        if text.len() > max {
            let fault = format!("{name} is over the limit of {max} bytes; use a shorter pattern");
            return Err(Error::new(ErrorKind::Limit, fault));
        }
        let line = text.strip_suffix('\n').filter(|line| !line.is_empty()).unwrap_or(text);
        let pattern = Pattern::new(line);
        if let Some(feature) = pattern.missing_feature() {
            return Err(Error::invalid(format!(
                "{name} uses {feature}, which patterns do not support. Nothing was done: write it \
                 without that or, if you mean the text itself, put \\ before each special character"
            )));
        }
        if line.contains('\n') || line.ends_with(r"\n") {
            self.args.notes.push(format!("{name} sees one line at a time, without its line end"));
        }
        if !pattern.is_plain() {
            let note = format!("{name} is not a valid regex, so it is taken literally");
            let pattern = pattern.clone();
            let compile = move || (!pattern.is_regex()).then_some(note);
            self.compiling.push(tokio::spawn(offload(compile)));
        }
        Ok(Some(pattern))
    }

    fn budget(&self) -> Budget {
        Budget { bytes: self.tools.settings.output_bytes, lines: self.tools.settings.output_lines }
    }

    /// `budget`, or less if the host would cut a result with this section and so much output.
    fn budget_beside(&self, section: &Section, budget: Budget) -> Budget {
        budget.at_most(self.tools.settings.output_room(std::slice::from_ref(section)))
    }

    /// The section for an observation that read `budget.window()` bytes, and all that follows them.
    async fn section(&self, mut seen: Observation, budget: Budget) -> Result<Section> {
        let first = std::mem::take(&mut seen.output);
        let mut section = Section::new(seen);
        let budget = self.budget_beside(&section, budget);
        let log = Log { tasks: &self.tools.tasks, task: &section.task };
        section.excerpt = log.unread(first, budget).await?;
        Ok(section)
    }
}
