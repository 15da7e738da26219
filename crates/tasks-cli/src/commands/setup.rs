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
    /// The host; without one, this says what it would do for each that is installed
    #[arg(value_parser = host_argument::parser(), ignore_case = true)]
    host: Option<Host>,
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
    let Some(host) = args.host else { return preview(&args) };
    let setup = setup_for(host, &args)?;
    let code = apply(&setup, &args)?;
    if !args.remove {
        print(format!("\n{}\n\n`tasks doctor` checks the result.\n", setup.advice()))?;
    }
    Ok(code)
}

/// Says what would be done for each host that is installed.
fn preview(args: &Args) -> Result<ExitCode> {
    let (mut found, mut code) = (Vec::new(), ExitCode::SUCCESS);
    for &host in Host::ALL {
        let setup = setup_for(host, args)?;
        if setup.finds_host() {
            found.push(host);
            print(format!("{host}\n"))?;
            if apply(&setup, args)? == ExitCode::FAILURE {
                code = ExitCode::FAILURE;
            }
            print("\n")?;
        }
    }
    let Some(example) = found.first() else {
        let names = Vec::from_iter(Host::ALL.iter().map(|host| host.name())).join(", ");
        print(format!(
            "Found none of these hosts: {names}.\nName one to set it up all the same.\n"
        ))?;
        return Ok(code);
    };
    print(format!(
        "Nothing was written. To go ahead, run this again with a host's name, such as {example}.\n"
    ))?;
    Ok(code)
}

impl Args {
    fn is_dry_run(&self) -> bool {
        self.dry_run || self.host.is_none()
    }
}

fn setup_for(host: Host, args: &Args) -> Result<Setup> {
    let setup = Setup::new(host, args.project.as_deref())?;
    Ok(setup.variables(KEYS.iter().map(|key| key.variable())).dry_run(args.is_dry_run()))
}

fn apply(setup: &Setup, args: &Args) -> Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for change in setup.apply(if args.remove { Action::Remove } else { Action::Install }) {
        let FileChange { path, what, snippet, changed, .. } = change;
        let path = path.display();
        match (changed, args.remove, args.is_dry_run()) {
            (Ok(false), true, _) => print(format!("Found no {what}: {path}\n"))?,
            (Ok(false), false, _) => print(format!("Already has the {what}: {path}\n"))?,
            (Ok(true), true, true) => print(format!("Would remove the {what}: {path}\n"))?,
            (Ok(true), true, false) => print(format!("Removed the {what}: {path}\n"))?,
            (Ok(true), false, true) if !args.dry_run => {
                print(format!("Would add the {what}: {path}\n"))?
            }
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
    Ok(code)
}
