//! Finding out that a program waits for an answer, with no pattern to go by.
//!
//! The [`Detector`] decides when to look at the processes, and [`verdict`] says what their
//! [`activity`] and the prompt mean.

mod menu;
mod prompt;
mod verdict;

use std::{future::pending, pin::Pin, time::Duration};

use tasks_os::{
    blocking,
    inspect::{Activity, activity},
    tree::TreeHandle,
};
use tokio::time::{Instant, sleep_until};

pub(crate) use prompt::Prompt;
use verdict::Verdict;

use crate::console::Console;

/// How soon after output or input the first look comes.
const MIN_DELAY: Duration = Duration::from_millis(2);
/// For a program that keeps printing and does not ask, that delay doubles up to this.
const MAX_DELAY: Duration = Duration::from_millis(64);
/// How long a program must be quiet before weak evidence counts.
const QUIET_TIME: Duration = Duration::from_millis(300);
/// How long a program must not be waiting before its question is withdrawn.
const WITHDRAW_AFTER: Duration = Duration::from_millis(40);

/// What to tell the task's owner.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum QuestionChange {
    Asked(String),
    Withdrawn,
}

/// What a wait on a [`Detector`] ends with.
pub(crate) enum Step {
    /// It is time to [`look`](Detector::look).
    Due,
    /// A look is ready to be [`judge`](Detector::judge)d.
    Seen(Activity),
}

/// Follows one task's questions.
pub(crate) struct Detector {
    /// The last output or input. Looks grow rarer with the time since, so an idle task is cheap.
    last_event: Instant,
    delay: Duration,
    due: Option<Instant>,
    looking: Option<Pin<Box<dyn Future<Output = Option<Activity>> + Send>>>,
    /// Whether anything was printed since the last input. If not, the prompt is an old one.
    printed: bool,
    /// The question that stands, and since when the program has seemed not to wait for its answer.
    asked: Option<(Prompt, Option<Instant>)>,
    /// Whether a line has ended since that question was asked.
    scrolled: bool,
}

impl Detector {
    /// A task that takes no input is never looked at.
    pub(crate) fn new(takes_input: bool) -> Self {
        let now = Instant::now();
        let due = takes_input.then(|| now + MIN_DELAY);
        let (printed, scrolled) = (false, false);
        Self {
            last_event: now,
            delay: MIN_DELAY,
            due,
            looking: None,
            printed,
            asked: None,
            scrolled,
        }
    }

    pub(crate) fn output(&mut self, bytes: &[u8]) {
        self.printed = true;
        self.scrolled |= self.asked.is_some() && bytes.contains(&b'\n');
        let Some(due) = self.due else { return };
        self.last_event = Instant::now();
        let next = self.last_event + self.delay;
        // While a question stands, steady output must not put off the look that withdraws it.
        if self.asked.is_some() {
            self.due = Some(due.min(next));
        } else {
            (self.due, self.looking) = (Some(next), None);
        }
    }

    /// Input answers the question that stands.
    pub(crate) fn input(&mut self) {
        *self = Self::new(self.due.is_some());
    }

    /// Something else may have moved the program: a signal, or queued input that it took.
    pub(crate) fn look_soon(&mut self) {
        *self = Self {
            printed: self.printed,
            asked: self.asked.take(),
            scrolled: self.scrolled,
            ..Self::new(self.due.is_some())
        };
    }

    /// Cancel-safe.
    pub(crate) async fn next(&mut self) -> Step {
        if let Some(looking) = &mut self.looking {
            let activity = looking.await.unwrap_or(Activity::Busy);
            self.looking = None;
            return Step::Seen(activity);
        }
        match self.due {
            Some(due) => sleep_until(due).await,
            None => pending().await,
        }
        Step::Due
    }

