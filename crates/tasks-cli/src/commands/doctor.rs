//! `tasks doctor`: what is installed, and which routes lead from a task to a model.

use std::{
    collections::HashSet, env, fmt::Display, os::unix::fs::PermissionsExt, process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use tasks_bash::Containment;
use tasks_core::ListQuery;
use tokio::time::timeout;

use crate::{
    hosts::{HostName, Places, Records, Routes, config::Standing, find_program},
    output::print,
    settings::Settings,
    wiring::{self, Role},
};

/// Check the state folder, the shell and each host; exit 1 if something cannot work
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this host
    #[arg(value_enum, ignore_case = true)]
    host: Option<HostName>,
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

    let (places, records) = (Places::here()?, Records::load(&settings.home));
    for &name in HostName::value_variants() {
        if args.host.is_none_or(|only| only == name) {
            report.host(name, &Routes::survey(name, &places)?, &records);
        }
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

    fn host(&mut self, name: HostName, routes: &Routes, records: &Records) {
        self.heading(name);
        match find_program(&name.to_string()) {
            Some(path) => self.row("program", path.display()),
            None => self.row("program", "not on the PATH"),
        }
        let mut present = routes.parts.iter().filter(|it| it.2 != Standing::Absent).peekable();
        if present.peek().is_none() {
            return self.row("setup", format_args!("none; run `tasks setup {name}`"));
        }
        // In the home folder, the project's files are the user's.
        let mut listed = HashSet::new();
        for (_, part, standing) in present.filter(|it| listed.insert((&it.1.path, it.1.role()))) {
            let path = part.path.display();
            let finding = match standing {
                Standing::Broken(why) => Err(anyhow!("{path}: {why}; run `tasks setup {name}`")),
                Standing::Disabled => Ok(format!("{path} (switched off)")),
                _ => Ok(path.to_string()),
            };
            self.check(part.role().as_str(), finding);
        }
        for (route, live) in routes.table() {
            match live {
                Ok(()) => self.row("live", route),
                Err(why) => self.row("off", format_args!("{route}: {why}")),
            }
        }
        let servers: Vec<_> = records.0.iter().filter(|it| it.name == Some(name)).collect();
        if !servers.is_empty() {
            let (all, waking) = (servers.len(), servers.iter().filter(|it| it.wakes).count());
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
