//! The one function that decides every transition and creates every notice.

use std::{mem, net::SocketAddr, sync::Arc};

use serde_json::Value;
use tasks_core::{
    Activity, Event, EventType, Holder, Match, Matches, Outcome, Signal, Status, StepCounts,
    TaskId, Watch, Worktree,
};

use super::{
    ChangedFiles, Halt, Marks, Millis, Record, Unknown,
    notices::{Pending, Reason, post},
    record::Ending,
};

/// The most bytes kept of a detail, a question or a tick's message.
const MAX_TEXT: usize = 4 << 10;
/// The most bytes kept of a screen.
const MAX_SCREEN: usize = 64 << 10;

/// Something that happened to a task.
#[derive(Clone, Debug)]
pub(crate) enum Change {
    Started,
    /// The log has this length.
    Logged(u64),
    Marked(Marks),
    Matched(Match),
    /// Its repeating watch has matched.
    Watched(Matches),
    /// A watched port is taken, and it listens on these addresses.
    ListensInstead(Vec<SocketAddr>),
    PortTaken(u16, Option<Holder>),
    PortFreed(u16),
    /// The first task, which it waits for, has been restarted as the second.
    Follows(TaskId, TaskId),
    /// It works in this folder.
    Folder(String),
    /// It did this just before its deadline.
    LastActivity(Activity),
    FilesChanged(ChangedFiles),
    Worktree(Arc<Worktree>),
    /// These parts of its output came from stderr.
    Stderr(Vec<(u64, u64)>),
    /// Where its steps stand.
    Steps(StepCounts),
    Noted(String),
    Happened(Event),
    Ticked(String),
    Asked(String),
    /// Its next question asks for a secret.
    SecretNext,
    /// It got input, or went on without.
    Proceeded,
    Signalled(Signal),
    Screen(String),
    Checkpoint(Value),
    Halted(Halt),
    Ended(Outcome),
    Leftovers(u32),
    /// Nothing of it runs any more, but for these survivors.
    Settled(Vec<String>),
    /// Its runner is gone.
    Orphaned,
}

impl Record {
    /// Applies a change, and returns the event that it adds to the history.
    pub(crate) fn apply(&mut self, change: Change, now: Millis) -> Option<Event> {
        if !self.live {
            return None;
        }
        let open = self.ending.is_none();
        match change {
            Change::Started => {
                self.started_at.get_or_insert(now);
                self.after.clear();
                self.after_ready.clear();
            }
            Change::Logged(len) => self.output_len = self.output_len.max(len),
            Change::Marked(marks) => self.marks = marks,
            Change::Matched(found) => return self.matched(found, now),
            Change::Watched(matches) => return self.watched(matches, now),
            Change::ListensInstead(addresses) => {
                let text = format!("a watched port is taken; it listens on {}", listed(&addresses));
                self.listens_instead = true;
                post(self, Reason::listens_instead(text.clone(), addresses), now);
                return Some(Event::new(EventType::Progress, text));
            }
            Change::PortFreed(port) => self.free_port(port),
            Change::Follows(old, new) => self.follow(&old, &new),
            Change::PortTaken(port, holder) => {
                self.free_port(port);
                self.taken_ports.push(port);
                self.port_holders.extend(holder.map(|holder| (port, holder)));
            }
            Change::Folder(folder) => self.cwd = Some(clip(folder, MAX_TEXT)),
            Change::LastActivity(activity) if open => self.last_activity = Some(activity.into()),
            Change::FilesChanged(files) if open => self.changed = Some(files),
            Change::Worktree(worktree) => self.worktree = Some(worktree),
            Change::Stderr(parts) => Arc::make_mut(self.step.as_mut()?).stderr = Some(parts),
            Change::Steps(counts) => self.steps = Some(counts),
            Change::Noted(note) => self.note = Some(one_line(&note, MAX_TEXT)),
            Change::Happened(event) => return Some(event),
            Change::Ticked(message) if open => {
                let message = clip(message, MAX_TEXT);
                post(self, Reason::tick(message.clone()), now);
                return Some(Event::new(EventType::Tick, message));
            }
            Change::Asked(question) if open && self.halt.is_none() => {
                let question = clip(question, MAX_TEXT);
                self.withdraw_question();
                self.question = Some(question.clone());
                self.questions += 1;
                post(self, Reason::Asked(question.clone()), now);
                return Some(Event::new(EventType::Asked, question));
            }
            Change::SecretNext => self.secret_question = Some(self.questions + 1),
            Change::Proceeded => self.withdraw_question(),
            Change::Signalled(signal) => {
                match signal {
                    Signal::Stop if open => self.paused_at = self.paused_at.or(Some(now)),
                    Signal::Cont => self.unpause(now),
                    Signal::Winch => {}
                    _ => self.withdraw_question(),
                }
                return Some(Event::new(EventType::Signal, signal.as_str()));
            }
            Change::Screen(screen) => self.screen = Some(clip(screen, MAX_SCREEN)),
            Change::Checkpoint(state) => self.checkpoint = Some(state),
            Change::Halted(halt) if self.halt.is_none() && halt != Halt::Park => {
                self.leftovers_overran = halt == Halt::Deadline && !open && self.leftovers > 0;
                self.halt = Some(halt);
                self.withdraw_question();
                self.unpause(now);
                let reason = self.stop_reason().unwrap_or_else(|| "cancelled".to_owned());
                return Some(Event::new(EventType::Stopping, reason));
            }
            Change::Ended(outcome) if open => {
                self.halt.take_if(|halt| *halt == Halt::Deadline && outcome.before_stop);
                let status = match &self.halt {
                    Some(Halt::Cancel(_)) => Status::Cancelled,
                    None if outcome.success => Status::Completed,
                    _ => Status::Failed,
                };
                self.end(status, outcome, now);
            }
            Change::Leftovers(count) => self.leftovers = count,
            Change::Settled(survivors) if !open => self.settle(survivors, now),
            Change::Orphaned => self.orphaned(now),
            // The first stop and the first outcome win, and a finished task has no more to say.
            Change::Ticked(_)
            | Change::Asked(_)
            | Change::LastActivity(_)
            | Change::FilesChanged(_)
            | Change::Halted(_)
            | Change::Ended(_)
            | Change::Settled(_) => {}
        }
        None
    }

