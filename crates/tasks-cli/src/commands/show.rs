//! `tasks show`: all that is known about one task.

use std::process::ExitCode;

use anyhow::Result;
use tasks_core::{Event, Inspection, Observe, Snapshot};
use tool_tasks::text;

use crate::{output, scope::Scope, settings::Settings, table::Table};

/// Show one task and its latest events
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The task's id, the start of that, or its label
    id: String,
    /// How many events to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    events: usize,
    /// Print an object
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let scope = Scope::open(settings).await?;
    let task = scope.find(&args.id).await?;
    let mut query = Observe::default();
    (query.events, query.inspect) = (args.events, true);
    let seen = scope.tasks(&task.owner).observe(&task.id, query).await?;
    if args.json {
        output::print_json(&seen)?;
    } else {
        facts(&seen.snapshot, seen.inspection.as_ref()).print()?;
        if !seen.events.is_empty() {
            output::print("\n")?;
            history(&seen.events).print()?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn facts(task: &Snapshot, inspection: Option<&Inspection>) -> Table {
    let mut table = Table::default();
    table.row(["id", task.id.as_str()]);
    table.row(["status", task.status.as_str()]);
    table.style(1, output::status_style(task.status));
    let facts = [
        ("detail", Some(text::details(task).join("; "))),
        ("label", Some(task.label.clone())),
        ("owner", Some(task.owner.to_string())),
        ("parent", task.parent.as_ref().map(ToString::to_string)),
        ("queue", task.queue.clone()),
        ("restart of", task.replaces.as_ref().map(ToString::to_string)),
        ("restarted as", task.replaced_by.as_ref().map(ToString::to_string)),
        ("detached", task.detached.then(|| "yes".into())),
        ("worker", task.worker.clone()),
        ("created", Some(output::local_time(task.created_at))),
        ("ended", task.ended_at.map(output::local_time)),
        ("ran for", task.started_at.map(|_| text::duration(task.elapsed()))),
        ("output", Some(output::size(task.output_len))),
        ("log", task.log_path.as_ref().map(|path| path.display().to_string())),
    ];
    for (name, value) in facts {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            table.row([name, &value]);
        }
    }
    for (name, value) in text::facts(task, inspection) {
        table.row([name, &value]);
    }
    table
}

fn history(events: &[Event]) -> Table {
    let mut table = Table::with_header(&["TIME", "EVENT", "TEXT"]);
    for event in events {
        table.row([&output::local_time(event.at), event.event_type.as_str(), &event.text]);
    }
    table
}
