//! Codex: hooks during a turn, `codex queue` to wake it, and `codex sandbox` to confine commands.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tasks_core::{Error, Owner, Sandbox, async_trait};
use tasks_os::{shell::program_name, tree::sandbox_shell};
use tokio::{process::Command, sync::Mutex, time::timeout};
use tool_tasks::text::one_line;

use crate::{
    adapter::{
        Adapter, Agent, Lifetime, Listener, Messenger, Meta, Profile, Sandboxes, Sessions,
        WakeRoute,
    },
    hook::Moment,
    hosts::Host,
    places::{Places, find_program},
    process::Process,
    setup::{self, Content, Format, Part, Scope, Target},
};

pub(super) struct Codex;

const PROFILE: Profile = Profile {
    name: "codex",
    aliases: &[],
    client: "codex-mcp-client",
    misuses_handles: false,
    max_wait: Duration::from_secs(280),
    // It keeps 12,000 bytes, a heading of its own included.
    max_result_bytes: 11_800,
    max_result_lines: None,
    sessions: Sessions::Several,
    calls: None,
    events: &[
        Listener::on("SessionStart", Moment::Resumed),
        Listener::on("UserPromptSubmit", Moment::Prompt),
        Listener::on("PostToolUse", Moment::Step),
        Listener::on("Stop", Moment::TurnEnd),
    ],
};

/// Codex gives a server only about ten variables. We and common commands need these too.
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
    let hooks = setup::read_settings(&file, Format::Json);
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
            trusted.contains(&format!(":{}:{group}:{at}", hook.listener.event.to_lowercase()))
        })
    })
}

impl Adapter for Codex {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn parts(&self, target: &Target) -> Vec<Part> {
        let folder = folder(&target.places, target.scope);
        // Hooks get the whole environment, and the server must read the same settings as they do.
        let mut variables = target.variables.clone();
        variables.extend(VARIABLES.split_whitespace().map(String::from));
        // A flag, because an older `tasks` would refuse a key that it does not know in its settings.
        let args = [target.mcp(), vec!["--host-sandbox".into(), "follow".into()]].concat();
        let entry = json!({ "command": target.program, "args": args, "env_vars": variables });
        let server = Content::server(Format::Toml, "mcp_servers", entry);
        vec![
            Part::new(folder.join("config.toml"), server),
            Part::new(folder.join("hooks.json"), Content::Hooks(target.hooks(Duration::as_secs))),
        ]
    }

    fn advice(&self) -> String {
        let sandbox = match sandbox_shell() {
            Ok(_) => "Commands run under the sandbox that you choose in Codex",
            Err(_) => "On Windows, commands are refused while Codex's sandbox is on",
        };
        format!(
            "{sandbox}. To run them outside Codex's \
         sandbox, with all of your rights, set --host-sandbox to off in the server's args.\n\
         Restart Codex, and trust the new hooks when it asks. It needs no rule for the tools that \
         only read, since it runs them without asking. To pass more of your variables on to \
         commands, add their names to env_vars."
        )
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        let config =
            setup::read_settings(&folder(places, Scope::User).join("config.toml"), Format::Toml);
        if config["features"]["hooks"] == false {
            return Some("features.hooks is off");
        }
        let trusted = [Scope::User, Scope::Project].into_iter().any(|scope| {
            Target::new(Host(&Self), scope, places.clone())
                .is_ok_and(|target| are_trusted(&target, &config["hooks"]["state"]))
        });
        (!trusted).then_some("the hooks are not trusted yet; start Codex and it asks")
    }

    fn starts_with_a_turn(&self) -> bool {
        true
    }

    fn caller(&self, meta: &Meta) -> Option<Agent> {
        let thread = meta.get("threadId")?.as_str().filter(|id| !id.is_empty())?.to_owned();
        let turn = meta.get("x-codex-turn-metadata");
        Some(match turn.is_some_and(|turn| turn["thread_source"] == "subagent") {
            true => Agent::Subagent(thread),
            false => Agent::Main(Some(thread)),
        })
    }

    fn lifetime(&self, arguments: &[String]) -> Lifetime {
        Lifetime::exits_with(&["exec", "e", "review"], arguments)
    }

    fn wake_obstacle(&self, _: &Places, _: Option<&'static str>) -> Option<&'static str> {
        find_program("codex").is_none().then_some("codex is not on the PATH")
    }

    /// Messages go through the `codex` that started us, since the `PATH` may hold another version.
    fn wake_route(&self, host: &Process, _: &Places) -> Option<WakeRoute> {
        let own = host.program().filter(|path| program_name(path) == "codex" && path.is_file());
        Some(WakeRoute::Message(Arc::new(Queue(own.or_else(|| find_program("codex"))?))))
    }

    fn sandboxes(&self) -> Option<Box<dyn Sandboxes>> {
        Some(Box::new(CodexSandbox::default()))
    }
}

/// `codex queue`, run with this program.
struct Queue(PathBuf);

#[async_trait]
impl Messenger for Queue {
    fn speaks_as_user(&self) -> bool {
        true
    }

