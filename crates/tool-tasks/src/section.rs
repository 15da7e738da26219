//! What one result says about one task.

use std::net::SocketAddr;

use tasks_core::{Cause, Match, Matches, Notice, Observation, Shown, Snapshot, Watch};

use crate::{
    TaskReport, facts, news,
    output::Excerpt,
    text::{self, one_line},
};

#[derive(Debug)]
pub(crate) struct Section {
    pub(crate) task: Snapshot,
    /// The match that the call itself waited for.
    matched: Option<Match>,
    already_shown: bool,
    /// The task's untold news. The section tells it, so it gets no notice.
    news: Vec<Notice>,
    /// Where it listens, if that ended a wait for a port that is taken.
    listens_instead: Vec<SocketAddr>,
    /// Whether the call is about this very task, which resumes a watch that rests.
    is_subject: bool,
    pub(crate) timed_out: bool,
    /// Whether the call has waited or read in vain.
    pub(crate) ran_out: bool,
    pub(crate) labelled: bool,
    /// Whether it has a `log:` line even if nothing was cut.
    pub(crate) names_log: bool,
    /// More details for the status line.
    pub(crate) details: Vec<String>,
    /// Lines below the status line.
    pub(crate) lines: Vec<String>,
    pub(crate) excerpt: Excerpt,
}

impl Section {
    /// The section for a task that the call names.
    pub(crate) fn new(mut seen: Observation) -> Self {
        let resumes = std::mem::take(&mut seen.snapshot.watch_rests);
        let mut section = Self { is_subject: true, ..Self::of(seen) };
        section.details.extend(resumes.then(|| "its watch resumes".to_owned()));
        section
    }

    /// The section for a task in a list. It tells no news.
    pub(crate) fn listed(task: Snapshot) -> Self {
        Self::of(Observation::new(task))
    }

    fn of(seen: Observation) -> Self {
        let unsearched = seen.searched_to.map(|cursor| {
            let len = seen.snapshot.output_len;
            format!("the search got only to cursor {cursor} of {len}: allow more time, or simplify the pattern")
        });
        let noticed = seen.notices.iter().find_map(|notice| match &notice.cause {
            Cause::ListensInstead(addresses) => Some(addresses.clone()),
            _ => None,
        });
        let awaited = Some(seen.listens_instead).filter(|addresses| !addresses.is_empty());
        Self {
            listens_instead: awaited.or(noticed).unwrap_or_default(),
            is_subject: false,
            task: seen.snapshot,
            matched: seen.matched,
            already_shown: seen.already_shown,
            news: seen.notices,
            timed_out: false,
            ran_out: false,
            labelled: false,
            names_log: false,
            details: unsearched.into_iter().collect(),
            lines: Vec::new(),
            excerpt: Excerpt::default(),
        }
    }

    pub(crate) fn render(&self) -> String {
        let Self { task, excerpt, .. } = self;
        let mut lines = vec![text::line(task, task.status, self.all_details(), self.labelled)];
        lines.extend(facts::findings(task).into_iter().map(facts::line));
        // `get_task` has a line of its own for that, which is newer.
        if !self.lines.iter().any(|line| line.starts_with("listening: ")) {
            let opened = self.matches().into_iter().find_map(news::opened);
            let instead = Some(&self.listens_instead).filter(|it| !it.is_empty());
            lines.extend(opened.or(instead.map(|addresses| news::listening(addresses))));
        }
        let output = excerpt.text();
        // What woke the model may lie in a gap, or in output that it has read before.
        let mut quote = |name: &str, text: &str| {
            if !output.contains(text.trim()) {
                lines.push(format!("{name}: {}", one_line(text, 1 << 10)));
            }
        };
        let in_output = self.matches().into_iter().filter(|it| it.watch != Watch::ANY_PORT);
        in_output.for_each(|found| quote("matching line", &found.line));
        let repeated = self.repeats();
        let repeated = repeated
            .iter()
            .flat_map(|it| &it.lines[it.lines.len().saturating_sub(news::MAX_LINES)..]);
        let is_quoted = |line: &str| self.matches().iter().any(|found| found.line == line);
        repeated.filter(|it| !is_quoted(&it.0)).for_each(|(line, _)| quote("matching line", line));
        self.ticks().for_each(|(message, _)| quote("message", message));
        if self.names_log || excerpt.is_cut || excerpt.next_cursor.is_some() {
            lines.push(match &task.log_path {
                Some(path) => format!("log: {}", path.display()),
                None => "log: not in a file here; use read_output".to_owned(),
            });
        }
        lines.extend(excerpt.next_cursor.map(|cursor| format!("next cursor: {cursor}")));
        if let Some(reason) = task.output_delay.as_ref().filter(|_| task.live && self.ran_out) {
            lines.push(format!("note: {}", one_line(reason, 400)));
        }
        lines.extend(self.lines.iter().cloned());
        lines.extend(excerpt.blocks());
        lines.join("\n")
    }

