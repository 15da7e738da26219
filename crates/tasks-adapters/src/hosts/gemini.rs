//! Gemini CLI: hooks during a turn. Nothing wakes it.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    adapter::{Adapter, Agent, CallNames, Listener, Profile, READ_ONLY_TOOLS, Sessions},
    hook::{Event, Moment},
    places::Places,
    setup::{self, Content, Format, Part, Scope, Target},
};

pub(super) struct Gemini;

const PROFILE: Profile = Profile {
    name: "gemini",
    aliases: &["gemini-cli"],
    client: "gemini-cli",
    misuses_handles: false,
    max_wait: Duration::from_secs(570),
    // It cuts the middle out of over 40,000 characters, what a hook adds included.
    max_result_bytes: 35_000,
    max_result_lines: None,
    sessions: Sessions::Changing(None),
    calls: Some(CallNames::Arguments { prefix: "mcp_tasks_" }),
    events: &[
        Listener::on("SessionStart", Moment::Resumed),
        Listener::on("BeforeAgent", Moment::Prompt),
        Listener::on("BeforeTool", Moment::BeforeCall).matching("mcp_tasks_.*").optional(),
        Listener::on("AfterTool", Moment::Step),
        Listener::on("AfterAgent", Moment::TurnEnd),
        Listener::on("PreCompress", Moment::Compacting),
    ],
};

/// Gemini CLI adds a hook's answer to the end of any tool's result, and keeps this much of the two.
const MAX_RESULT_WITH_ANSWER: usize = 63 << 10;

/// How many subagents' transcripts are looked at, the latest first, and how much of the end of each.
const MAX_TRANSCRIPTS: usize = 16;
const TRANSCRIPT_TAIL_BYTES: u64 = 1 << 20;

fn settings(places: &Places, scope: Scope) -> PathBuf {
    let root = match scope {
        Scope::User => places.folder("GEMINI_CLI_HOME", ""),
        Scope::Project => places.project.clone(),
    };
    root.join(".gemini/settings.json")
}

impl Adapter for Gemini {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn parts(&self, target: &Target) -> Vec<Part> {
        let path = settings(&target.places, target.scope);
        let entry = json!({ "command": target.program, "args": target.mcp() });
        vec![
            Part::new(path.clone(), Content::server(Format::Json, "mcpServers", entry)),
            Part::new(path, Content::Hooks(target.hooks(Duration::as_millis))),
        ]
    }

    fn advice(&self) -> String {
        format!(
            "Restart Gemini CLI. Nothing can wake it when it is idle, so the model is told to wait \
             for work that it needs.\n\
             To be spared prompts for the tools that only read, put this in \
             ~/.gemini/policies/tasks.toml:\n  \
             [[rule]]\n  mcpName = \"tasks\"\n  toolName = {}\n  decision = \"allow\"\n  priority = 100",
            json!(READ_ONLY_TOOLS)
        )
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        let files = [Scope::Project, Scope::User].map(|scope| settings(places, scope));
        let is_off = setup::first_setting(&files, "/hooksConfig/enabled") == false;
        is_off.then_some("hooksConfig.enabled is off")
    }

    /// It announces an automatic compaction before every request, even if none follows.
    fn moment(&self, event: &Event) -> Option<Moment> {
        event.listed_in(&PROFILE).filter(|_| event.text("trigger") != "auto")
    }

    fn has_room(&self, event: &Event, bytes: usize) -> bool {
        event.size_of("tool_response", "llmContent") + bytes <= MAX_RESULT_WITH_ANSWER
    }

    /// A subagent's tool hooks look just like its parent's. But before either runs a tool, it records
    /// the call in a transcript of its own.
    fn agent(&self, event: &Event) -> Agent {
        let (tool, arguments) = (event.text("tool_name"), event.value("tool_input"));
        let (transcript, session) = (event.text("transcript_path"), event.text("session_id"));
        let main = Agent::Main(event.id("session_id"));
        if [&tool, &transcript, &session].iter().any(|it| it.is_empty()) {
            return main;
        }
        let subagents = latest_files(&Path::new(&transcript).with_file_name(session));
        if subagents.is_empty() {
            return main;
        }
        // A subagent runs within its parent's latest call. One that was killed earlier still has
        // its last call marked as scheduled.
        let parents = latest_calls(transcript.as_ref());
        let since = parents.iter().filter_map(|call| call["timestamp"].as_str()).min();
        let (mut callers, mut any_runs) = (Vec::new(), false);
        for path in &subagents {
            let mut calls = latest_calls(path);
            calls.retain(|call| {
                call["status"] == "scheduled" && call["timestamp"].as_str() >= since
            });
            calls.retain(|call| call["name"] == *tool);
            any_runs |= !calls.is_empty();
            if calls.iter().any(|call| call["args"] == arguments) {
                callers.extend(path.file_stem().map(|id| id.to_string_lossy().into_owned()));
            }
        }
        let is_parents = |call: &Value| call["name"] == *tool && call["args"] == arguments;
        match callers.pop() {
            Some(id) if callers.is_empty() => Agent::Subagent(id),
            Some(_) => Agent::Unknown,
            // Another hook has changed the arguments.
            None if any_runs && !parents.iter().any(is_parents) => Agent::Unknown,
            None => main,
        }
    }
}

fn latest_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path()))).collect();
    files.sort();
    files.into_iter().rev().take(MAX_TRANSCRIPTS).map(|(_, path)| path).collect()
}

/// The tool calls of the last message in a transcript that has any.
fn latest_calls(transcript: &Path) -> Vec<Value> {
    let mut end = Vec::new();
    let _ = File::open(transcript).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TRANSCRIPT_TAIL_BYTES)))?;
        file.take(TRANSCRIPT_TAIL_BYTES).read_to_end(&mut end)
    });
    let calls =
        |line| match serde_json::from_slice::<Value>(line).ok()?.get_mut("toolCalls")?.take() {
            Value::Array(calls) => Some(calls),
            _ => None,
        };
    end.rsplit(|&byte| byte == b'\n').find_map(calls).unwrap_or_default()
}