    async fn send(&self, thread: &Owner, text: &str) -> Result<()> {
        let arguments = ["queue", "--thread", thread.as_str(), "--message", text];
        run(Command::new(&self.0).args(arguments)).await.context("`codex queue` failed")
    }
}

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const SANDBOX_STATE: &str = "codex/sandbox-state-meta";

/// `codex sandbox` filters the environment as the user's `shell_environment_policy` says, and a
/// task's own variables travel in it. These flags undo that. Codex calls them deprecated, so they are
/// given only where they are needed.
const KEEP_VARIABLES: [&str; 4] = [
    "-c",
    "shell_environment_policy.inherit=all",
    "-c",
    "shell_environment_policy.include_only=[]",
];

/// `codex sandbox`.
#[derive(Default)]
struct CodexSandbox {
    /// The last command line that was tried and worked, and whether it needs [`KEEP_VARIABLES`].
    last_checked: Mutex<Option<(Vec<String>, bool)>>,
}

#[async_trait]
impl Sandboxes for CodexSandbox {
    fn capability(&self) -> &'static str {
        SANDBOX_STATE
    }

    async fn of_call(&self, meta: &Meta) -> tasks_core::Result<Option<Sandbox>> {
        self.prepare(meta).await.map_err(|error| {
            Error::unavailable(format!(
                "Codex's sandbox cannot be applied, so nothing was started: {}. The user can \
                 mend that, or set --host-sandbox to off in Codex's entry for this server",
                one_line(&format!("{error:#}"), 400)
            ))
        })
    }
}

impl CodexSandbox {
    async fn prepare(&self, meta: &Meta) -> Result<Option<Sandbox>> {
        let state = meta.get(SANDBOX_STATE).filter(|state| state.is_object());
        let mut state = state.context("this Codex does not report it")?.clone();
        // With `external`, Codex runs inside someone else's sandbox, and so do we.
        if matches!(state["permissionProfile"]["type"].as_str(), Some("disabled" | "external")) {
            return Ok(None);
        }
        // That file vanishes when Codex exits, which a detached task outlives.
        state["codexLinuxSandboxExe"] = Value::Null;
        let launcher = meta.get("codex/sandbox-launcher").map(|it| &it["codexExecutable"]);
        let program = launcher.and_then(Value::as_str).context("Codex did not name its program")?;
        let words = [program, "sandbox", "--sandbox-state-json", &state.to_string()];
        let words = words.map(String::from).to_vec();

        let mut last_checked = self.last_checked.lock().await;
        let keep_variables = match &*last_checked {
            Some((last, keep_variables)) if *last == words => *keep_variables,
            _ if check_sandbox(&with_flags(&words, false)).await.is_ok() => false,
            _ => check_sandbox(&with_flags(&words, true)).await.map(|()| true)?,
        };
        let sandbox = Sandbox::new(with_flags(&words, keep_variables), failure_note(&state));
        *last_checked = Some((words, keep_variables));
        Ok(Some(sandbox))
    }
}

/// `words` and the last flags of `codex sandbox`, after which a command can follow.
fn with_flags(words: &[String], keep_variables: bool) -> Vec<String> {
    let flags = KEEP_VARIABLES.into_iter().filter(|_| keep_variables).chain(["--"]);
    words.iter().cloned().chain(flags.map(String::from)).collect()
}

/// Checks that a command runs under `words`, and gets its variables.
async fn check_sandbox(words: &[String]) -> Result<()> {
    let script = r#"[ -n "$TASKS_PROBE" ] || { echo "it drops a task's variables" >&2; exit 1; }"#;
    let mut command = Command::new(&words[0]);
    run(command.args(&words[1..]).args([sandbox_shell()?, "-c", script]).env("TASKS_PROBE", "1"))
        .await
}

fn failure_note(state: &Value) -> String {
    let profile = &state["permissionProfile"];
    let entries = profile["file_system"]["entries"].as_array().into_iter().flatten();
    let files = match entries.filter(|entry| entry["access"] == "write").count() {
        _ if profile["file_system"]["type"] != "restricted" => "",
        0 => ", which allows no writes",
        _ => ", which allows writes only in the workspace and its other writable folders",
    };
    let network = match (profile["network"] == "restricted", files.is_empty()) {
        (false, _) => "",
        (true, true) => ", which allows no network, not even loopback",
        (true, false) => " and no network, not even loopback",
    };
    format!(
        "it ran under Codex's sandbox{files}{network}. If that is the cause, the user can widen \
         the sandbox with /permissions or --sandbox"
    )
}

async fn run(command: &mut Command) -> Result<()> {
    let run = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(COMMAND_TIMEOUT, run).await.context("it did not finish")??;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let last_line = complaint.trim().lines().last().unwrap_or_default();
    ensure!(output.status.success(), "{}; {last_line}", output.status);
    Ok(())
}
