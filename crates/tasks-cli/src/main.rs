//! The `tasks` binary: an MCP server for agents, and commands for the people beside them.
#![forbid(unsafe_code)]

mod commands;
mod exit;
mod host_name;
mod json;
mod output;
#[cfg(all(test, feature = "http", feature = "postgres"))]
mod reference;
mod relay;
mod scope;
mod settings;
mod shell_text;
mod signals;
mod table;
mod terminal;
mod wiring;

use std::{env, io, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

use crate::{
    commands::Command,
    settings::{Flags, Settings},
};

/// Background tasks for AI agents: start work, keep talking, be told once when it matters
#[derive(Debug, Parser)]
#[command(name = "tasks", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    tasks_bash::init();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A host takes a hook's exit code 2, which is clap's for bad usage, as an order to block.
        Err(error) if error.use_stderr() && env::args_os().any(|word| word == "hook") => {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    run(cli).unwrap_or_else(|error| {
        if error.is::<output::Closed>() {
            return ExitCode::SUCCESS;
        }
        output::remark(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    let settings = match Settings::load(cli.flags) {
        Err(error) if !cli.command.uses_settings() => {
            output::remark(format_args!("{error:#}"));
            Settings::default()
        }
        loaded => loaded?,
    };
    // rmcp logs every error that it answers with, which would fill a stderr that nobody reads.
    let rmcp = if settings.log >= LevelFilter::DEBUG { settings.log } else { LevelFilter::OFF };
    let targets = Targets::new().with_default(settings.log).with_target("rmcp", rmcp);
    tracing_subscriber::registry().with(fmt::layer().with_writer(io::stderr)).with(targets).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the runtime")?;
    let result = runtime.block_on(async {
        // Under `ulimit -f`, a log that grows too long must fail its write, not end the process.
        let _too_long = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()));
        cli.command.run(&settings).await
    });
    // A read of stdin cannot be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    result
}