    pub(crate) fn look(&mut self, tree: &TreeHandle, console: &Console) {
        let Some(source) = console.source() else {
            // The input has ended, or some is still queued and writing it will prompt a look.
            self.due = Some(Instant::now() + self.last_event.elapsed().max(QUIET_TIME));
            return;
        };
        let (tree, check_ports) = (tree.clone(), !console.prompt().ends_like_a_prompt());
        self.looking = Some(Box::pin(blocking::run(move || activity(&tree, &source, check_ports))));
    }

    /// Takes a look's result, once all output from before it has been recorded.
    pub(crate) fn judge(&mut self, activity: Activity, prompt: Prompt) -> Option<QuestionChange> {
        let (now, quiet) = (Instant::now(), self.last_event.elapsed());
        self.due = Some(now + (quiet / 2).max(self.delay));
        let waits = match verdict::judge(activity, &prompt, self.printed) {
            Verdict::Waits => true,
            Verdict::MayWait => quiet >= QUIET_TIME || self.asked.is_some(),
            Verdict::Works => false,
        };
        if !waits || self.asked.is_some() {
            self.delay = (self.delay * 2).min(MAX_DELAY);
        }
        match &mut self.asked {
            Some((asked, not_waiting_since))
                if waits && asked.is_redrawn_as(&prompt, self.scrolled) =>
            {
                *not_waiting_since = None;
                None
            }
            _ if waits => {
                let question = prompt.question();
                (self.asked, self.scrolled) = (Some((prompt, None)), false);
                Some(QuestionChange::Asked(question))
            }
            // One look is not enough: a program that waits may wake for a timer.
            Some((_, not_waiting_since))
                if not_waiting_since.is_none_or(|since| now < since + WITHDRAW_AFTER) =>
            {
                self.due = Some(*not_waiting_since.get_or_insert(now) + WITHDRAW_AFTER);
                None
            }
            asked => asked.take().map(|_| QuestionChange::Withdrawn),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const READS: Activity = Activity::Reads { listens: false };

    fn prompt(text: &str) -> Prompt {
        Prompt { text: text.into(), unfinished: true, ..Prompt::default() }
    }

    #[tokio::test(start_paused = true)]
    async fn a_question_is_told_once_until_it_is_answered_or_replaced() {
        let mut detector = Detector::new(true);
        let asks = |text: &str| Some(QuestionChange::Asked(text.into()));
        assert_eq!(detector.judge(READS, prompt("Go in 9?")), asks("Go in 9?"));
        assert_eq!(detector.judge(Activity::Busy, prompt("Go in 9?")), None);
        assert_eq!(detector.judge(READS, prompt("Go in 8?")), None);
        detector.output(b"\n");
        assert_eq!(detector.judge(READS, prompt("Go in 7?")), asks("Go in 7?"));
        assert_eq!(detector.judge(READS, prompt("Name:")), asks("Name:"));
        detector.input();
        assert_eq!(detector.judge(READS, prompt("Name:")), asks("Name:"));
        assert_eq!(detector.judge(Activity::Busy, prompt("")), None);
        advance(WITHDRAW_AFTER).await;
        assert_eq!(detector.judge(Activity::Busy, prompt("")), Some(QuestionChange::Withdrawn));
    }

    #[tokio::test(start_paused = true)]
    async fn an_old_prompt_is_not_asked_again_at_once() {
        let (mut detector, polls) = (Detector::new(true), Activity::Polls { listens: false });
        detector.output(b"$");
        assert!(detector.judge(polls, prompt("$")).is_some());
        detector.input();
        assert_eq!(detector.judge(polls, prompt("$")), None);
        advance(QUIET_TIME).await;
        assert!(detector.judge(polls, prompt("$")).is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_day_costs_a_few_dozen_looks() {
        let (mut detector, began, mut looks) = (Detector::new(true), Instant::now(), 0);
        while began.elapsed() < Duration::from_secs(24 * 60 * 60) {
            detector.next().await;
            detector.judge(Activity::Idle, Prompt::default());
            looks += 1;
        }
        assert!(looks < 50, "{looks}");
    }
}
