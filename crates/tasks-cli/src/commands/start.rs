//! `tasks start`: a command that outlives this one.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use tasks_core::{Owner, Start};

use crate::{
    command_arguments::CommandArguments, diagnostics, output, scope::Scope, settings::Settings,
};

/// Start a detached task and print its id
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Whose task it is, and so who is told when it ends [default: that of the tasks it names, or cli]
    #[arg(long, value_name = "NAME")]
    owner: Option<Owner>,
    #[command(flatten)]
    shell: CommandArguments,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let Args { owner, shell } = args;
    let scope = Scope::open(settings).await?.narrowed(owner)?;
    let related = shell.related(&scope).await?;
    let owner = scope.owner(related.owner.clone())?.unwrap_or_else(|| "cli".into());
    let mut spec = shell.spec(related, &scope, settings).await?.detach();
    spec.foreground = Some(Duration::ZERO);
    let task = scope.tasks(&owner).start(spec).await?;
    if settings.confined_to.is_some() && settings.database_url.is_none() {
        diagnostics::print("this was started inside a task, so it is stopped along with that task");
    }
    output::print(format!("{}\n", task.id()))?;
    Ok(ExitCode::SUCCESS)
}
