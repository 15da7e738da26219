//! `get_task`.

use tasks_core::{Event, Observe, Result, Snapshot};

use super::Call;
use crate::{
    facts,
    section::Section,
    text::{self, duration, one_line},
};

const EVENTS: usize = 20;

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
        if !events.is_empty() {
            section.lines.push("latest events:".to_owned());
            section.lines.extend(events.iter().map(|event| event_line(&section.task, event)));
        }
        self.sections.push(section);
        Ok(())
    }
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
