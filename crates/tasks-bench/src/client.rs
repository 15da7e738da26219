//! An MCP client with no thread of its own, so that it adds as little as it can to a measurement.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::lab::{Lab, until};

pub(crate) struct Client {
    child: Child,
    stdout: BufReader<ChildStdout>,
    last_id: u64,
}

impl Client {
    /// `tasks mcp`, with its default store.
    pub(crate) fn tasks(lab: &Lab, flags: &[&str]) -> Result<Self> {
        Self::start(lab.command(&lab.binary).arg("mcp").args(flags))
    }

    /// Starts a server and initializes it.
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let stdout = BufReader::new(child.stdout.take().context("no stdout")?);
        let mut client = Self { child, stdout, last_id: 0 };
        let info = json!({ "name": "bench", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info });
        let id = client.request("initialize", hello)?;
        client.finish(id)?;
        client.notify("notifications/initialized", json!({}))?;
        Ok(client)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) -> Result<()> {
        self.write(&json!({ "jsonrpc": "2.0", "method": method, "params": params }))
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        self.write(
            &json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        )?;
        Ok(self.last_id)
    }

    pub(crate) fn begin(&mut self, tool: &str, arguments: Value) -> Result<u64> {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// The next response's id and text. Only an error of the protocol is an error here.
    pub(crate) fn receive(&mut self) -> Result<(u64, String)> {
        loop {
            let mut line = String::new();
            ensure!(self.stdout.read_line(&mut line)? > 0, "the server closed its stdout");
            let message: Value = serde_json::from_str(&line)?;
            if let (Some(id), None) = (message["id"].as_u64(), message.get("method")) {
                ensure!(message.get("result").is_some(), "{message}");
                return Ok((
                    id,
                    message["result"]["content"][0]["text"].as_str().unwrap_or("").into(),
                ));
            }
        }
    }

    /// The text of this request's response.
    pub(crate) fn finish(&mut self, id: u64) -> Result<String> {
        loop {
            let (answered, text) = self.receive()?;
            if answered == id {
                return Ok(text);
            }
        }
    }

    /// Calls a tool, and checks that its result says `expected`.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value, expected: &str) -> Result<String> {
        let id = self.begin(tool, arguments)?;
        let text = self.finish(id)?;
        ensure!(text.contains(expected), "{tool} did not say {expected:?}: {text}");
        Ok(text)
    }

    /// Starts a command of `tasks`, and gives its id.
    pub(crate) fn background(&mut self, command: &str) -> Result<String> {
        let text =
            self.call("start_task", json!({ "command": command, "yield_ms": 0 }), " working")?;
        Ok(text.split(' ').next().unwrap_or_default().to_owned())
    }

    /// Closes the server's stdin, as a host does, and waits for the server to exit.
    pub(crate) fn shut_down(&mut self) -> Result<()> {
        self.child.stdin = None;
        until("the server to exit", || !matches!(self.child.try_wait(), Ok(None)))
    }

    fn write(&mut self, message: &Value) -> Result<()> {
        let stdin = self.child.stdin.as_mut().context("stdin is closed")?;
        Ok(stdin.write_all(format!("{message}\n").as_bytes())?)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
