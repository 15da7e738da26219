//! Desktop Commander, an MCP server.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result};
use serde_json::json;

use super::Subject;
use crate::{client::Client, lab::Lab};

pub(super) struct Commander {
    client: Client,
    followed: u64,
    waiting: u64,
}

impl Commander {
    pub(super) fn start(lab: &Lab, peers: &Path) -> Result<Self> {
        // It reports telemetry and downloads a browser unless it has no network.
        let mut command = lab.command("unshare");
        command
            .args(["--map-root-user", "--net"])
            .arg(peers.join("node_modules/.bin/desktop-commander"));
        command.env("DESKTOP_COMMANDER_DISABLE_TELEMETRY", "1").stderr(Stdio::null());
        Ok(Self { client: Client::start(&mut command)?, followed: 0, waiting: 0 })
    }

    fn process(&mut self, command: &str, timeout_ms: u32) -> Result<u64> {
        let arguments =
            json!({ "command": command, "timeout_ms": timeout_ms, "shell": "/bin/bash" });
        let text = self.client.call("start_process", arguments, "PID")?;
        text.split(' ').find_map(|word| word.parse().ok()).context("no pid")
    }
}

impl Subject for Commander {
    fn pid(&self) -> u32 {
        self.client.pid()
    }

    fn run(&mut self, command: &str) -> Result<()> {
        self.process(command, 120_000).map(drop)
    }

    fn follow(&mut self, fifo: &Path) -> Result<()> {
        self.followed = self.process(&format!("cat {}", fifo.display()), 100)?;
        Ok(())
    }

    fn expect(&mut self, _: &str) -> Result<()> {
        let arguments = json!({ "pid": self.followed, "timeout_ms": 5000 });
        self.waiting = self.client.begin("read_process_output", arguments)?;
        Ok(())
    }

    fn receive(&mut self, line: &str) -> Result<()> {
        for _ in 0..100 {
            if self.client.finish(self.waiting)?.contains(line.trim_end_matches(';')) {
                return Ok(());
            }
            self.expect(line)?;
        }
        anyhow::bail!("Desktop Commander never showed {line:?}")
    }
}
