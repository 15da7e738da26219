//! What one scenario works with: an owner, an empty folder, and calls that await their results.

use std::{
    error::Error,
    fmt,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::connection::{Connection, text_and_notices, tool_call};
use crate::lab::{Lab, finish};

/// How long to wait for what must come, even on a loaded machine.
pub(super) const PATIENCE_MS: u64 = 50_000;

/// The product did what its manual allows under load, so the scenario has shown nothing.
#[derive(Debug)]
pub(super) struct Inconclusive(pub(super) String);

impl fmt::Display for Inconclusive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Inconclusive {}

#[derive(Clone, Copy)]
pub(super) struct Stage<'a> {
    pub(super) lab: &'a Lab,
    pub(super) connection: &'a Connection,
    pub(super) folder: &'a Path,
    pub(super) owner: &'static str,
}

impl Stage<'_> {
    /// The same folder, for a second owner.
    pub(super) fn neighbour(self) -> Self {
        Self { owner: "neighbour", ..self }
    }

    /// Calls a tool, which must not refuse.
    pub(super) fn call(self, tool: &str, arguments: Value) -> Result<Reply> {
        let response = self.connection.ask("tools/call", tool_call(self.owner, tool, arguments))?;
        let text = text_and_notices(&response)?.0.to_owned();
        inconclusive_if_collected(&text)?;
        ensure!(!text.starts_with("error: "), "{tool} failed: {text}");
        Ok(Reply { id: text.split(' ').next().unwrap_or_default().to_owned(), text })
    }

    /// Starts a task in the folder, and waits for its first news unless `yield_ms` is given.
    pub(super) fn start(self, mut task: Value) -> Result<Reply> {
        task["cwd"] = task.get("cwd").cloned().unwrap_or(json!(self.folder));
        task["yield_ms"] = task.get("yield_ms").cloned().unwrap_or(json!(PATIENCE_MS));
        self.call("start_task", task)
    }

    /// Waits for a task's next news.
    pub(super) fn wait(self, task: &Reply) -> Result<Reply> {
        self.call("wait_for", json!({ "task_ids": [task.id], "timeout_ms": PATIENCE_MS }))
    }

    /// Waits for a line of a task's output.
    pub(super) fn wait_for(self, id: &str, pattern: &str) -> Result<Reply> {
        let wait = json!({ "task_ids": [id], "pattern": pattern, "timeout_ms": PATIENCE_MS });
        self.call("wait_for", wait)?.says("matched")
    }

    /// The response to a request of the protocol for hosts, which may be an error.
    pub(super) fn host_response(self, method: &str, mut params: Value) -> Result<Value> {
        params["owner"] = json!(self.owner);
        self.connection.ask(&format!("host/{method}"), params)
    }

    /// The result of such a request, which must not be refused.
    pub(super) fn host(self, method: &str, params: Value) -> Result<Value> {
        let response = self.host_response(method, params)?;
        inconclusive_if_collected(&response.to_string())?;
        response.get("result").cloned().with_context(|| format!("{method} failed: {response}"))
    }

    /// Stops the owner's tasks and takes their notices, so that the next scenario meets none.
    pub(super) fn clear(self) -> Result<()> {
        self.host("close", json!({}))?;
        let batch = self.host("claim", json!({}))?;
        if batch["receipt"].is_string() {
            self.host("commit", json!({ "receipt": batch["receipt"] }))?;
        }
        Ok(())
    }

    /// Makes the named pipe `gate` in the folder. A command waits at it with `read <gate`.
    pub(super) fn gate(self) -> Result<Gate> {
        let path = self.folder.join("gate");
        finish(self.lab.command("mkfifo").arg(&path))?;
        // Being a reader too, it never blocks, and keeps a line until the command comes for it.
        Ok(Gate(File::options().read(true).write(true).open(path)?))
    }

    /// The text of a file in the folder.
    pub(super) fn read(self, name: &str) -> Result<String> {
        fs::read_to_string(self.folder.join(name)).with_context(|| format!("cannot read {name}"))
    }

    /// Makes the git repository `repo` in the folder, with `tracked.txt` committed.
    pub(super) fn repository(self) -> Result<PathBuf> {
        let script = "git init -q -b main repo && cd repo && echo old >tracked.txt && git add . &&
            git -c user.name=soak -c user.email=soak@localhost commit -qm first";
        finish(self.lab.command("sh").args(["-c", script]).current_dir(self.folder))?;
        Ok(self.folder.join("repo"))
    }
}

/// The traffic's floods fill the store, so a task or its log may be collected soon after it ends.
fn inconclusive_if_collected(text: &str) -> Result<()> {
    let signs = ["there is no task", "no task has that label", "no longer in the log"];
    if signs.iter().any(|sign| text.contains(sign)) {
        bail!(Inconclusive(text.to_owned()));
    }
    Ok(())
}

pub(super) struct Gate(File);

impl Gate {
    /// Lets one `read` through, and gives it this line.
    pub(super) fn send(&mut self, line: &str) -> Result<()> {
        Ok(self.0.write_all(format!("{line}\n").as_bytes())?)
    }
}

/// A tool's result about one task, without the notices that rode on it.
pub(super) struct Reply {
    pub(super) id: String,
    pub(super) text: String,
}

impl Reply {
    /// Fails unless it has this phrase.
    pub(super) fn says(self, phrase: &str) -> Result<Self> {
        ensure!(self.text.contains(phrase), "{phrase:?} is not in: {}", self.text);
        Ok(self)
    }

    /// The lines of all its blocks of output.
    pub(super) fn output(&self) -> Vec<&str> {
        let blocks = self.text.split("<output>\n").filter_map(|part| part.split_once("</output>"));
        blocks.flat_map(|(output, _)| output.lines()).collect()
    }

    /// The rest of the line that begins with this, such as `activity: `.
    pub(super) fn line(&self, start: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix(start))
    }
}
