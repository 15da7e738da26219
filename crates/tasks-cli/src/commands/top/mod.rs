//! `tasks top`: a live dashboard. This file does its I/O; `dashboard` decides and `view` draws.

mod dashboard;
mod view;

use std::{
    collections::HashMap,
    future::{pending, ready},
    io,
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use futures_util::{StreamExt, stream};
use ratatui::backend::CrosstermBackend;
use tasks_core::{Inspection, ListQuery, Observe, Owner, Snapshot, Span, TaskId};
use tasks_os::user_terminal::Event;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tool_tasks::text;

use self::dashboard::{Action, Dashboard};
use crate::{output, relay, scope::Scope, settings::Settings, terminal::Terminal};

/// The least time between two refreshes that no key has asked for.
const MIN_PERIOD: Duration = Duration::from_millis(100);
/// How often ages are drawn again and processes are measured, which nothing announces.
const MEASURE_EVERY: Duration = Duration::from_secs(2);
/// How many tasks' processes are measured, and how many at once.
const MAX_MEASURED: usize = 32;
const MEASURED_AT_ONCE: usize = 8;
/// How long to wait for a task's screen. The process that runs the task may be suspended.
const SCREEN_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_TASKS: usize = 500;
const OUTPUT_BYTES: usize = 32 << 10;

/// Watch every owner's tasks and their output, live
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this owner's tasks
    #[arg(long, value_name = "NAME")]
    owner: Option<Owner>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let mut terminal = Terminal::open("`tasks ls`")?;
    let scope = Scope::open(settings).await?;
    let mut top = Top {
        owner: scope.owner(args.owner)?,
        scope,
        dashboard: Dashboard::default(),
        cancels: JoinSet::new(),
        looks: JoinSet::new(),
    };
    while let Some(task) = top.show(&mut terminal).await? {
        let tasks = top.scope.tasks(&task.owner);
        top.dashboard.message = match relay::attach(&mut terminal, &tasks, &task.id).await? {
            Some(ended) => text::status_line(&ended),
            None => format!("detached; {} goes on", task.id),
        };
    }
    top.cancels.join_all().await;
    Ok(ExitCode::SUCCESS)
}

struct Top {
    scope: Scope,
    owner: Option<Owner>,
    dashboard: Dashboard,
    /// A cancel takes up to the grace period, and the dashboard stays live meanwhile.
    cancels: JoinSet<Result<Snapshot>>,
    /// The look at the tasks' processes that is under way. Keys do not wait for it.
    looks: JoinSet<HashMap<TaskId, Inspection>>,
}

impl Top {
    /// Shows the dashboard until the person quits, or picks a task to attach to.
    async fn show(&mut self, terminal: &mut Terminal) -> Result<Option<Snapshot>> {
        terminal.device.set_raw_mode()?;
        let _screen = AlternateScreen::enter()?;
        let mut canvas = ratatui::Terminal::new(CrosstermBackend::new(io::stdout()))?;
        let mut changes = self.scope.changes().await?;
        let (mut is_stale, mut next_measure) = (true, Instant::now());
        loop {
            if is_stale {
                self.refresh().await;
            }
            canvas.draw(|frame| view::draw(frame, &self.dashboard, output::colourful()))?;
            let (earliest, selected) = (Instant::now() + MIN_PERIOD, self.dashboard.selected());
            let changed = async {
                sleep_until(earliest).await;
                tokio::select! {
                    _ = changes.next() => {}
                    () = new_output(&self.scope, selected) => {}
                }
            };
            is_stale = true;
            let typed = tokio::select! {
                event = terminal.next() => match event {
                    Event::Typed(bytes) => bytes,
                    Event::Closed => return Ok(None),
                    Event::Resized => continue,
                },
                () = changed => continue,
                Some(Ok(cancelled)) = self.cancels.join_next() => {
                    self.dashboard.message =
                        cancelled.map_or_else(|e| e.to_string(), |it| text::status_line(&it));
                    continue;
                }
                Some(Ok(inspected)) = self.looks.join_next() => {
                    (self.dashboard.inspected, is_stale) = (inspected, false);
                    continue;
                }
                () = sleep_until(next_measure) => {
                    next_measure = Instant::now() + MEASURE_EVERY;
                    // The death of a task's runner is not announced either.
                    is_stale = self.dashboard.tasks.iter().any(|task| task.live);
                    self.measure();
                    continue;
                }
            };
            for key in dashboard::keys(&typed) {
                match self.dashboard.press(key) {
                    Some(Action::Quit) => return Ok(None),
                    Some(Action::Attach(task)) => return Ok(Some(task)),
                    Some(Action::Cancel(task)) => {
                        let scope = self.scope.clone();
                        self.cancels.spawn(async move { scope.cancel(&task, None).await });
                    }
                    None => {}
                }
            }
        }
    }

    /// An error is shown on the dashboard and does not end it, since the next refresh may work.
    async fn refresh(&mut self) {
        let mut query = ListQuery::default();
        query.limit = MAX_TASKS;
        let listed = async {
            let mut page = self.scope.list(self.owner.clone(), query).await?;
            self.scope.add_scripts(&mut page.tasks).await.map(|()| page)
        };
        match listed.await {
            Ok(page) => self.dashboard.update(page.tasks, page.more),
            Err(error) => self.dashboard.message = error.to_string(),
        }
        self.dashboard.output = match self.dashboard.selected() {
            Some(task) => self.output(task).await.unwrap_or_else(|error| error.to_string()),
            None => String::new(),
        };
    }

    /// Begins a look at the running tasks' processes, unless one is under way.
    fn measure(&mut self) {
        let running = self.dashboard.running().into_iter().take(MAX_MEASURED);
        let look = |task: &Snapshot| {
            let (tasks, id) = (self.scope.tasks(&task.owner), task.id.clone());
            let mut query = Observe::default();
            query.inspect = true;
            async move { Some((id.clone(), tasks.observe(&id, query).await.ok()?.inspection?)) }
        };
        if self.looks.is_empty() {
            let looks = stream::iter(Vec::from_iter(running.map(look)));
            self.looks.spawn(looks.buffer_unordered(MEASURED_AT_ONCE).filter_map(ready).collect());
        }
    }

    /// The task's screen if it has a terminal, and else the end of its output.
    async fn output(&self, task: &Snapshot) -> Result<String> {
        let tasks = self.scope.tasks(&task.owner);
        let mut query = Observe::default();
        query.screen = true;
        if let Ok(Ok(seen)) = timeout(SCREEN_TIMEOUT, tasks.observe(&task.id, query)).await
            && let Some(screen) = seen.screen
        {
            return Ok(screen);
        }
        Ok(text::clean(&tasks.handle(task.id.clone()).read(Span::Last(OUTPUT_BYTES)).await?.bytes))
    }
}

/// Resolves once this task has printed more.
async fn new_output(scope: &Scope, task: Option<&Snapshot>) {
    if let Some(task) = task.filter(|task| task.live) {
        let mut query = Observe::within(Duration::MAX);
        (query.until_output, query.until_settled) = (Some(task.output_len), true);
        if scope.tasks(&task.owner).observe(&task.id, query).await.is_ok() {
            return;
        }
    }
    pending().await
}

/// Dropping it brings back what the terminal showed before.
struct AlternateScreen;

impl AlternateScreen {
    fn enter() -> Result<Self> {
        output::print("\x1b[?1049h\x1b[2J").map(|()| Self)
    }
}

impl Drop for AlternateScreen {
    fn drop(&mut self) {
        let _ = output::print("\x1b[?1049l\x1b[?25h");
    }
}
