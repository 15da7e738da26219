//! `tasks status`: one line for a status bar.

use std::{path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use serde::Serialize;
use tasks_core::{ListQuery, Owner, Snapshot, Status};
use tasks_os::files::real_path;

use crate::{
    output,
    scope::Scope,
    settings::{self, Settings},
};

/// The most failed tasks, and the most lost ones, that are read.
const MAX_FAILURES: usize = 1000;

/// Print one line for a status bar, such as "2 running, 1 asks, 1 failed"
///
/// With nothing to count, it prints "idle". A lost task counts as failed, and one that has been
/// restarted does not. A script counts as one task, whatever its steps.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this owner's tasks
    #[arg(long, value_name = "NAME")]
    owner: Option<Owner>,
    /// Only tasks that work in the current folder, or below it
    #[arg(long)]
    here: bool,
    /// How long a failure counts
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = settings::duration)]
    since: Duration,
    /// Print an object of counts
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Counts {
    running: usize,
    pending: usize,
    paused: usize,
    asks: usize,
    failed: usize,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let folder = args.here.then(|| real_path(Path::new("."))).transpose();
    let folder = folder.context("cannot find the current folder")?;
    let is_wanted = |task: &Snapshot| match &folder {
        _ if task.script().is_some() => false,
        Some(folder) => task.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).starts_with(folder)),
        None => true,
    };
    let mut counts = Counts::default();
    if settings.has_store() {
        let scope = Scope::open(settings).await?.narrowed(args.owner)?;
        let live = scope.list(None, ListQuery::live()).await?.tasks;
        live.iter().filter(|task| is_wanted(task)).for_each(|task| counts.add_live(task));
        for status in [Status::Failed, Status::Lost] {
            let mut query = ListQuery::default();
            (query.status, query.limit) = (Some(status), MAX_FAILURES);
            let failed = scope.list(None, query).await?.tasks.into_iter().filter(is_wanted);
            let age = |task: &Snapshot| task.ended_at.and_then(|at| at.elapsed().ok());
            let is_news = |it: &Snapshot| it.replaced_by.is_none() && age(it) <= Some(args.since);
            counts.failed += failed.filter(is_news).count();
        }
    }
    if args.json { output::print_json(&counts) } else { output::print(counts.line() + "\n") }?;
    Ok(ExitCode::SUCCESS)
}

impl Counts {
    /// What a finished task has left running counts as running.
    fn add_live(&mut self, task: &Snapshot) {
        *match task.status {
            Status::Pending => &mut self.pending,
            Status::Paused => &mut self.paused,
            Status::InputRequired => &mut self.asks,
            _ => &mut self.running,
        } += 1;
    }

    fn line(&self) -> String {
        let Self { running, pending, paused, asks, failed } = *self;
        let counts = [
            (running, "running"),
            (pending, "pending"),
            (paused, "paused"),
            (asks, "asks"),
            (failed, "failed"),
        ];
        let parts = counts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = parts.map(|(count, word)| format!("{count} {word}")).collect();
        if parts.is_empty() { "idle".to_owned() } else { parts.join(", ") }
    }
}
