//! Waiting for one task, and reporting on it.
//!
//! The waiter searches the log itself, so a wait works the same from any process.

use std::{future::pending, time::Duration};

use tasks_core::{Error, Match, Observation, Observe, Owner, Result, TaskId, Watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::{
    Command, Engine, Millis, Record, Reply, now,
    run::probe_delay,
    search::{QUIET, Search, feed_all},
    state::with_lifecycle,
};

/// How much of a log a search reads at once.
const SEARCH_READ: usize = 256 << 10;

/// One wait's progress.
struct Wait {
    record: Record,
    now: Millis,
    searches: Vec<Search>,
    /// The log's length at the last look, and since when it has been so.
    len: u64,
    grew: Instant,
    ports: Vec<u16>,
    taken: Vec<u16>,
    began: Instant,
    next_probe: Instant,
    matched: Option<Match>,
}

impl Engine {
    pub(crate) async fn observe_task(
        &self,
        by: &Owner,
        id: &TaskId,
        query: Observe,
    ) -> Result<Observation> {
        self.check_watches(&query.watches)?;
        let deadline = self.deadline(query.wait);
        let mut changes = self.subscribe(by, query.wait).await;
        let (record, at) = self.load(by, id).await?;
        let mut wait = Wait::new(record, at, &query);
        let follows_output = !wait.searches.is_empty() || query.until_output.is_some();
        let mut promised = None;
        let timed_out = loop {
            // A runner stores the marks of an echo before it logs the echo. So the length is read
            // first, and then the marks are at least as new.
            let len = if follows_output { self.output_len(&wait).await? } else { 0 };
            if changes.take() || (follows_output && self.is_remote(&wait.record)) {
                (wait.record, wait.now) = match changes.finished(id) {
                    Some(last) if last.revision > wait.record.revision => (last, now()),
                    _ => self.load(by, id).await?,
                };
            }
            wait.grow(len);
            self.search(&mut wait, Instant::now() >= deadline).await?;
            // A runner that does not answer must not make the wait overrun.
            let patience = deadline.max(Instant::now() + Duration::from_secs(2));
            let _ = timeout_at(patience, self.probe(&mut wait)).await;
            if wait.is_over(&query) {
                break false;
            } else if Instant::now() >= deadline {
                break true;
            }
            let alarm = wait.alarm().map_or(deadline, |alarm| alarm.min(deadline));
            let output = async {
                // A log that someone deleted is shorter than its runner says, at every asking.
                if promised == Some(wait.len) {
                    sleep(Duration::from_millis(50)).await;
                }
                self.output_beyond(&wait.record, wait.len).await;
            };
            tokio::select! {
                () = changes.changed() => {}
                () = output, if follows_output => promised = Some(wait.len),
                () = sleep_until(alarm) => {}
            }
        };
        self.report(wait, &query, timed_out).await
    }

    async fn output_len(&self, wait: &Wait) -> Result<u64> {
        Ok(self.current(&wait.record, wait.now).await?.output_len)
    }

    async fn output_beyond(&self, record: &Record, len: u64) {
        match (self.running(&record.id), self.peers()) {
            (Some(running), _) => running.output_beyond(len).await,
            (None, Some(peers)) if self.is_remote(record) => peers.output_beyond(record, len).await,
            _ => pending().await,
        }
    }

    /// Searches the log up to its known length.
    async fn search(&self, wait: &mut Wait, last_look: bool) -> Result<()> {
        let marks = wait.record.marks.clone();
        let end = wait.len.min(marks.hold.unwrap_or(u64::MAX));
        while let Some(cursor) = wait.searches.iter().map(Search::cursor).min() {
            let cursor = cursor.max(marks.from);
            let chunk = self.read_from(&wait.record, end.max(cursor), cursor, SEARCH_READ).await?;
            let (caught_up, marks) = (chunk.end() >= end, marks.clone());
            let size = chunk.bytes.len();
            let feed = move |search: &mut Search| search.feed(chunk.start, &chunk.bytes, &marks);
            feed_all(&mut wait.searches, size, feed).await?;
            let still = last_look || wait.record.ending.is_some() || wait.grew.elapsed() >= QUIET;
            wait.matched = wait.searches.iter_mut().find_map(|it| it.result(caught_up && still));
            if wait.matched.is_some() || caught_up {
                break;
            }
        }
        Ok(())
    }

    async fn probe(&self, wait: &mut Wait) {
        if wait.ports.is_empty() || Instant::now() < wait.next_probe {
            return;
        }
        wait.taken.clear();
        for &port in &wait.ports {
            // A task that is pending, over or out of reach has opened no port that we can see.
            match self.command(&wait.record, Command::Probe(port)).await {
                Ok(Reply::PortOpen) => {
                    wait.matched = Some(Match::new(Watch::Port(port), String::new(), wait.len));
                }
                Ok(Reply::PortTaken) => wait.taken.push(port),
                _ => {}
            }
        }
        let delay = probe_delay(wait.began.elapsed()).min(Duration::from_millis(250));
        wait.next_probe = Instant::now() + delay;
    }

    async fn report(&self, wait: Wait, query: &Observe, timed_out: bool) -> Result<Observation> {
        let Wait { record, now, matched, taken, .. } = wait;
        let mut seen = Observation::new(self.current(&record, now).await?);
        let is_open = |port| matched.as_ref().is_some_and(|it| it.watch == Watch::Port(port));
        let ports = &mut seen.snapshot.taken_ports;
        ports.retain(|&port| !taken.contains(&port) && !is_open(port));
        ports.extend(taken);
        if query.screen {
            seen.screen = Some(self.screen(&record).await?);
        }
        if let Some(span) = query.read {
            seen.output = self.read_span(&record, seen.snapshot.output_len, span).await?;
            seen.snapshot.output_len = seen.snapshot.output_len.max(seen.output.end());
        }
        if query.events > 0 {
            let count = query.events.min(self.limits().max_events);
            let stored = match record.event_count {
                0 => Vec::new(),
                _ => self.parts().store.events(&record.id, count).await?,
            };
            seen.events = with_lifecycle(&record, stored, count);
        }
        let untold = record.notices.iter().filter(|notice| notice.is_free(now));
        seen.notices = untold.map(|notice| notice.notice(seen.snapshot.clone())).collect();
        (seen.matched, seen.timed_out) = (matched, timed_out);
        Ok(seen)
    }

    async fn screen(&self, record: &Record) -> Result<String> {
        let refusal = match self.command(record, Command::Screen).await {
            Ok(Reply::Screen(screen)) => return Ok(screen),
            Err(error) if record.ending.is_none() => error,
            _ => Error::unsupported("this task left no screen; read its output instead"),
        };
        self.load(&record.owner, &record.id).await?.0.screen.ok_or(refusal)
    }
}

impl Wait {
    fn new(record: Record, now: Millis, query: &Observe) -> Self {
        let (mut searches, mut ports) = (Vec::new(), Vec::new());
        for watch in &query.watches {
            match watch {
                Watch::Pattern(pattern) => {
                    // Compiled now, while there is time, and not when the awaited line comes.
                    pattern.is_regex();
                    searches.push(Search::new(pattern.clone(), record.told_to(pattern.as_str())));
                }
                Watch::Port(port) => ports.push(*port),
                _ => {}
            }
        }
        let began = Instant::now();
        let (taken, matched) = (Vec::new(), None);
        Self {
            record,
            now,
            searches,
            len: 0,
            grew: began,
            ports,
            taken,
            began,
            next_probe: began,
            matched,
        }
    }

    fn grow(&mut self, len: u64) {
        let len = len.max(self.record.output_len);
        if len > self.len {
            (self.len, self.grew) = (len, Instant::now());
        }
    }

    fn is_over(&self, query: &Observe) -> bool {
        let Self { record, now, .. } = self;
        let mut untold = record.notices.iter().filter(|it| it.is_free(*now) && !it.is_outcome());
        // A notice tells a question in passing. Until the prompt is read, it still ends a plain wait.
        let is_unread = record.question.is_some() && record.read_position < record.output_len;
        self.matched.is_some()
            || (query.until_question && query.watches.is_empty() && is_unread)
            || if query.until_settled { !record.live } else { record.ending.is_some() }
            || query.until_output.is_some_and(|len| self.len > len)
            || untold
                .any(|it| if it.is_question() { query.until_question } else { query.until_news })
    }

    /// When to look again even if nothing has changed.
    fn alarm(&mut self) -> Option<Instant> {
        let quiet = self.searches.iter_mut().any(Search::awaits_quiet).then(|| self.grew + QUIET);
        let probe = (!self.ports.is_empty()).then_some(self.next_probe);
        quiet.into_iter().chain(probe).min()
    }
}
