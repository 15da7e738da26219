//! `tasks setup`: installs the server and the hooks into a host, or removes them.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};

use crate::{
    hosts::{
        HostName, Places, Scope, Target,
        config::{ConfigFile, Part},
    },
    output::{print, remark},
    settings::Settings,
};

/// Install the tools and their hooks into an agent host
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The host
    #[arg(value_enum, ignore_case = true)]
    host: HostName,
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
    let mut places = Places::here()?;
    if let Some(folder) = &args.project {
        ensure!(folder.is_dir(), "--project: {} is not a folder", folder.display());
        places.project = folder.canonicalize()?;
    }
    let scope = if args.project.is_some() { Scope::Project } else { Scope::User };
    let parts = args.host.host().parts(&Target::new(args.host, scope, places)?);

    let mut code = ExitCode::SUCCESS;
    for parts in parts.chunk_by(|one, next| one.path == next.path) {
        let path = parts[0].path.display();
        match change_file(&args, parts) {
            Ok(report) => print(report)?,
            Err(error) => {
                code = ExitCode::FAILURE;
                let verb = if args.remove { "take this out of it" } else { "add this to it" };
                remark(format_args!(
                    "left {path} untouched: {}\nMend that and run setup again, or {verb} by hand:\n\n{}",
                    format!("{error:#}").trim_end(),
                    snippet(parts)?
                ));
            }
        }
    }
    if !args.remove {
        print(format!("\n{}\n`tasks doctor` checks the result.\n", args.host.host().advice()))?;
    }
    Ok(code)
}

/// Changes the one file that holds `parts`, and says what was done.
fn change_file(args: &Args, parts: &[Part]) -> Result<String> {
    let path = &parts[0].path;
    let file = ConfigFile::read(path)?;
    let mut text = Some(file.text().to_string());
    for part in parts {
        let before = text.unwrap_or_default();
        text = if args.remove { part.remove(&before)? } else { Some(part.install(&before)?) };
    }
    let roles = parts.iter().map(|part| part.role().as_str()).collect::<Vec<_>>().join(" and ");
    let shown = path.display();
    if text.as_deref() == Some(file.text()) {
        let state = if args.remove { "Found no" } else { "Already has the" };
        return Ok(format!("{state} {roles}: {shown}\n"));
    }
    if args.dry_run {
        return Ok(match args.remove {
            true => format!("Would remove the {roles}: {shown}\n"),
            false => format!("Would add the {roles}: {shown}\n\n{}\n", snippet(parts)?),
        });
    }
    match text {
        // The user's own files may come to hold keys. A project's are there to be shared.
        Some(text) => file.write(&text, if args.project.is_some() { 0o666 } else { 0o600 })?,
        None => parts[0].delete_file().context("cannot remove it")?,
    }
    Ok(format!("{} the {roles}: {shown}\n", if args.remove { "Removed" } else { "Added" }))
}

/// What a file would hold if it held only these parts.
fn snippet(parts: &[Part]) -> Result<String> {
    parts.iter().try_fold(String::new(), |text, part| part.install(&text))
}
