//! Waiting for one task, and reporting on it.
//!
//! The waiter searches the log itself, so a wait works the same from any process.

use std::{future::pending, net::SocketAddr, sync::Arc, time::Duration};

use tasks_core::{Error, Event, Match, Observation, Observe, Owner, Result, Span, TaskId, Watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::{
    Command, Engine, Millis, Record, Reply,
    run::{LocalTask, probe_delay},
    search::{QUIET, Search, Wanted, search_all},
    signals::Topic,
    state::{listed, with_lifecycle},
};

/// How much of a log a search reads at once.
const SEARCH_READ: usize = 256 << 10;
/// How long a search may go on past the end of its wait. A wait of zero still gets this long.
const SEARCH_MARGIN: Duration = Duration::from_millis(500);
/// The same, for a look at a port, which may need an answer from another process.
const PROBE_MARGIN: Duration = Duration::from_secs(2);

/// One wait's progress.
struct Wait {
    record: Record,
    now: Millis,
    searches: Vec<Search>,
    /// The cursor up to which every pattern has been searched.
    searched: u64,
    /// The log's length at the last look, and since when it has been so.
    len: u64,
    grew: Instant,
    ports: Vec<u16>,
    taken: Vec<u16>,
    listens_instead: Vec<SocketAddr>,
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
        if query.watches.iter().any(|watch| matches!(watch, Watch::Every(_))) {
            return Err(Error::invalid("a wait ends at one match; give it a plain pattern"));
        }
        let deadline = self.deadline(query.wait);
        let mut changes = self.subscribe(by, Topic::Task(id.clone()), query.wait).await;
        let local = self.local(by, id);
        let (record, at) = self.load_latest(by, id).await?;
        let mut wait = Wait::new(record, at, &query);
        let follows_output = !wait.searches.is_empty() || query.until_output.is_some();
        let (mut is_first, mut is_cut_short) = (true, false);
        // The length past which the runner last said that there is output.
        let mut promised = None;
        let timed_out = loop {
            // A runner stores the marks of an echo before it logs the echo. So the length is read
            // first, and then the marks are at least as new.
            let len = if follows_output { self.output_len(&wait).await? } else { 0 };
            let is_last = Instant::now() >= deadline;
            // Another process's signal may be late or lost.
            let may_be_stale =
                self.is_remote(&wait.record) && (follows_output || is_last && !is_first);
            if changes.take() || may_be_stale {
                (wait.record, wait.now) = self.reload(by, id, local.as_deref()).await?;
            }
            is_first = false;
            wait.grow(len);
            let search_ends = deadline.max(Instant::now()) + SEARCH_MARGIN;
            match timeout_at(search_ends, self.search(&mut wait, &query, is_last)).await {
                Ok(searched) => searched?,
                Err(_) => is_cut_short = true,
            }
            let _ = timeout_at(deadline.max(Instant::now() + PROBE_MARGIN), self.probe(&mut wait))
                .await;
            if wait.is_over(&query) {
                break false;
            } else if is_last || is_cut_short {
                break true;
            }
            let alarm = wait.alarm().map_or(deadline, |alarm| alarm.min(deadline));
            let output = async {
                // If a log was deleted, its runner says at once, and again and again, that it has
                // more. This pause keeps that from being a busy loop.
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
        let searched_to = Some(wait.searched).filter(|&cursor| is_cut_short && cursor < wait.len);
        let mut seen = self.report(wait, &query).await?;
        (seen.timed_out, seen.searched_to) = (timed_out, searched_to);
        Ok(seen)
    }

    /// Reads a record again after a change. That takes no read if it ran here and has finished.
    async fn reload(
        &self,
        by: &Owner,
        id: &TaskId,
        local: Option<&LocalTask>,
    ) -> Result<(Record, Millis)> {
        if let Some(task) = local {
            task.until_stored().await;
            if let Some(record) = task.final_record() {
                return Ok((record, task.now()));
            }
        }
        self.load_latest(by, id).await
    }

    async fn output_len(&self, wait: &Wait) -> Result<u64> {
        Ok(self.current(&wait.record, wait.now).await?.output_len)
    }

    async fn output_beyond(&self, record: &Record, len: u64) {
        match (self.running(&record.id), self.peers()) {
            (Some(running), _) => running.output_beyond(len, false).await,
            (None, Some(peers)) if self.is_remote(record) => peers.output_beyond(record, len).await,
            _ => pending().await,
        }
    }

    /// Searches the log up to its known length, for the latest match.
    async fn search(&self, wait: &mut Wait, query: &Observe, last_look: bool) -> Result<()> {
        let marks = wait.record.marks.clone();
        let end = wait.len.min(marks.hold.unwrap_or(u64::MAX));
        while let Some(cursor) = wait.searches.iter().map(Search::cursor).min() {
            let chunk = self.read_from(&wait.record, end.max(cursor), cursor, SEARCH_READ).await?;
            let (caught_up, searched) = (chunk.end() >= end, chunk.end());
            let output = (chunk.start, Arc::from([chunk.bytes]));
            search_all(&mut wait.searches, output, marks.clone()).await?;
            wait.searched = searched;
            let still = last_look || wait.has_ended(query) || wait.grew.elapsed() >= QUIET;
            wait.matched = wait.searches.iter().find_map(|it| it.result(caught_up && still));
            if caught_up {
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
        for &port in wait.ports.iter().filter(|&&port| Watch::Port(port) != Watch::ANY_PORT) {
            // A task that is pending, over or out of reach has opened no port that we can see.
            match self.command(&wait.record, Command::Probe(port)).await {
                Ok(Reply::PortOpen) => {
                    wait.matched = Some(Match::new(Watch::Port(port), String::new(), wait.len));
                }
                Ok(Reply::PortTaken) => wait.taken.push(port),
                _ => {}
            }
        }
        let wants_any = wait.ports.iter().any(|&port| Watch::Port(port) == Watch::ANY_PORT);
        if wait.matched.is_none() && (wants_any || !wait.taken.is_empty()) {
            let addresses = self.listening(&wait.record).await;
            // The runner is about to send a notice of this. Ending the wait first would tell it twice.
            let is_watched = |&port: &u16| wait.record.watches.contains(&Watch::Port(port));
            let is_notice_due = wait.taken.iter().any(is_watched) && !wait.record.listens_instead;
            if wants_any && !addresses.is_empty() {
                wait.matched = Some(Match::new(Watch::ANY_PORT, listed(&addresses), wait.len));
            } else if !is_notice_due && addresses.iter().all(|it| !wait.taken.contains(&it.port()))
            {
                wait.listens_instead = addresses;
            }
        }
        let delay = probe_delay(wait.began.elapsed()).min(Duration::from_millis(250));
        wait.next_probe = Instant::now() + delay;
    }

    async fn report(&self, wait: Wait, query: &Observe) -> Result<Observation> {
        let Wait { record, now, matched, taken, listens_instead, .. } = wait;
        // What is reported should be in the log by then, for those who read that by other means.
        if let Some(task) = self.local(&record.owner, &record.id) {
            task.log.until_written().await;
        }
        let mut seen = Observation::new(self.current(&record, now).await?);
        let is_open = |port| matched.as_ref().is_some_and(|it| it.watch == Watch::Port(port));
        let ports = &mut seen.snapshot.taken_ports;
        ports.retain(|&port| !taken.contains(&port) && !is_open(port));
        let holders = &mut seen.snapshot.port_holders;
        holders.retain(|(port, _)| ports.contains(port));
        for &port in &taken {
            holders.extend(self.port_holder(&record, port).await);
        }
        ports.extend(taken);
        if query.inspect {
            seen.inspection = self.inspect(&record).await;
        }
        if query.screen {
            seen.screen = Some(self.screen(&record).await?);
        }
        if let Some(mut span) = query.read {
            if let (Span::From { cursor, .. }, Some(seek)) = (&mut span, query.seek.clone()) {
                *cursor = self.parts().logs.seek(record.log(), *cursor, seek).await?;
            }
            seen.output = self.read_span(&record, seen.snapshot.output_len, span).await?;
            seen.snapshot.output_len = seen.snapshot.output_len.max(seen.output.end());
        }
        if query.events > 0 {
            seen.events = self.events(&record, query.events.min(self.limits().max_events)).await?;
        }
        let untold = record.notices.iter().filter(|notice| notice.is_free(now));
        seen.notices = untold.map(|notice| notice.notice(&record, seen.snapshot.clone())).collect();
        let in_line = matched.as_ref().filter(|found| matches!(found.watch, Watch::Pattern(_)));
        seen.already_shown = in_line.is_some_and(|found| record.was_shown(found.end));
        (seen.matched, seen.listens_instead) = (matched, listens_instead);
        Ok(seen)
    }

    /// A task's last `count` events.
    async fn events(&self, record: &Record, count: usize) -> Result<Vec<Event>> {
        let local = self.local(&record.owner, &record.id);
        let unstored = local.as_ref().map(|task| task.unstored_events()).unwrap_or_default();
        let mut events = Vec::new();
        if record.event_count > 0 {
            let from_store = self.parts().store.events(&record.id, count);
            events = self.read_or(from_store, || local.as_ref().map(|_| Vec::new())).await?;
        }
        let last = events.last().map_or(0, |event| event.number);
        events.extend(unstored.into_iter().filter(|event| event.number > last));
        Ok(with_lifecycle(record, events, count))
    }

    async fn screen(&self, record: &Record) -> Result<String> {
        let refusal = match self.command(record, Command::Screen).await {
            Ok(Reply::Screen(screen)) => return Ok(screen),
            Err(error) if record.ending.is_none() => error,
            _ => Error::unsupported("this task left no screen; read its output instead"),
        };
        self.load_latest(&record.owner, &record.id).await?.0.screen.ok_or(refusal)
    }
}

impl Wait {
    fn new(record: Record, now: Millis, query: &Observe) -> Self {
        let (mut searches, mut ports) = (Vec::new(), Vec::new());
        for watch in &query.watches {
            match watch {
                Watch::Pattern(pattern) => {
                    let told = record.told_to(pattern.as_str());
                    searches.push(Search::new(
                        pattern.clone(),
                        Wanted::Latest,
                        told,
                        &record.marks,
                    ));
                }
                Watch::Port(port) => ports.push(*port),
                _ => {}
            }
        }
        let began = Instant::now();
        let (taken, matched) = (Vec::new(), None);
        Self {
            searched: searches.iter().map(Search::cursor).min().unwrap_or(0),
            record,
            now,
            searches,
            len: 0,
            grew: began,
            ports,
            taken,
            listens_instead: Vec::new(),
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
        // A question that a notice has told still ends a plain wait, until its prompt is read.
        let is_unread = record.question.is_some() && record.read_position < record.output_len;
        self.matched.is_some()
            || !self.listens_instead.is_empty()
            || (query.until_question && query.watches.is_empty() && is_unread)
            || self.has_ended(query)
            || query.until_output.is_some_and(|len| self.len > len)
            || untold
                .any(|it| if it.is_question() { query.until_question } else { query.until_news })
    }

    fn has_ended(&self, query: &Observe) -> bool {
        if query.until_settled { !self.record.live } else { self.record.ending.is_some() }
    }

    /// When to look again even if nothing has changed.
    fn alarm(&self) -> Option<Instant> {
        let quiet = self.searches.iter().any(Search::awaits_quiet).then(|| self.grew + QUIET);
        let probe = (!self.ports.is_empty()).then_some(self.next_probe);
        quiet.into_iter().chain(probe).min()
    }
}
