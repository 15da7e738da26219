//! `tasks ls`: a table of tasks.

use std::process::ExitCode;

use anyhow::Result;
use tasks_core::{ListQuery, Owner, Snapshot, Status};

use crate::{
    diagnostics, output,
    scope::Scope,
    settings::Settings,
    table::Table,
    tree::{self, Node},
};

const ROWS: usize = 50;

/// List every owner's tasks, live ones first, each with those that it has started
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this owner's tasks
    #[arg(long, value_name = "NAME")]
    owner: Option<Owner>,
    /// Only tasks with this status
    #[arg(long)]
    status: Option<Status>,
    /// Only tasks of which something runs or will run
    #[arg(long)]
    live: bool,
    /// The most tasks to list [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// List them all
    #[arg(short, long, conflicts_with = "limit")]
    all: bool,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let mut query = ListQuery::default();
    (query.status, query.live) = (args.status, args.live);
    query.limit = args.limit.unwrap_or(if args.all || args.json { usize::MAX } else { ROWS });
    let scope = Scope::open(settings).await?;
    if args.json {
        output::print_json_array(scope.stream(args.owner, query).await?).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut page = scope.list(args.owner, query).await?;
    if args.status.is_none() && args.limit.is_none() {
        scope.add_scripts(&mut page.tasks).await?;
    }
    table(page.tasks).print_fitted()?;
    if page.more && args.limit.is_none() {
        diagnostics::print("there are more; --all lists them");
    }
    Ok(ExitCode::SUCCESS)
}

fn table(tasks: Vec<Snapshot>) -> Table {
    let mut table = Table::with_header(&["ID", "STATUS", "EXIT", "AGE", "OWNER", "LABEL"]);
    for Node { task, branch } in tree::arrange(tasks) {
        // The tree shows whose a step is.
        let owner =
            if branch.is_empty() || task.step.is_none() { task.owner.as_str() } else { "-" };
        let exit = task.exit_code.map(|code| code.to_string()).or_else(|| task.signal.clone());
        table.row([
            task.id.as_str(),
            task.status.as_str(),
            exit.as_deref().unwrap_or("-"),
            &output::age(task.created_at),
            owner,
            &(branch + &task.label),
        ]);
        table.style(1, output::status_style(task.status));
    }
    table
}
