//! `tasks doctor`: what is installed, and which routes lead from a task to a model.

use std::{env, fmt::Display, path::Path, process::ExitCode, time::Duration};

use anyhow::{Context, Error, Result, anyhow, ensure};
use tasks_adapters::{Host, Standing, Survey, find_program};
use tasks_bash::Containment;
use tasks_core::ListQuery;
use tasks_os::{files, tree};
use tokio::time::timeout;

use crate::{
    host_argument, login_path,
    output::print,
    settings::{self, Settings},
    wiring::{self, Role},
};

const STORE_TIMEOUT: Duration = Duration::from_secs(20);

/// Check the state folder, the shell and each host; exit 1 if something cannot work
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only this host
    #[arg(value_parser = host_argument::parser(), ignore_case = true)]
    host: Option<Host>,
}

/// `errors` are what is wrong with the settings. The checks use the settings that are right.
pub(crate) async fn run(args: Args, settings: &Settings, errors: Vec<Error>) -> Result<ExitCode> {
    let mut report = Report::default();
    report.heading(format_args!("tasks {}", env!("CARGO_PKG_VERSION")));
    if errors.is_empty() {
        let path = &settings.config_path;
        let absent = if path.exists() { "" } else { " (none, so the defaults apply)" };
        report.row("settings", format_args!("{}{absent}", path.display()));
    } else {
        errors.into_iter().for_each(|error| report.check("settings", Err(error)));
        report.row("settings", "the checks below use defaults for what could not be read");
    }
    settings.token_warnings().for_each(|warning| report.warn("settings", warning));
    report.check(
        "state",
        state_folder(settings).with_context(|| settings.home.display().to_string()),
    );
    if let Some(kind) = nearest_existing(&settings.home).and_then(files::network_file_system) {
        let risk = "where SQLite's locks may fail and damage the store";
        let advice = "choose a local folder with TASKS_HOME";
        report.warn("state", format!("it is on a network file system ({kind}), {risk}; {advice}"));
    }
    if settings.home.is_dir() || settings.database_url.is_some() {
        let opened = timeout(STORE_TIMEOUT, store(settings)).await;
        report.check("store", opened.unwrap_or_else(|_| Err(anyhow!("it does not answer"))));
    }
    report.row("containment", containment(wiring::bash(settings).containment()));
    report.check("shell", command(&settings.shell));
    if !settings.sandbox.is_empty() {
        report.check("sandbox", command(&settings.sandbox));
    }
    report.check("PATH", env::var("PATH").context("it is not set"));
    let login = login_path::read().await;
    match &login {
        Ok(login) => report.compare_path(
            "a server started from here",
            &env::var("PATH").unwrap_or_default(),
            login,
        ),
        Err(error) => {
            report.row("PATH", format_args!("not compared with the login shell's: {error:#}"))
        }
    }

    for &host in args.host.as_ref().map_or(Host::ALL, std::slice::from_ref) {
        report.heading(host);
        match Survey::of(host, &settings.home) {
            Ok(survey) => {
                report.host(host, &survey);
                let Ok(login) = &login else { continue };
                for path in &survey.server_paths {
                    report.compare_path("a running server", path, login);
                }
            }
            Err(error) => report.check("setup", Err(error.into())),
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

    fn warn(&mut self, name: &str, text: impl Display) {
        self.row(name, format_args!("WARNING: {text}"));
    }

    fn compare_path(&mut self, server: &str, path: &str, login: &str) {
        let missing = login_path::missing_from(path, login);
        if !missing.is_empty() {
            let folders = Vec::from_iter(missing.iter().map(|it| it.to_string_lossy())).join(", ");
            let advice = r#"shell = ["bash", "-lc"] in config.toml runs commands in a login shell"#;
            self.warn(
                "PATH",
                format!("{server} lacks {folders}, which the login shell has; {advice}"),
            );
        }
    }

    fn host(&mut self, host: Host, survey: &Survey) {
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
    let nearest = nearest_existing(home).context("it cannot be reached")?;
    let advice = "choose another with TASKS_HOME";
    ensure!(nearest.is_dir(), "{} is not a folder; {advice}", nearest.display());
    tempfile::tempfile_in(nearest).with_context(|| format!("cannot write there; {advice}"))?;
    let note = match files::is_open_to_others(nearest)? {
        _ if nearest != home => " (made on first use)".into(),
        false => String::new(),
        true => format!(" (other users can enter it; {})", files::HOW_TO_MAKE_PRIVATE),
    };
    Ok(format!("{}{note}", home.display()))
}

/// The path itself, or else the folder in which it would be made.
fn nearest_existing(path: &Path) -> Option<&Path> {
    path.ancestors().find(|it| it.exists())
}

async fn store(settings: &Settings) -> Result<String> {
    // Opening a store removes the tasks that the limits no longer keep. With wrong settings, these
    // may be the default limits and not the user's, so lift them.
    let mut settings = settings.clone();
    let (limits, all) = (&mut settings.limits, u32::MAX);
    (limits.keep_per_owner, limits.keep_total) = (all as usize, all as usize);
    (limits.keep_for, limits.max_total_log_bytes) = (settings::MAX_DURATION, i64::MAX as u64);
    let runtime = wiring::open(&settings, Role::Passive).await?;
    let live = match settings.confined_to.clone() {
        Some(owner) => runtime.tasks(owner).list(ListQuery::live()).await?,
        None => runtime.operator().overview(ListQuery::live()).await?,
    };
    let backend = if settings.database_url.is_some() { "PostgreSQL" } else { "SQLite" };
    Ok(format!("{backend}, with {} live task(s)", live.tasks.len()))
}

fn containment(level: Containment) -> String {
    let meaning = match level {
        Containment::Supervisor | Containment::Job => "no process outlives its task or its host",
        Containment::Search => {
            "no process outlives its task or its host, but for a daemon that hides"
        }
        _ => "a process that detaches itself, or whose host is killed, keeps running",
    };
    format!("{level}: {meaning}")
}

fn command(words: &[String]) -> Result<String> {
    let program = words.first().context("it is empty")?;
    let folders = env::var_os("PATH").unwrap_or_default();
    let path = tree::find_program(program.as_ref(), env::split_paths(&folders)).ok();
    let path = path
        .filter(|it| files::is_executable(it))
        .with_context(|| format!("{program} is not on the PATH"))?;
    Ok(format!("{} ({})", words.join(" "), path.display()))
}
