//! `get_task`.

use tasks_core::{Event, ListQuery, Observe, Result, Snapshot, Status};

use super::Call;
use crate::{
    facts,
    section::Section,
    text::{self, duration, one_line},
};

const EVENTS: usize = 20;
/// The room for each list of a script's steps.
const LIST_BYTES: usize = 2 << 10;

impl Call<'_> {
    pub(super) async fn get_task(&mut self) -> Result<()> {
        let id = self.subject().await?;
        let mut query = Observe::default();
        (query.events, query.inspect) = (EVENTS, true);
        let mut seen = self.tools.tasks.observe(&id, query).await?;
        let (events, inspection) = (std::mem::take(&mut seen.events), seen.inspection.take());
        let mut section = Section::new(seen);
        (section.labelled, section.names_log) = (true, true);
        let work = facts::work(&section.task, inspection.as_ref());
        section.lines = work.into_iter().map(facts::line).chain(state(&section.task)).collect();
        if section.task.steps.is_some() {
            section.lines.extend(self.steps(&section.task).await?);
        }
        if !events.is_empty() {
            section.lines.push("latest events:".to_owned());
            section.lines.extend(events.iter().map(|event| event_line(&section.task, event)));
        }
        self.sections.push(section);
        Ok(())
    }

    /// The lines that list a script's live steps, its failed ones and their worktrees, at any depth.
    async fn steps(&self, script: &Snapshot) -> Result<Vec<String>> {
        let mut query = ListQuery::default();
        query.limit = usize::MAX;
        let (mut steps, mut parents) = (Vec::new(), vec![script.clone()]);
        while let Some(parent) = parents.pop() {
            let own = self.tools.tasks.steps_of(&parent).list(query.clone()).await?.tasks;
            parents.extend(own.iter().filter(|step| step.steps.is_some()).cloned());
            steps.extend(own);
        }
        steps.sort_by_key(|step| (step.status == Status::Pending, step.created_at));
        let those = |is_wanted: fn(Status) -> bool| {
            steps.iter().filter(|step| is_wanted(step.status)).map(text::status_line).collect()
        };
        let worktree = |step: &Snapshot| Some(format!("{}: {}", step.id, facts::worktree(step)?));
        let lists = [
            ("live steps:", those(|status| !status.is_terminal())),
            ("failed steps:", those(|status| matches!(status, Status::Failed | Status::Lost))),
            ("worktrees of steps:", steps.iter().filter_map(worktree).collect()),
        ];
        Ok(lists.into_iter().flat_map(|(title, lines)| listed(title, lines)).collect())
    }
}

fn listed(title: &str, all: Vec<String>) -> Vec<String> {
    let count = all.len();
    let mut lines = text::that_fit(all, "\n", LIST_BYTES);
    lines.extend((lines.len() < count).then(|| format!("and {} more", count - lines.len())));
    let title = (count > 0).then(|| title.to_owned());
    title.into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

fn state(task: &Snapshot) -> Vec<String> {
    let ago =
        |at: std::time::SystemTime| format!("{} ago", duration(at.elapsed().unwrap_or_default()));
    let unread = task.output_len.saturating_sub(task.read_position);
    let watches: Vec<_> = task.watches.iter().map(text::armed).collect();
    let facts = [
        ("output", Some(format!("{} bytes, {unread} unread", task.output_len))),
        ("created", Some(ago(task.created_at))),
        ("ended", task.ended_at.map(ago)),
        ("paused", (!task.paused.is_zero()).then(|| format!("{} in all", duration(task.paused)))),
        ("watching for", (task.live && !watches.is_empty()).then(|| watches.join(", "))),
        ("queue", task.queue.clone()),
        ("restart of", task.replaces.as_ref().map(ToString::to_string)),
        ("restarted as", task.replaced_by.as_ref().map(ToString::to_string)),
        ("notify", Some(task.notify.to_string())),
        ("detached", task.detached.then(|| "yes".to_owned())),
        ("parent", task.parent.as_ref().map(ToString::to_string)),
        ("worker", task.worker.as_ref().map(|name| one_line(name, 100))),
    ];
    facts.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect()
}

fn event_line(task: &Snapshot, event: &Event) -> String {
    let offset = duration(event.at.duration_since(task.created_at).unwrap_or_default());
    match one_line(&event.text, 300) {
        text if text.is_empty() => format!("  +{offset} {}", event.event_type),
        text => format!("  +{offset} {}: {text}", event.event_type),
    }
}
