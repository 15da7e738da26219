//! `tasks top`: a live dashboard. This file does its I/O; `board` decides and `view` draws.

mod board;
mod view;

use std::{io, process::ExitCode, time::Duration};

use anyhow::Result;
use ratatui::backend::CrosstermBackend;
use tasks_core::{ListQuery, Observe, Owner, Snapshot, Span};
use tokio::{task::JoinSet, time::timeout};
use tool_tasks::text;

use self::board::{Board, Order};
use crate::{
    output, relay,
    scope::Scope,
    settings::Settings,
    terminal::{Happening, Terminal},
};

/// No registry announces changes across owners, and ages must move anyway.
const REFRESH: Duration = Duration::from_millis(250);
/// How long a task's runner, which may be suspended, gets to show its screen.
const SCREEN_WAIT: Duration = Duration::from_millis(500);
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
        board: Board::default(),
        cancels: JoinSet::new(),
    };
    while let Some(task) = top.show(&mut terminal).await? {
        let tasks = top.scope.tasks(&task.owner);
        top.board.message = match relay::attach(&mut terminal, &tasks, &task.id).await? {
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
    board: Board,
    /// A cancel takes up to the grace period, and the board stays live meanwhile.
    cancels: JoinSet<Result<Snapshot>>,
}

impl Top {
    /// Shows the board until the person quits, or picks a task to attach to.
    async fn show(&mut self, terminal: &mut Terminal) -> Result<Option<Snapshot>> {
        terminal.pass_keys()?;
        let _screen = AlternateScreen::enter()?;
        let mut canvas = ratatui::Terminal::new(CrosstermBackend::new(io::stdout()))?;
        loop {
            self.refresh().await;
            canvas.draw(|frame| view::draw(frame, &self.board, output::colourful()))?;
            let typed = match timeout(REFRESH, terminal.next()).await {
                Ok(Happening::Typed(bytes)) => bytes,
                Ok(Happening::Left) => return Ok(None),
                Ok(Happening::Resized) | Err(_) => continue,
            };
            for key in board::keys(&typed) {
                match self.board.press(key) {
                    Some(Order::Quit) => return Ok(None),
                    Some(Order::Attach(task)) => return Ok(Some(task)),
                    Some(Order::Cancel(task)) => {
                        let scope = self.scope.clone();
                        self.cancels.spawn(async move { scope.cancel(&task, None).await });
                    }
                    None => {}
                }
            }
        }
    }

    /// A fault is shown on the board, since the next refresh may well work.
    async fn refresh(&mut self) {
        if let Some(Ok(cancelled)) = self.cancels.try_join_next() {
            self.board.message =
                cancelled.map_or_else(|e| e.to_string(), |it| text::status_line(&it));
        }
        let mut query = ListQuery::default();
        query.limit = MAX_TASKS;
        match self.scope.list(self.owner.clone(), query).await {
            Ok(page) => self.board.update(page.tasks, page.more),
            Err(error) => self.board.message = error.to_string(),
        }
        self.board.output = match self.board.selected() {
            Some(task) => self.output(task).await.unwrap_or_else(|error| error.to_string()),
            None => String::new(),
        };
    }

    /// The task's screen if it has a terminal, and else the end of its output.
    async fn output(&self, task: &Snapshot) -> Result<String> {
        let tasks = self.scope.tasks(&task.owner);
        let mut query = Observe::default();
        query.screen = true;
        if let Ok(Ok(seen)) = timeout(SCREEN_WAIT, tasks.observe(&task.id, query)).await
            && let Some(screen) = seen.screen
        {
            return Ok(screen);
        }
        Ok(text::clean(&tasks.handle(task.id.clone()).read(Span::Last(OUTPUT_BYTES)).await?.bytes))
    }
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