    /// Says what a wait has not seen, if the section also tells a match of something else.
    pub(crate) fn name_unmatched(&mut self, awaited: &[Watch]) {
        if self.timed_out && (!self.matches().is_empty() || self.repeats().is_some()) {
            self.details
                .extend(awaited.iter().map(|it| format!("{} has not come", text::watch(it))));
        }
    }

    /// Whether a wait for a task that still runs has run out, with nothing new to show.
    pub(crate) fn is_silent(&self) -> bool {
        self.timed_out && self.task.live && self.task.output_len <= self.task.read_position
    }

    /// What committing the result marks as told, if anything.
    pub(crate) fn shown(&self) -> Option<Shown> {
        let mut shown = Shown::new(self.task.id.clone());
        shown.notices = self.news.iter().map(|notice| notice.number).collect();
        shown.read_to = self.excerpt.read_to;
        shown.left_out.clone_from(&self.excerpt.left_out);
        shown.matched = self.matched.clone();
        shown.attended =
            self.is_subject && self.task.watches.iter().any(|it| matches!(it, Watch::Every(_)));
        (self.has_news() || shown.attended).then_some(shown)
    }

    pub(crate) fn has_news(&self) -> bool {
        let moves = self.excerpt.read_to > self.task.read_position;
        moves || !self.news.is_empty() || self.matched.is_some()
    }

    pub(crate) fn into_report(self) -> TaskReport {
        let latest = |mut all: Matches| {
            Some(Match::new(Watch::Every(all.pattern), all.lines.pop()?.0, all.end))
        };
        let matched = self.matches().first().copied().cloned().or_else(|| latest(self.repeats()?));
        TaskReport {
            matched,
            timed_out: self.timed_out,
            output: self.excerpt.text(),
            task: self.task,
        }
    }

    fn all_details(&self) -> Vec<String> {
        let mut details: Vec<_> = self.matches().into_iter().map(news::matched).collect();
        details.extend(self.repeats().as_ref().map(news::matched_often));
        details.dedup();
        if self.already_shown {
            details.push("already shown (the next wait is for a new match)".to_owned());
        }
        details.extend(self.ticks().map(|(_, count)| text::ticks(count)));
        details.extend(text::details(&self.task));
        details.extend((!self.listens_instead.is_empty()).then(|| news::OTHER_PORT.to_owned()));
        details.extend(self.timed_out.then(|| "timed out".to_owned()));
        details.extend(self.details.iter().cloned());
        details
    }

    /// One match for each watch.
    fn matches(&self) -> Vec<&Match> {
        let mut matches: Vec<_> = self.matched.iter().collect();
        for notice in &self.news {
            if let Cause::Matched(found) = &notice.cause
                && matches.iter().all(|other| other.watch != found.watch)
            {
                matches.push(found);
            }
        }
        matches
    }

    /// The untold matches of its repeating watch.
    fn repeats(&self) -> Option<Matches> {
        let mut all = self.news.iter().filter_map(|notice| match &notice.cause {
            Cause::Watched(matches) => Some(matches.clone()),
            _ => None,
        });
        let mut first = all.next()?;
        all.for_each(|later| first.append(later));
        Some(first)
    }

    fn ticks(&self) -> impl Iterator<Item = (&str, u64)> {
        self.news.iter().filter_map(|notice| match &notice.cause {
            Cause::Tick { message, count, .. } => Some((message.as_str(), *count)),
            _ => None,
        })
    }
}