    fn matched(&mut self, found: Match, now: Millis) -> Option<Event> {
        self.ready = true;
        // A watch fires once, and not at all if a wait has reported the same match already.
        let armed = self.watches.iter().position(|watch| *watch == found.watch)?;
        let text = match self.watches.remove(armed) {
            Watch::Port(0) => format!("it listens on {}", found.line),
            Watch::Port(port) => {
                self.free_port(port);
                format!("port {port} is open")
            }
            _ => found.line.clone(),
        };
        let Match { watch, line, end, .. } = found;
        post(self, Reason::Matched { watch, line, end, unknown: Unknown::new() }, now);
        Some(Event::new(EventType::Matched, text))
    }

    fn free_port(&mut self, port: u16) {
        self.taken_ports.retain(|&taken| taken != port);
        self.port_holders.retain(|&(taken, _)| taken != port);
    }

    fn watched(&mut self, matches: Matches, now: Millis) -> Option<Event> {
        self.ready |= self.origin.watches.len() == 1;
        let (latest, _) = matches.lines.last()?.clone();
        // A wait or a watch for the same pattern may have reported these already.
        let is_same = |it: &Pending| {
            matches!(&it.reason, Reason::Matched { watch: Watch::Pattern(pattern), end, .. }
                if *pattern == matches.pattern && *end >= matches.end)
        };
        if matches.end > self.told_to(matches.pattern.as_str()) && !self.notices.iter().any(is_same)
        {
            post(self, Reason::watched(latest.clone(), matches), now);
        }
        Some(Event::new(EventType::Matched, latest))
    }

    fn orphaned(&mut self, now: Millis) {
        if let Some(steps) = &mut self.steps {
            steps.lost += mem::take(&mut steps.working) + mem::take(&mut steps.pending);
        }
        if self.ending.is_none() {
            if self.resumable && self.halt.is_none() {
                (self.runner, self.worker, self.parked_at) = (None, None, Some(now));
                return;
            }
            let cause = "the process that ran it died, so its outcome is unknown";
            self.end(Status::Lost, Outcome::failure(cause), now);
        }
        self.settle(Vec::new(), now);
    }

    pub(super) fn end(&mut self, status: Status, outcome: Outcome, now: Millis) {
        self.withdraw_question();
        self.unpause(now);
        let details: Vec<_> = self.stop_reason().into_iter().chain(outcome.detail).collect();
        self.ending = Some(Ending {
            at: now,
            status,
            exit_code: outcome.exit_code,
            signal: outcome.signal,
            detail: (!details.is_empty()).then(|| one_line(&details.join("; "), MAX_TEXT)),
            panicked: outcome.panicked,
            unknown: Unknown::new(),
        });
        self.leftovers = outcome.leftovers;
        post(self, Reason::Ended, now);
    }

    fn settle(&mut self, mut survivors: Vec<String>, now: Millis) {
        if self.leftovers_overran {
            self.tell_of_stopped_leftovers(now);
        }
        survivors.truncate(64);
        self.live = false;
        self.leftovers = 0;
        self.survivors = survivors;
        self.marks.hold = None;
        self.watches.clear();
        self.after.clear();
        self.after_ready.clear();
        (self.args, self.checkpoint) = (None, None);
    }

