//! The `tasks` binary: an MCP server for agents, and commands for the people beside them.
#![forbid(unsafe_code)]

mod alerts;
mod command_arguments;
mod commands;
mod diagnostics;
mod exit;
mod host_argument;
mod login_path;
mod output;
#[cfg(all(test, feature = "http", feature = "postgres"))]
mod reference;
mod relay;
mod scope;
mod settings;
mod step_options;
mod table;
mod terminal;
mod tree;
mod wiring;

use std::{env, io, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Args, FromArgMatches, Parser, Subcommand};
use tokio::runtime::Runtime;

use crate::{commands::Command, settings::Flags};

/// Background tasks for AI agents: start work, keep talking, be told once when it matters
#[derive(Debug, Parser)]
#[command(name = "tasks", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

impl Cli {
    /// clap copies each flag of the settings into every verb, which would take a third of a hook's
    /// time. So a verb that comes first is parsed as if there were no other.
    fn of_this_process() -> Result<Self, clap::Error> {
        let tasks = || clap::Command::new("tasks");
        let verbs = Command::augment_subcommands(tasks());
        let Some(verb) = env::args_os().nth(1).and_then(|word| verbs.find_subcommand(word)) else {
            return Self::try_parse();
        };
        let parser = Flags::augment_args(tasks().subcommand(verb.clone()));
        Self::from_arg_matches_mut(&mut parser.try_get_matches()?)
    }
}

fn main() -> ExitCode {
    tasks_runtime::init();
    tasks_os::allocator::keep_freed_buffers();
    let cli = match Cli::of_this_process() {
        Ok(cli) => cli,
        // clap exits with 2 on bad usage. From a hook, that code tells the host to block the action.
        Err(error) if error.use_stderr() && env::args_os().any(|word| word == "hook") => {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    let code = run(cli).unwrap_or_else(|error| {
        if error.is::<output::StdoutClosed>() {
            return ExitCode::SUCCESS;
        }
        diagnostics::log(format_args!("{error:#}"));
        ExitCode::FAILURE
    });
    diagnostics::flush();
    code
}

fn run(Cli { command, flags }: Cli) -> Result<ExitCode> {
    let (settings, errors) = command.load_settings(flags)?;
    diagnostics::init(settings.log);
    let runtime = runtime().context("cannot start; raise the limit on open files (ulimit -n)")?;
    let result = runtime.block_on(async {
        tasks_os::signals::survive_file_size_limit()?;
        let result = command.run(&settings, errors).await;
        alerts::finish().await;
        result
    });
    // A read of stdin cannot be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn runtime() -> io::Result<Runtime> {
    // tokio panics if it cannot open its pipe for signals, so first see that there is room for all
    // six of its descriptors.
    drop([io::pipe()?, io::pipe()?, io::pipe()?]);
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
