//! `tasks doctor`: what is installed, and which routes lead from a task to a model.

use std::{env, fmt::Display, os::unix::fs::PermissionsExt, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use tasks_adapters::{Host, Standing, Survey, find_program};
use tasks_bash::Containment;
use tasks_core::ListQuery;
use tokio::time::timeout;

use crate::{
    host_name,
    output::print,
    settings::Settings,
    wiring::{self, Role},
};

/// Check the state folder, the shell and each host; exit 1 if something cannot work
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this host
    #[arg(value_parser = host_name::parser(), ignore_case = true)]
    host: Option<Host>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let mut report = Report::default();
    report.heading(format_args!("tasks {}", env!("CARGO_PKG_VERSION")));
    let absent = if settings.config_path.exists() { "" } else { " (none, so the defaults apply)" };
    report.row("settings", format_args!("{}{absent}", settings.config_path.display()));
    report.check(
        "state",
        state_folder(settings).with_context(|| settings.home.display().to_string()),
    );
    if settings.home.is_dir() || settings.database_url.is_some() {
        let opened = timeout(Duration::from_secs(20), store(settings)).await;
        report.check("store", opened.unwrap_or_else(|_| Err(anyhow!("it does not answer"))));
    }
    report.row("containment", containment(wiring::bash(settings).containment()));
    report.check("shell", command(&settings.shell));
    if !settings.sandbox.is_empty() {
        report.check("sandbox", command(&settings.sandbox));
    }
    report.check("PATH", env::var("PATH").context("it is not set"));

    for &host in args.host.as_ref().map_or(Host::ALL, std::slice::from_ref) {
        report.host(host, &Survey::of(host, &settings.home)?);
    }
    print(report.text.trim_start())?;
    Ok(if report.faulty { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

#[derive(Default)]
struct Report {
    text: String,
    faulty: bool,
}

impl Report {
    fn heading(&mut self, text: impl Display) {
        self.text += &format!("\n{text}\n");
    }

    fn row(&mut self, name: &str, text: impl Display) {
        self.text += &format!("  {name:12} {text}\n");
    }

    fn check(&mut self, name: &str, finding: Result<String>) {
        self.faulty |= finding.is_err();
        self.row(name, finding.unwrap_or_else(|error| format!("FAULT: {error:#}")));
    }

    fn host(&mut self, host: Host, survey: &Survey) {
        self.heading(host);
        match find_program(host.name()) {
            Some(path) => self.row("program", path.display()),
            None => self.row("program", "not on the PATH"),
        }
        if survey.parts.is_empty() {
            return self.row("setup", format_args!("none; run `tasks setup {host}`"));
        }
        for part in &survey.parts {
            let path = part.path.display();
            let setup =
                format!("tasks setup {host}{}", if part.in_project { " --project" } else { "" });
            let finding = match &part.standing {
                Standing::Broken(why) => Err(anyhow!("{path}: {why}; run `{setup}`")),
                Standing::Outdated(why) => {
                    Ok(format!("{path} (from an older setup: {why}; run `{setup}` again)"))
                }
                Standing::Disabled => Ok(format!("{path} (switched off)")),
                _ => Ok(path.to_string()),
            };
            self.check(part.what, finding);
        }
        for (route, obstacle) in &survey.routes {
            match obstacle {
                None => self.row("live", route),
                Some(why) => self.row("off", format_args!("{route}: {why}")),
            }
        }
        if let (all @ 1.., waking) = (survey.servers, survey.waking_servers) {
            self.row("running", format_args!("{all} server(s), of which {waking} can wake"));
        }
    }
}

fn state_folder(settings: &Settings) -> Result<String> {
    let home = &settings.home;
    let nearest = home.ancestors().find(|it| it.exists()).context("it cannot be reached")?;
    let advice = "choose another with TASKS_HOME";
    ensure!(nearest.is_dir(), "{} is not a folder; {advice}", nearest.display());
    tempfile::tempfile_in(nearest).with_context(|| format!("cannot write there; {advice}"))?;
    let note = match nearest.metadata()?.permissions().mode() & 0o077 {
        _ if nearest != home => " (made on first use)",
        0 => "",
        _ => " (other users can enter it; run chmod 700 on it)",
    };
    Ok(format!("{}{note}", home.display()))
}

async fn store(settings: &Settings) -> Result<String> {
    let store = wiring::open(settings, Role::Visitor).await?;
    let live = match settings.confined_to.clone() {
        Some(owner) => store.tasks(owner).list(ListQuery::live()).await?,
        None => store.operator.overview(ListQuery::live()).await?,
    };
    let backend = if settings.database_url.is_some() { "PostgreSQL" } else { "SQLite" };
    Ok(format!("{backend}, with {} live task(s)", live.tasks.len()))
}

fn containment(level: Containment) -> String {
    let meaning = match level {
        Containment::Supervisor => "no process outlives its task or its host",
        _ => "a process that detaches itself, or whose host is killed, keeps running",
    };
    format!("{level}: {meaning}")
}

fn command(words: &[String]) -> Result<String> {
    let program = words.first().context("it is empty")?;
    let path = find_program(program).with_context(|| format!("{program} is not on the PATH"))?;
    Ok(format!("{} ({})", words.join(" "), path.display()))
}
