//! The verbs, one file each.

mod agent;
mod attach;
mod cancel;
mod completions;
mod detached;
mod doctor;
mod gc;
mod hook;
mod logs;
mod ls;
mod mcp;
mod run;
mod send;
mod settings;
mod setup;
mod show;
mod start;
mod status;
mod step;
mod top;
mod wait;
#[cfg(feature = "postgres")]
mod worker;

use std::process::ExitCode;

use anyhow::{Error, Result};
use futures_util::future::LocalBoxFuture;
use tasks_bash::StepRequest;

use crate::{
    diagnostics,
    settings::{Flags, Settings, Sources},
};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Mcp(mcp::Args),
    Run(run::Args),
    Start(start::Args),
    Step(step::Args),
    Agent(agent::Args),
    #[command(alias = "list")]
    Ls(ls::Args),
    Status(status::Args),
    Show(show::Args),
    Logs(logs::Args),
    Wait(wait::Args),
    Send(send::Args),
    Attach(attach::Args),
    Cancel(cancel::Args),
    Top(top::Args),
    Gc(gc::Args),
    #[cfg(feature = "postgres")]
    Worker(worker::Args),
    Setup(setup::Args),
    Hook(hook::Args),
    Doctor(doctor::Args),
    Settings(settings::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Detached(detached::Args),
}

impl Command {
    /// The settings, and what is wrong with them if this verb can run all the same.
    pub(crate) fn load_settings(&self, flags: Flags) -> Result<(Settings, Vec<Error>)> {
        let (settings, mut errors) = match self {
            Self::Detached(args) if args.settings_on_stdin => {
                Settings::from_sources(Sources::from_stdin()?)
            }
            _ => Settings::load(flags),
        };
        match self {
            Self::Doctor(_) | Self::Setup(_) | Self::Completions(_) => {
                errors.iter().take(1).for_each(|it| diagnostics::print(format_args!("{it:#}")));
            }
            // The settings that count are those of the process that runs the script.
            Self::Step(_) | Self::Agent(_) if StepRequest::has_script() => {}
            _ if !errors.is_empty() => return Err(errors.remove(0)),
            _ => {}
        }
        Ok((settings, errors))
    }

    pub(crate) fn run(self, settings: &Settings, errors: Vec<Error>) -> Running<'_> {
        match self {
            Self::Mcp(args) => boxed(|| mcp::run(args, settings)),
            Self::Run(args) => boxed(|| run::run(args, settings)),
            Self::Start(args) => boxed(|| start::run(args, settings)),
            Self::Step(args) => boxed(|| step::run(args, settings)),
            Self::Agent(args) => boxed(|| agent::run(args, settings)),
            Self::Ls(args) => boxed(|| ls::run(args, settings)),
            Self::Status(args) => boxed(|| status::run(args, settings)),
            Self::Show(args) => boxed(|| show::run(args, settings)),
            Self::Logs(args) => boxed(|| logs::run(args, settings)),
            Self::Wait(args) => boxed(|| wait::run(args, settings)),
            Self::Send(args) => boxed(|| send::run(args, settings)),
            Self::Attach(args) => boxed(|| attach::run(args, settings)),
            Self::Cancel(args) => boxed(|| cancel::run(args, settings)),
            Self::Top(args) => boxed(|| top::run(args, settings)),
            Self::Gc(args) => boxed(|| gc::run(args, settings)),
            #[cfg(feature = "postgres")]
            Self::Worker(args) => boxed(|| worker::run(args, settings)),
            Self::Setup(args) => boxed(|| setup::run(args, settings)),
            Self::Hook(args) => boxed(|| hook::run(args, settings)),
            Self::Doctor(args) => boxed(|| doctor::run(args, settings, errors)),
            Self::Settings(args) => boxed(|| settings::run(args, settings)),
            Self::Completions(args) => boxed(|| completions::run(args, settings)),
            Self::Detached(args) => boxed(|| detached::run(args, settings)),
        }
    }
}

type Running<'a> = LocalBoxFuture<'a, Result<ExitCode>>;

/// The verbs' futures are large, and each page of stack costs a start time and a server memory. This
/// keeps all but the one that runs out of the caller's frame.
#[inline(never)]
fn boxed<'a, F: Future<Output = Result<ExitCode>> + 'a>(run: impl FnOnce() -> F) -> Running<'a> {
    Box::pin(run())
}
