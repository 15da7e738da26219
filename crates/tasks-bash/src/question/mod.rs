//! Finding out that a program waits for an answer, with no pattern to go by.
//!
//! The [`Detector`] decides when to look, [`probe`] looks at the processes, and [`verdict`] says
//! what that and the prompt mean.

mod blocked;
mod probe;
mod verdict;

use std::{future::pending, time::Duration};

use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::{Instant, sleep_until},
};

use verdict::Verdict;
pub(crate) use verdict::{Prompt, Sight};

use crate::{console::Console, tree::Scope};

/// How soon after output or input the first look comes.
const SOON: Duration = Duration::from_millis(2);
/// For a program that keeps talking and does not ask, that doubles up to this.
const CHATTY: Duration = Duration::from_millis(64);
/// How long a program must be quiet before weak evidence counts.
const PATIENCE: Duration = Duration::from_millis(300);
/// How long a program must not be waiting before its question is withdrawn.
const MOVED_ON: Duration = Duration::from_millis(40);

/// What to tell the task's owner.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum News {
    Asks(String),
    MovedOn,
}

/// What a wait on a [`Detector`] ends with.
pub(crate) enum Step {
    /// It is time to [`look`](Detector::look).
    Due,
    /// A look is ready to be [`judge`](Detector::judge)d.
    Seen(Sight),
}

/// Follows one task's questions.
pub(crate) struct Detector {
    /// The last output or input. Looks thin out with the time since, so an idle task costs nothing.
    stirred: Instant,
    delay: Duration,
    due: Option<Instant>,
    looking: Option<JoinHandle<Sight>>,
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
        let due = takes_input.then(|| now + SOON);
        let (printed, scrolled) = (false, false);
        Self { stirred: now, delay: SOON, due, looking: None, printed, asked: None, scrolled }
    }

    pub(crate) fn output(&mut self, bytes: &[u8]) {
        self.printed = true;
        self.scrolled |= self.asked.is_some() && bytes.contains(&b'\n');
        let Some(due) = self.due else { return };
        self.stirred = Instant::now();
        let next = self.stirred + self.delay;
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
    pub(crate) fn stir(&mut self) {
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
            let sight = looking.await.unwrap_or(Sight::Busy);
            self.looking = None;
            return Step::Seen(sight);
        }
        match self.due {
            Some(due) => sleep_until(due).await,
            None => pending().await,
        }
        Step::Due
    }

    pub(crate) fn look(&mut self, scope: Scope, console: &Console) {
        let Some(source) = console.source() else {
            // The input has ended, or some is still queued and will stir the detector.
            self.due = Some(Instant::now() + self.stirred.elapsed().max(PATIENCE));
            return;
        };
        let ports_matter = !console.prompt().is_inviting();
        self.looking =
            Some(spawn_blocking(move || probe::look(scope, source.as_fd(), ports_matter)));
    }

    /// Takes a look's result, once all output from before it has been shown.
    pub(crate) fn judge(&mut self, sight: Sight, prompt: Prompt) -> Option<News> {
        let (now, quiet) = (Instant::now(), self.stirred.elapsed());
        self.due = Some(now + (quiet / 2).max(self.delay));
        let waits = match verdict::judge(sight, &prompt, self.printed) {
            Verdict::Waits => true,
            Verdict::MayWait => quiet >= PATIENCE || self.asked.is_some(),
            Verdict::Works => false,
        };
        if !waits || self.asked.is_some() {
            self.delay = (self.delay * 2).min(CHATTY);
        }
        match &mut self.asked {
            Some((asked, doubted)) if waits && asked.is_redrawn_as(&prompt, self.scrolled) => {
                *doubted = None;
                None
            }
            _ if waits => {
                let question = prompt.question();
                (self.asked, self.scrolled) = (Some((prompt, None)), false);
                Some(News::Asks(question))
            }
            // One look is not enough: a program that waits may wake for a timer.
            Some((_, doubted)) if doubted.is_none_or(|since| now < since + MOVED_ON) => {
                self.due = Some(*doubted.get_or_insert(now) + MOVED_ON);
                None
            }
            asked => asked.take().map(|_| News::MovedOn),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const READS: Sight = Sight::Reads { listens: false };

    fn prompt(text: &str) -> Prompt {
        Prompt { text: text.into(), unfinished: true, ..Prompt::default() }
    }

    #[tokio::test(start_paused = true)]
    async fn a_question_is_told_once_until_it_is_answered_or_replaced() {
        let mut detector = Detector::new(true);
        let asks = |text: &str| Some(News::Asks(text.into()));
        assert_eq!(detector.judge(READS, prompt("Go in 9?")), asks("Go in 9?"));
        assert_eq!(detector.judge(Sight::Busy, prompt("Go in 9?")), None);
        assert_eq!(detector.judge(READS, prompt("Go in 8?")), None);
        detector.output(b"\n");
        assert_eq!(detector.judge(READS, prompt("Go in 7?")), asks("Go in 7?"));
        assert_eq!(detector.judge(READS, prompt("Name:")), asks("Name:"));
        detector.input();
        assert_eq!(detector.judge(READS, prompt("Name:")), asks("Name:"));
        assert_eq!(detector.judge(Sight::Busy, prompt("")), None);
        advance(MOVED_ON).await;
        assert_eq!(detector.judge(Sight::Busy, prompt("")), Some(News::MovedOn));
    }

    #[tokio::test(start_paused = true)]
    async fn an_old_prompt_is_not_asked_again_at_once() {
        let (mut detector, polls) = (Detector::new(true), Sight::Polls { listens: false });
        detector.output(b"$");
        assert!(detector.judge(polls, prompt("$")).is_some());
        detector.input();
        assert_eq!(detector.judge(polls, prompt("$")), None);
        advance(PATIENCE).await;
        assert!(detector.judge(polls, prompt("$")).is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_day_costs_a_few_dozen_looks() {
        let (mut detector, began, mut looks) = (Detector::new(true), Instant::now(), 0);
        while began.elapsed() < Duration::from_secs(24 * 60 * 60) {
            detector.next().await;
            detector.judge(Sight::Idle, Prompt::default());
            looks += 1;
        }
        assert!(looks < 50, "{looks}");
    }
}
