//! What one result says about one task.

use tasks_core::{Cause, Match, Notice, Observation, Shown, Snapshot};

use crate::{
    TaskReport, facts,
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
    pub(crate) fn new(seen: Observation) -> Self {
        let unsearched = seen.searched_to.map(|cursor| {
            let len = seen.snapshot.output_len;
            format!("the search got only to cursor {cursor} of {len}: allow more time, or simplify the pattern")
        });
        Self {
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
        let output = excerpt.text();
        // What woke the model may lie in a gap, or in output that it has read before.
        let mut quote = |name: &str, text: &str| {
            if !output.contains(text.trim()) {
                lines.push(format!("{name}: {}", one_line(text, 1 << 10)));
            }
        };
        self.matches().iter().for_each(|found| quote("matching line", &found.line));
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
        let moves = shown.read_to > self.task.read_position;
        (moves || !shown.notices.is_empty() || shown.matched.is_some()).then_some(shown)
    }

    pub(crate) fn into_report(self) -> TaskReport {
        let matched = self.matches().first().copied().cloned();
        TaskReport {
            matched,
            timed_out: self.timed_out,
            output: self.excerpt.text(),
            task: self.task,
        }
    }

    fn all_details(&self) -> Vec<String> {
        let matches = self.matches().into_iter();
        let mut details: Vec<_> =
            matches.map(|found| format!("matched {}", text::watch(&found.watch))).collect();
        if self.already_shown {
            details.push("already shown (the next wait is for a new match)".to_owned());
        }
        details.extend(self.ticks().map(|(_, count)| text::ticks(count)));
        details.extend(text::details(&self.task));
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

    fn ticks(&self) -> impl Iterator<Item = (&str, u64)> {
        self.news.iter().filter_map(|notice| match &notice.cause {
            Cause::Tick { message, count, .. } => Some((message.as_str(), *count)),
            _ => None,
        })
    }
}
