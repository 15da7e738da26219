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
use tasks_bash::StepRequest;

use crate::{
    diagnostics,
    settings::{Flags, Settings, Sources},
};

// Only the arguments of the verb that is run are built, which every hook gains by.
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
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

    pub(crate) async fn run(self, settings: &Settings, errors: Vec<Error>) -> Result<ExitCode> {
        match self {
            Self::Mcp(args) => mcp::run(args, settings).await,
            Self::Run(args) => run::run(args, settings).await,
            Self::Start(args) => start::run(args, settings).await,
            Self::Step(args) => step::run(args, settings).await,
            Self::Agent(args) => agent::run(args, settings).await,
            Self::Ls(args) => ls::run(args, settings).await,
            Self::Status(args) => status::run(args, settings).await,
            Self::Show(args) => show::run(args, settings).await,
            Self::Logs(args) => logs::run(args, settings).await,
            Self::Wait(args) => wait::run(args, settings).await,
            Self::Send(args) => send::run(args, settings).await,
            Self::Attach(args) => attach::run(args, settings).await,
            Self::Cancel(args) => cancel::run(args, settings).await,
            Self::Top(args) => top::run(args, settings).await,
            Self::Gc(args) => gc::run(args, settings).await,
            #[cfg(feature = "postgres")]
            Self::Worker(args) => worker::run(args, settings).await,
            Self::Setup(args) => setup::run(args, settings).await,
            Self::Hook(args) => hook::run(args, settings).await,
            Self::Doctor(args) => doctor::run(args, settings, errors).await,
            Self::Settings(args) => settings::run(args, settings).await,
            Self::Completions(args) => completions::run(args, settings).await,
            Self::Detached(args) => detached::run(args, settings).await,
        }
    }
}