    /// The outcome stands, and is told again: whoever heard it takes its daemon for running.
    fn tell_of_stopped_leftovers(&mut self, now: Millis) {
        let (Some(reason), Some(ending)) = (self.stop_reason(), &mut self.ending) else { return };
        let stop = format!("{reason}, so what it left running was stopped");
        ending.detail =
            Some(Vec::from_iter(ending.detail.take().into_iter().chain([stop])).join("; "));
        self.notices.retain(|notice| !notice.is_outcome());
        post(self, Reason::Ended, now);
    }

    fn withdraw_question(&mut self) {
        self.question = None;
        self.notices.retain(|notice| !matches!(notice.reason, Reason::Asked(_)));
    }

    fn unpause(&mut self, now: Millis) {
        self.paused = self.paused_by(now);
        self.paused_at = None;
    }
}

/// The line of a match of [`Watch::ANY_PORT`].
pub(crate) fn listed(addresses: &[SocketAddr]) -> String {
    Vec::from_iter(addresses.iter().map(ToString::to_string)).join(", ")
}

/// The start of `text`, in at most `max` bytes and an ellipsis.
pub(crate) fn clip(mut text: String, max: usize) -> String {
    if text.len() > max {
        text.truncate(text.floor_char_boundary(max));
        text.push('…');
    }
    text
}

/// As [`clip`], with each control character made a space.
pub(crate) fn one_line(text: &str, max: usize) -> String {
    let text = text.trim();
    clip(text[..text.ceil_char_boundary(max + 1)].replace(char::is_control, " "), max)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tasks_core::{Kind, Label, Start, TaskId, TaskSpec};

    use super::*;

    fn after(changes: impl IntoIterator<Item = (Millis, Change)>) -> Record {
        let spec = TaskSpec::new(Kind::BASH, Value::Null).deadline(Duration::from_millis(100));
        let id = TaskId::new(&Kind::BASH, 1);
        let mut record = Record::new(id, "me".into(), &spec, Label::default());
        record.runner = Some("here".into());
        for (now, change) in [(0, Change::Started)].into_iter().chain(changes) {
            record.apply(change, now);
        }
        record
    }

    #[test]
    fn the_first_outcome_wins_and_posts_one_notice() {
        let record = after([
            (1, Change::Ended(Outcome::exited(3))),
            (2, Change::Halted(Halt::Cancel(None))),
            (3, Change::Ended(Outcome::success())),
            (4, Change::Orphaned),
        ]);
        let task = record.snapshot(5);
        assert_eq!((task.status, task.exit_code, task.live), (Status::Failed, Some(3), false));
        assert_eq!(record.notices.len(), 1);
    }

    #[test]
    fn a_stop_decides_the_status() {
        for (halt, status) in
            [(Halt::Deadline, Status::Failed), (Halt::Cancel(None), Status::Cancelled)]
        {
            let record = after([(1, Change::Halted(halt)), (2, Change::Ended(Outcome::exited(0)))]);
            assert_eq!(record.status(), status);
        }
    }

    #[test]
    fn work_that_ended_before_its_deadline_reached_it_is_judged_by_its_exit() {
        let mut outcome = Outcome::exited(0);
        outcome.before_stop = true;
        let task = after([(1, Change::Halted(Halt::Deadline)), (2, Change::Ended(outcome))]);
        assert_eq!((task.status(), task.snapshot(3).detail), (Status::Completed, None));
    }

    #[test]
    fn a_deadline_that_stops_only_leftovers_keeps_the_outcome_and_tells_it_anew() {
        let mut outcome = Outcome::exited(0);
        outcome.leftovers = 1;
        let stop = [Change::Halted(Halt::Deadline), Change::Leftovers(0), Change::Settled(vec![])];
        let record = after([Change::Ended(outcome)].into_iter().chain(stop).map(|it| (1, it)));
        let detail = "deadline of 100ms passed, so what it left running was stopped";
        assert_eq!(
            (record.status(), record.snapshot(2).detail),
            (Status::Completed, Some(detail.into()))
        );
        assert_eq!(record.notices.iter().map(|it| it.number).collect::<Vec<_>>(), [2]);
    }

    #[test]
    fn paused_time_does_not_count_toward_the_deadline() {
        let record =
            after([(10, Change::Signalled(Signal::Stop)), (510, Change::Signalled(Signal::Cont))]);
        assert_eq!(record.time_left(520), Some(Duration::from_millis(80)));
        assert_eq!(record.snapshot(520).paused, Duration::from_millis(500));
    }

    #[test]
    fn a_question_that_no_longer_stands_is_not_delivered() {
        let record = after([(1, Change::Asked("ok?".into())), (2, Change::Proceeded)]);
        assert_eq!((record.status(), record.notices.len()), (Status::Working, 0));
    }
}
