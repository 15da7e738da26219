//! Qwen Code: hooks during a turn, and a message to its own inbox to wake it.

use std::{env, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tasks_core::{Owner, async_trait};
use tasks_os::socket;
use tokio::time::timeout;

use crate::{
    adapter::{
        Adapter, Agent, CallNames, Lifetime, Listener, Messenger, Profile, READ_ONLY_TOOLS,
        Sessions, WakeRoute,
    },
    hook::{Event, Moment},
    hosts::Host,
    places::Places,
    process::Process,
    setup::{self, Content, Format, Part, Scope, Target},
};

pub(super) struct Qwen;

const PROFILE: Profile = Profile {
    name: "qwen",
    aliases: &["qwen-code"],
    client: "qwen-cli",
    misuses_handles: false,
    max_wait: Duration::from_secs(280),
    // Qwen Code moves a larger result into a file, and shows a preview.
    max_result_bytes: 25_000,
    max_result_lines: None,
    sessions: Sessions::Changing(Some("QWEN_CODE_SESSION_ID")),
    calls: Some(CallNames::Arguments { prefix: "mcp__tasks__" }),
    events: &[
        Listener::on("SessionStart", Moment::Resumed),
        Listener::on("UserPromptSubmit", Moment::Prompt),
        Listener::on("PreToolUse", Moment::BeforeCall).matching("mcp__tasks__.*"),
        Listener::on("PostToolUse", Moment::Step),
        Listener::on("PostToolUseFailure", Moment::Step),
        Listener::on("Stop", Moment::TurnEnd),
        Listener::on("SubagentStop", Moment::TurnEnd),
        // After Esc, only this says that the turn is over.
        Listener::on("Notification", Moment::Idle).matching("idle_prompt"),
    ],
};

const SEND_TIMEOUT: Duration = Duration::from_secs(10);

fn settings(places: &Places, scope: Scope) -> PathBuf {
    let folder = match scope {
        Scope::User => places.folder("QWEN_HOME", ".qwen"),
        Scope::Project => places.project.join(".qwen"),
    };
    folder.join("settings.json")
}

fn both_settings(places: &Places) -> [PathBuf; 2] {
    [Scope::Project, Scope::User].map(|scope| settings(places, scope))
}

/// Why its inbox would keep a message from the model. Either file can close it.
fn inbox_obstacle(places: &Places) -> Option<&'static str> {
    both_settings(places).iter().find_map(|file| {
        let agents = &setup::read_settings(file, Format::Json)["agents"];
        let inbound = &agents["crossSessionInbound"];
        if agents["crossSessionMessaging"] == false {
            return Some("agents.crossSessionMessaging is off");
        }
        (!inbound.is_null() && inbound != "accept").then_some("agents.crossSessionInbound holds it")
    })
}

impl Adapter for Qwen {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn parts(&self, target: &Target) -> Vec<Part> {
        let path = settings(&target.places, target.scope);
        // Without `alwaysLoadTools`, the tools are hidden behind its tool search.
        let entry =
            json!({ "command": target.program, "args": target.mcp(), "alwaysLoadTools": true });
        vec![
            Part::new(path.clone(), Content::server(Format::Json, "mcpServers", entry)),
            Part::new(path, Content::Hooks(target.hooks(Duration::as_secs))),
        ]
    }

    fn advice(&self) -> String {
        format!(
            "Restart Qwen Code. To be spared prompts for the tools that only read, add these to \
             permissions.allow in its settings.json:\n  {}",
            json!(READ_ONLY_TOOLS.map(|tool| format!("mcp__tasks__{tool}")))
        )
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        let is_off = setup::first_setting(&both_settings(places), "/disableAllHooks") == true;
        is_off.then_some("disableAllHooks is set")
    }

    /// Its prompt hook also fires after each tool, with an empty prompt. No user has spoken then.
    fn moment(&self, event: &Event) -> Option<Moment> {
        event.listed_in(&PROFILE).filter(|&it| it != Moment::Prompt || !event.prompt().is_empty())
    }

    /// It puts an answer to `SessionStart` in the system prompt, where a list of live tasks would
    /// stay and turn false.
    fn reaches_model(&self, moment: Moment) -> bool {
        !moment.is_session_start()
    }

    /// A subagent's id is made from the id of the call that started it, which some models repeat.
    fn agent(&self, event: &Event) -> Agent {
        match event.id("agent_id") {
            Some(id) => Agent::Subagent(format!("{}/{id}", event.text("session_id"))),
            None => Agent::Main(event.id("session_id")),
        }
    }

    fn lifetime(&self, arguments: &[String]) -> Lifetime {
        Lifetime::exits_with(&["-p", "--prompt", "--acp", "--input-format"], arguments)
    }

    fn wake_obstacle(&self, places: &Places, hooks: Option<&'static str>) -> Option<&'static str> {
        hooks.or_else(|| inbox_obstacle(places))
    }

    /// Only an interactive Qwen Code has an inbox, whose name starts with its pid. An inbox with
    /// another name was inherited from a Qwen Code further up.
    fn wake_route(&self, host: &Process, places: &Places) -> Option<WakeRoute> {
        let socket = PathBuf::from(env::var_os("QWEN_CODE_MESSAGING_SOCKET")?);
        let pid = socket.file_name()?.to_str()?.split(|c: char| !c.is_ascii_digit()).next();
        let is_open = pid == Some(&host.pid.to_string()) && inbox_obstacle(places).is_none();
        let token = env::var("QWEN_CODE_MESSAGING_TOKEN").ok()?;
        (is_open && setup::hooks_run(Host(&Self), places))
            .then(|| WakeRoute::Message(Arc::new(Inbox { socket, token })))
    }
}

/// The socket on which Qwen Code takes messages from the processes that it started.
struct Inbox {
    socket: PathBuf,
    token: String,
}

#[async_trait]
impl Messenger for Inbox {
    fn speaks_as_user(&self) -> bool {
        false
    }

    async fn send(&self, _: &Owner, text: &str) -> Result<()> {
        let login = json!({ "msgV": 1, "type": "auth", "token": self.token });
        let message = json!({
            "msgV": 1,
            // It drops a message whose id it has seen.
            "msgId": format!("tasks-{:032x}", fastrand::u128(..)),
            "type": "user",
            "priority": "next",
            "message": { "role": "user", "content": text },
        });
        let lines = format!("{login}\n{message}\n");
        let send = socket::send(&self.socket, lines.as_bytes());
        let sent = timeout(SEND_TIMEOUT, send).await.context("it takes no message")?;
        sent.context("cannot write to Qwen Code's inbox")
    }
}
