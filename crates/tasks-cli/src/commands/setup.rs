//! `tasks setup`: installs the server and the hooks into a host, or removes them.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use tasks_adapters::{Action, FileChange, Host, Setup};

use crate::{
    diagnostics, host_argument,
    output::print,
    settings::{KEYS, Settings},
};

/// Install the tools and their hooks into an agent host
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The host
    #[arg(value_parser = host_argument::parser(), ignore_case = true)]
    host: Host,
    /// Set it up for one project, by default the current folder, and not for the user
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Take out what setup put in
    #[arg(long)]
    remove: bool,
}

pub(crate) async fn run(args: Args, _: &Settings) -> Result<ExitCode> {
    let setup = Setup::new(args.host, args.project.as_deref())?
        .variables(KEYS.iter().map(|key| key.variable()))
        .dry_run(args.dry_run);
    let mut code = ExitCode::SUCCESS;
    for change in setup.apply(if args.remove { Action::Remove } else { Action::Install }) {
        let FileChange { path, what, snippet, changed, .. } = change;
        let path = path.display();
        match (changed, args.remove, args.dry_run) {
            (Ok(false), true, _) => print(format!("Found no {what}: {path}\n"))?,
            (Ok(false), false, _) => print(format!("Already has the {what}: {path}\n"))?,
            (Ok(true), true, true) => print(format!("Would remove the {what}: {path}\n"))?,
            (Ok(true), true, false) => print(format!("Removed the {what}: {path}\n"))?,
            (Ok(true), false, true) => {
                print(format!("Would add the {what}: {path}\n\n{snippet}\n"))?
            }
            (Ok(true), false, false) => print(format!("Added the {what}: {path}\n"))?,
            (Err(error), ..) => {
                code = ExitCode::FAILURE;
                let verb = if args.remove { "take this out of it" } else { "add this to it" };
                diagnostics::print(format_args!(
                    "left {path} untouched: {error}\n\
                     Mend that and run setup again, or {verb} by hand:\n\n{snippet}"
                ));
            }
        }
    }
    if !args.remove {
        print(format!("\n{}\n\n`tasks doctor` checks the result.\n", setup.advice()))?;
    }
    Ok(code)
}
