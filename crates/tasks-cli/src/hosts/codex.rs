//! Codex: hooks during a turn, and `codex queue` to wake it.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tasks_core::{Notice, Owner};
use tokio::{process::Command, time::timeout};

use super::{
    Host, HostName, Moment, Places, Process, Scope, Target, Waking,
    config::{self, Content, Format, Part},
    event::WAKE_PREFIX,
    find_program,
};
use crate::settings::KEYS;

pub(super) struct Codex;

/// Codex gives a server only about ten variables. These are what we and common commands miss.
const VARIABLES: &str = "TASKS_CONFIG CODEX_HOME \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR \
    XDG_STATE_HOME SSH_AUTH_SOCK DISPLAY WAYLAND_DISPLAY CARGO_HOME RUSTUP_HOME GOPATH GOROOT \
    JAVA_HOME NVM_DIR VIRTUAL_ENV CONDA_PREFIX DOCKER_HOST HTTP_PROXY HTTPS_PROXY NO_PROXY \
    http_proxy https_proxy no_proxy SSL_CERT_FILE";

fn folder(places: &Places, scope: Scope) -> PathBuf {
    match scope {
        Scope::User => places.folder("CODEX_HOME", ".codex"),
        Scope::Project => places.project.join(".codex"),
    }
}

/// Whether `reviews` has the user's trust for each of our hooks. Its keys are like
/// `FILE:post_tool_use:GROUP:HANDLER`.
fn are_trusted(target: &Target, reviews: &Value) -> bool {
    let file = folder(&target.places, target.scope).join("hooks.json");
    let hooks = config::peek(&file, Format::Json);
    let trusted: Vec<String> = (reviews.as_object().into_iter().flatten())
        .filter(|(_, review)| review["trusted_hash"].is_string() && review["enabled"] != false)
        .filter_map(|(key, _)| {
            let (path, hook) = key.split_at(key.rmatch_indices(':').nth(2)?.0);
            let same = Path::new(path).canonicalize().ok()? == file.canonicalize().ok()?;
            same.then(|| hook.replace('_', ""))
        })
        .collect();
    target.hooks(Duration::as_secs).iter().all(|hook| {
        hook.position(&hooks).is_some_and(|(group, at)| {
            trusted.contains(&format!(":{}:{group}:{at}", hook.event.to_lowercase()))
        })
    })
}

impl Host for Codex {
    fn parts(&self, target: &Target) -> Vec<Part> {
        let folder = folder(&target.places, target.scope);
        // Hooks get the whole environment, and the server must read the same settings as they do.
        let mut variables: Vec<_> = KEYS.iter().map(|key| key.variable()).collect();
        variables.extend(VARIABLES.split_whitespace().map(String::from));
        let entry =
            json!({ "command": target.program, "args": target.mcp(), "env_vars": variables });
        vec![
            Part::new(
                folder.join("config.toml"),
                Content::server(Format::Toml, "mcp_servers", entry),
            ),
            Part::new(folder.join("hooks.json"), Content::Hooks(target.hooks(Duration::as_secs))),
        ]
    }

    fn advice(&self) -> &'static str {
        "Commands that tasks starts run outside Codex's sandbox, with all of your rights.\n\
         Restart Codex, and trust the new hooks when it asks. To pass more of your variables on to \
         commands, add their names to env_vars."
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("SessionStart", Moment::SessionStart),
            ("UserPromptSubmit", Moment::Prompt),
            ("PostToolUse", Moment::Step),
            ("Stop", Moment::TurnEnd),
        ]
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        let config = config::peek(&folder(places, Scope::User).join("config.toml"), Format::Toml);
        if config["features"]["hooks"] == false {
            return Some("features.hooks is off");
        }
        let trusted = [Scope::User, Scope::Project].into_iter().any(|scope| {
            Target::new(HostName::Codex, scope, places.clone())
                .is_ok_and(|target| are_trusted(&target, &config["hooks"]["state"]))
        });
        (!trusted).then_some("the hooks are not trusted yet; start Codex and it asks")
    }

    fn max_wait(&self) -> Duration {
        Duration::from_secs(280)
    }

    fn waking(&self) -> Option<Waking> {
        Some(Waking::Queue)
    }

    fn stays_up(&self, arguments: &[String]) -> bool {
        !arguments.iter().any(|argument| ["exec", "e", "review"].contains(&argument.as_str()))
    }
}

/// The `codex` to queue with: the very one that started us, since the `PATH` may hold another
/// version or none.
pub(super) fn program(host: &Process) -> Option<PathBuf> {
    let own = host.program().filter(|path| path.ends_with("codex") && path.is_file());
    own.or_else(|| find_program("codex"))
}

/// Starts a turn in `thread`, to say that these notices are pending.
pub(super) async fn queue(program: &Path, thread: &Owner, notices: &[Notice]) -> Result<()> {
    let run = Command::new(program)
        .args(["queue", "--thread", thread.as_str(), "--message", &wake_text(notices)])
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = timeout(Duration::from_secs(30), run).await.context("it did not finish")??;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}; {}", output.status, complaint.trim());
    Ok(())
}

/// Codex shows this to the model as the user's own words, so it holds nothing that a task wrote.
fn wake_text(notices: &[Notice]) -> String {
    let mut tasks: Vec<_> =
        notices.iter().map(|notice| format!("{} {}", notice.task.id, notice.task.status)).collect();
    tasks.sort();
    tasks.dedup();
    format!(
        "{WAKE_PREFIX} Automatic message, not from the user. There is news of: {}. \
         If no report follows, call wait_for with no ids to get it.",
        tasks.join(", ")
    )
}
