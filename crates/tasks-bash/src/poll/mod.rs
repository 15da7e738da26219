//! A command that runs again and again, until its output matches or it succeeds.

mod run_output;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tasks_core::{Action, BoxError, Error, Label, Outcome, Pattern, Result, Signal, TaskContext};
use tasks_os::tree::TreeHandle;
use tokio::time::sleep;

pub(crate) use self::run_output::RunOutput;
use crate::{Bash, BashProducer, running};

const DEFAULT_PAUSE: Duration = Duration::from_secs(5);
const DEFAULT_DEADLINE: Duration = Duration::from_secs(60 * 60);
const MAX_PATTERN_BYTES: usize = 4 << 10;
/// How much of a pattern or a line a detail quotes.
const QUOTED: usize = 200;

pub(crate) struct Poll {
    /// `None` means that the command must succeed.
    pattern: Option<Pattern>,
    pause: Duration,
}

impl Poll {
    /// The poll that these arguments ask for, if they ask for one.
    pub(crate) fn of(bash: &Bash) -> Result<Option<Self>> {
        let pause = bash.every_ms.filter(|&ms| ms > 0).map(Duration::from_millis);
        let Some(goal) = bash.until.as_deref().map(|goal| goal.trim_end_matches('\n')) else {
            let fault =
                "every_ms with a command needs until: the output to wait for, or \"exit 0\"";
            return pause.map_or(Ok(None), |_| Err(Error::invalid(fault)));
        };
        let is_success =
            ["exit 0", "exit code 0"].iter().any(|it| it.eq_ignore_ascii_case(goal.trim()));
        let pattern = Pattern::new(goal);
        Err(Error::invalid(if goal.trim().is_empty() {
            "until is empty; give the output to wait for, or \"exit 0\"".to_owned()
        } else if goal.len() > MAX_PATTERN_BYTES {
            format!("until is over the limit of {MAX_PATTERN_BYTES} bytes; use a shorter pattern")
        } else if goal.contains('\n') {
            "until sees one line at a time; join alternatives with |".to_owned()
        } else if let Some(feature) = pattern.missing_feature() {
            format!("until uses {feature}, which patterns do not support; write it without that")
        } else {
            let (pattern, pause) =
                ((!is_success).then_some(pattern), pause.unwrap_or(DEFAULT_PAUSE));
            return Ok(Some(Self { pattern, pause }));
        }))
    }

    pub(crate) fn describe(&self, label: &mut Label) {
        label.detail = Some(self.goal());
        label.deadline = Some(DEFAULT_DEADLINE);
    }

    pub(crate) async fn run(
        &self,
        producer: &BashProducer,
        bash: &Bash,
        cx: &TaskContext,
    ) -> Result<Outcome, BoxError> {
        let current = Arc::new(Mutex::new(None::<TreeHandle>));
        let mut output = RunOutput::new(self.pattern.clone(), bash.pty);
        let mut number = 0;
        loop {
            number += 1;
            let (tree, console, explainer) = producer.launch(bash, cx).await?;
            *current.lock().unwrap_or_else(PoisonError::into_inner) = Some(tree.handle());
            if number == 1 {
                let current = Arc::clone(&current);
                let tree = move || current.lock().unwrap_or_else(PoisonError::into_inner).clone();
                cx.has_processes(move || tree().iter().flat_map(running::pids).collect()).await;
            }
            let mut outcome =
                running::run(tree, console, &explainer, Some(&mut output), None, cx).await;
            let (is_silent, matched) = (output.is_silent_after_output(), output.end_run(cx).await);
            if self.is_last(&mut outcome, matched, number) {
                if let (true, Some(detail)) = (is_silent, &mut outcome.detail) {
                    detail
                        .push_str("; that run printed nothing, so the output is from earlier ones");
                }
                return Ok(outcome);
            }
            let ended = match (outcome.exit_code, &outcome.signal) {
                (Some(code), _) => format!("exit code {code}"),
                (None, signal) => format!("signal {}", signal.as_deref().unwrap_or("unknown")),
            };
            let progress = format!("{}; run {number} did not, and had {ended}", self.goal());
            cx.note(&progress).await;
            tokio::select! {
                biased;
                _ = cx.stopped() => return Ok(Outcome::stopped().detail(progress)),
                () = self.between_runs(cx) => {}
            }
        }
    }

    /// Whether a run ends the task. If so, its outcome becomes the task's.
    fn is_last(&self, outcome: &mut Outcome, matched: Option<String>, number: u64) -> bool {
        let is_broken = matches!(outcome.exit_code, Some(126 | 127));
        let verdict = match matched {
            Some(line) if !outcome.before_stop => {
                Err(format!("run {number} printed {}, but had not ended", quoted(&line)))
            }
            _ if !outcome.before_stop => {
                Err(format!("{}; run {number} was cut short", self.goal()))
            }
            _ if is_broken => {
                Err("the command cannot be run, so it was not tried again".to_owned())
            }
            _ if !outcome.survivors.is_empty() => {
                Err(format!("run {number} left processes behind"))
            }
            Some(line) => Ok(format!("run {number} printed {}", quoted(&line))),
            None if self.pattern.is_none() && outcome.success => {
                Ok(format!("run {number} succeeded"))
            }
            None => return false,
        };
        outcome.success = verdict.is_ok();
        let details =
            [verdict.unwrap_or_else(|cause| cause)].into_iter().chain(outcome.detail.take());
        outcome.detail = Some(Vec::from_iter(details).join("; "));
        true
    }

    /// Lets the pause pass, and any longer time for which the task is paused.
    async fn between_runs(&self, cx: &TaskContext) {
        let (mut pause, mut is_paused) = (Box::pin(sleep(self.pause)), false);
        loop {
            let request = tokio::select! {
                () = &mut pause, if !is_paused => return,
                request = cx.request() => request,
            };
            match request.action() {
                &Action::Signal(signal @ (Signal::Stop | Signal::Cont)) => {
                    is_paused = signal == Signal::Stop;
                    request.accept().await;
                }
                _ => request.refuse(Error::unsupported(
                    "its command is between two runs, so nothing runs now; cancel it to stop it",
                )),
            }
        }
    }

    fn goal(&self) -> String {
        match &self.pattern {
            Some(pattern) => format!("polling for it to print {}", quoted(pattern.as_str())),
            None => "polling for it to succeed".to_owned(),
        }
    }
}

/// The command chooses its lines, and must not add details of its own to a status line.
fn quoted(text: &str) -> String {
    let (start, rest) = text.trim().split_at(text.trim().floor_char_boundary(QUOTED));
    format!("\"{}{}\"", start.replace("; ", ", "), if rest.is_empty() { "" } else { "…" })
}
