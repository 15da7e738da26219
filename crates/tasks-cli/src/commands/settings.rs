//! `tasks settings`: what is in force.

use std::process::ExitCode;

use anyhow::Result;

use crate::{
    diagnostics,
    settings::{KEYS, Settings},
    table::Table,
};

/// List every setting and the value in force
///
/// The setting max_tasks is that key in config.toml, the variable TASKS_MAX_TASKS and the flag
/// --max-tasks. A flag overrides a variable, and a variable the file.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_: Args, settings: &Settings) -> Result<ExitCode> {
    let mut settings = settings.clone();
    let mut table = Table::with_header(&["SETTING", "VALUE"]);
    table.row(["config", &settings.config_path.to_string_lossy()]);
    for key in KEYS {
        table.row([key.name, &(key.slot)(&mut settings).show()]);
    }
    table.row(["agents", &names(settings.agents.keys())]);
    table.row(["servers", &names(settings.servers.keys())]);
    table.row(["queues", &names(settings.limits.queues.iter().map(|queue| &queue.name))]);
    table.row(["http_tokens", &names(settings.http_tokens.keys())]);
    table.print()?;
    settings.token_warnings().for_each(|warning| diagnostics::log(format!("warning: {warning}")));
    Ok(ExitCode::SUCCESS)
}

fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(String::as_str).collect::<Vec<_>>().join(",")
}
