//! Drawing the dashboard: the tasks above, the selected one's output below, and a line of keys.

use std::collections::{BTreeMap, BTreeSet};

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Borders, Paragraph},
};
use tasks_core::{Inspection, Snapshot};
use tool_tasks::text;

use super::dashboard::Dashboard;
use crate::{output, table::fit};

const KEYS: &str = " ↑↓ select   a attach   c cancel   q quit";

pub(super) fn draw(frame: &mut Frame<'_>, dashboard: &Dashboard, colourful: bool) {
    let area = frame.area();
    let (rows, selected) = rows(dashboard, area.width.into(), colourful);
    let list_height = rows.len().min(usize::from(area.height) / 2) as u16;
    let heights = [
        Constraint::Length(1),
        Constraint::Length(list_height),
        Constraint::Fill(1),
        Constraint::Length(1),
    ];
    let [header, list, pane, footer] = Layout::vertical(heights).areas(area);

    frame.render_widget(summary(dashboard), header);
    let hidden = rows.len() - usize::from(list_height);
    let scroll = selected.saturating_sub(usize::from(list_height) / 2).min(hidden);
    frame.render_widget(Paragraph::new(rows).scroll((scroll as u16, 0)), list);
    if let Some(task) = dashboard.selected() {
        draw_task(frame, pane, task, dashboard);
    }
    let prompt = match &dashboard.confirming {
        Some(task) => Line::from(format!(" Cancel {}? y/n", task.id)).bold(),
        None => Line::from(KEYS).dim(),
    };
    frame.render_widget(prompt, footer);
}

fn summary(dashboard: &Dashboard) -> Line<'static> {
    let live = dashboard.tasks.iter().filter(|task| task.live).count();
    let more = if dashboard.more { " (and more)" } else { "" };
    let counts = format!("  {live} live, {} finished{more}", dashboard.tasks.len() - live);
    let message = format!("   {}", output::printable(&dashboard.message));
    Line::from_iter([" tasks".bold(), counts.into(), message.bold(), queues(dashboard).into()])
}

/// How many of the listed tasks run and wait in each queue.
fn queues(dashboard: &Dashboard) -> String {
    let mut queues = BTreeMap::<&str, [usize; 2]>::new();
    for task in dashboard.tasks.iter().filter(|task| !task.status.is_terminal()) {
        if let Some(name) = &task.queue {
            queues.entry(name).or_default()[usize::from(task.started_at.is_none())] += 1;
        }
    }
    let queue = |(name, [running, waiting]): (&str, [usize; 2])| {
        format!("  queue {}: {running} running, {waiting} waiting", output::printable(name))
    };
    queues.into_iter().map(queue).collect()
}

/// The CPU and the memory of a task's processes, as two columns.
fn usage(seen: Option<&Inspection>) -> String {
    let processes = || seen.iter().flat_map(|seen| &seen.processes);
    let cpu = processes().filter_map(|it| it.cpu_percent).reduce(u32::saturating_add);
    let memory = processes().filter_map(|it| it.memory_bytes).reduce(u64::saturating_add);
    let cpu = cpu.map(|percent| format!("{percent}%")).unwrap_or_default();
    let memory = memory.map(|bytes| format!("{} MiB", bytes.div_ceil(1 << 20))).unwrap_or_default();
    format!("{cpu:>4} {memory:>9}  ")
}

/// What goes before a task's label: its queue and place, and the ports that it listens on.
fn tags(task: &Snapshot, seen: Option<&Inspection>) -> String {
    let queue = task.queue.iter().filter(|_| !task.status.is_terminal());
    let queue = queue.map(|name| match task.queue_place {
        Some(place) => format!("[{name} #{place}] "),
        None => format!("[{name}] "),
    });
    let ports = BTreeSet::from_iter(seen.iter().flat_map(|it| &it.listening).map(|it| it.port()));
    queue.chain(ports.iter().map(|port| format!(":{port} "))).collect()
}

/// A line for each owner and each task, and the place of the selected one among them.
fn rows(dashboard: &Dashboard, width: usize, colourful: bool) -> (Vec<Line<'static>>, usize) {
    if dashboard.tasks.is_empty() {
        return (vec![Line::default(), " No tasks yet. Try: tasks start -- sleep 60".into()], 0);
    }
    let id_width = dashboard.tasks.iter().map(|task| task.id.as_str().len()).max().unwrap_or(0);
    let (mut rows, mut selected, mut owner) = (Vec::new(), 0, None);
    for (position, (task, branch)) in dashboard.tasks.iter().zip(&dashboard.branches).enumerate() {
        if branch.is_empty() && owner.replace(&task.owner) != Some(&task.owner) {
            rows.push(Line::from(format!(" {}", output::printable(task.owner.as_str()))).bold());
        }
        let is_selected = position == dashboard.position;
        let colour = output::status_colour(task.status).filter(|_| colourful && !is_selected);
        let style = colour.map_or(Style::new(), |it| Style::new().fg(Color::Indexed(it as u8)));
        let mut row = Line::from_iter([
            Span::raw(format!(" {} {:id_width$}  ", if is_selected { '>' } else { ' ' }, task.id)),
            Span::styled(format!("{:14}", task.status), style),
            Span::raw(format!(" {:>4}  ", output::age(task.created_at))),
        ]);
        let seen = dashboard.inspection(task);
        row.push_span(usage(seen));
        let label = output::printable(&format!("{branch}{}{}", tags(task, seen), task.label));
        row.push_span(fit(&label, width.saturating_sub(row.width())));
        if is_selected {
            row.push_span(" ".repeat(width.saturating_sub(row.width())));
            (row, selected) = (row.reversed(), rows.len());
        }
        rows.push(row);
    }
    (rows, selected)
}

/// The selected task: its facts in up to half of the room, and its last output in the rest.
fn draw_task(frame: &mut Frame<'_>, area: Rect, task: &Snapshot, dashboard: &Dashboard) {
    let mut status = vec![format!("{} {}", task.id, task.status)];
    status.extend(text::details(task));
    let title = fit(&output::printable(&status.join("; ")), area.width.saturating_sub(4).into());
    let block = Block::new().borders(Borders::TOP).title(format!("─ {title} "));
    let height = usize::from(block.inner(area).height);
    let fact =
        |(name, value)| Line::from(fit(&format!("{name}: {value}"), area.width.into())).dim();
    let facts = text::facts(task, dashboard.inspection(task)).into_iter().map(fact);
    let facts: Vec<_> = facts.take(height / 2).collect();
    let last = dashboard.output.trim_end().lines().rev().take(height - facts.len());
    let mut lines: Vec<_> = last.map(|line| Line::from(line.replace('\t', "    "))).collect();
    lines.reverse();
    if lines.is_empty() {
        lines.push(Line::from("no output").dim());
    }
    frame.render_widget(Paragraph::new([facts, lines].concat()).block(block), area);
}
