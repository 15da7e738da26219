//! `tasks mcp`, on SQLite and with the supervisor.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Subject;
use crate::{client::Client, lab::Lab};

pub(super) struct Tasks {
    client: Client,
    followed: String,
    waiting: u64,
}

impl Tasks {
    pub(super) fn start(lab: &Lab) -> Result<Self> {
        // The baseline keeps a whole flood, so this does too.
        let client = Client::tasks(lab, &["--max-log-bytes", "2GiB"])?;
        Ok(Self { client, followed: String::new(), waiting: 0 })
    }
}

impl Subject for Tasks {
    fn pid(&self) -> u32 {
        self.client.pid()
    }

    fn run(&mut self, command: &str) -> Result<()> {
        let arguments = json!({ "command": command, "yield_ms": 50_000 });
        self.client.call("start_task", arguments, " completed").map(drop)
    }

    fn flood(&mut self, command: &str) -> Result<()> {
        let pattern = "FATAL|panicked|ready in";
        let arguments = json!({ "command": command, "yield_ms": 50_000, "wait_for": pattern });
        self.client.call("start_task", arguments, " completed").map(drop)
    }

    fn follow(&mut self, fifo: &Path) -> Result<()> {
        self.followed = self.client.background(&format!("cat {}", fifo.display()))?;
        Ok(())
    }

    fn expect(&mut self, line: &str) -> Result<()> {
        let arguments = json!({ "task_ids": [self.followed], "pattern": line });
        self.waiting = self.client.begin("wait_for", arguments)?;
        Ok(())
    }

    fn receive(&mut self, _: &str) -> Result<()> {
        let text = self.client.finish(self.waiting)?;
        ensure!(text.contains("matched"), "{text}");
        Ok(())
    }
}
