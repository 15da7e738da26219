//! Helpers that act as an agent host: this test process is the host of every server that it starts.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::support::{BINARY, Lab, Server, eventually, gate};

/// Runs a hook that must succeed, and gives its answer, or null if it printed nothing.
pub(crate) fn hook(lab: &Lab, host: &str, input: Value) -> Value {
    let answer = lab.cli_with_input(&["hook", host], &input.to_string()).ok();
    if answer.is_empty() { Value::Null } else { serde_json::from_str(&answer).unwrap() }
}

pub(crate) fn event(session: &str, name: &str) -> Value {
    json!({ "session_id": session, "hook_event_name": name })
}

/// `event` with one more field.
pub(crate) fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

/// What an answer shows to the model.
pub(crate) fn shown(answer: &Value) -> &str {
    let context = answer["hookSpecificOutput"]["additionalContext"].as_str();
    context.or(answer["reason"].as_str()).unwrap_or_default()
}

/// A server whose calls name the conversation `thread`, as Codex's do.
pub(crate) fn in_thread(mut server: Server, thread: &str) -> Server {
    server.meta = Some(json!({ "threadId": thread }));
    server
}

/// A server whose host is a shell with these arguments, and so can have a mode and can be killed.
pub(crate) fn server_under_host(lab: &Lab, flags: &str, arguments: &[&str]) -> Server {
    let mut host = lab.program("bash");
    host.args(["-c", &format!("\"$0\" mcp {flags}; true"), BINARY]).args(arguments);
    let mut server = Server::spawn(host);
    server.initialize("2025-06-18", json!({}));
    server
}

/// Starts a task that runs until [`finish`].
pub(crate) fn begin(server: &mut Server, options: Value) -> String {
    let command = format!("{}; echo printed", gate(&format!("go-{}", server.pid())));
    server.start_with(&command, options).id
}

/// Ends the task that [`begin`] started, without a tool call that could carry its notice.
pub(crate) fn finish(lab: &Lab, server: &Server, id: &str) {
    let gate = format!("go-{}", server.pid());
    lab.touch(&gate);
    eventually("the task's end", || lab.status(id) == "completed");
    fs::remove_file(lab.dir.join(gate)).unwrap();
}

/// A task whose outcome is pending.
pub(crate) fn finished(lab: &Lab, server: &mut Server, options: Value) -> String {
    let id = begin(server, options);
    finish(lab, server, &id);
    id
}

/// Writes a file under the lab's home.
pub(crate) fn write(lab: &Lab, path: &str, text: impl AsRef<[u8]>) {
    let path = lab.root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub(crate) fn read(lab: &Lab, path: &str) -> String {
    fs::read_to_string(lab.root.join(path)).unwrap()
}

/// A lab whose `PATH` has no real host. With `script`, it has that as its `codex`.
pub(crate) fn lab_with_codex(script: Option<&str>) -> Lab {
    let mut lab = Lab::new();
    let folder = lab.root.join("bin");
    let inherited = std::env::split_paths(&lab.env["PATH"]).filter(|it| !it.join("codex").exists());
    let path = std::env::join_paths([folder.clone()].into_iter().chain(inherited)).unwrap();
    lab.env.insert("PATH".into(), path.into_string().unwrap());
    if let Some(script) = script {
        write(&lab, "bin/codex", format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(folder.join("codex"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    lab
}
