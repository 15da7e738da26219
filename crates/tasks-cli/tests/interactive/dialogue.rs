//! One task on a terminal, with one call for each step.

use serde_json::{Value, json};

use crate::support::{Lab, Reply, Server, eventually};

pub(crate) struct Dialogue {
    pub(crate) server: Server,
    /// The latest result.
    pub(crate) reply: Reply,
}

impl Dialogue {
    /// Returns when the command asks or ends.
    pub(crate) fn start(lab: &Lab, command: &str) -> Self {
        let mut server = lab.server(&[]);
        let reply = server.run_with(command, json!({ "pty": true }));
        Self { server, reply }
    }

    pub(crate) fn send(&mut self, mut input: Value) -> &mut Self {
        input["task_id"] = self.reply.id.clone().into();
        input["yield_ms"] = 50_000.into();
        self.reply = self.server.call("send_input", input);
        self
    }

    pub(crate) fn say(&mut self, text: &str) -> &mut Self {
        self.send(json!({ "text": text }))
    }

    pub(crate) fn press(&mut self, key: &str) -> &mut Self {
        self.send(json!({ "keys": [key] }))
    }

    /// Waits for the next prompt, after a step that ended with a match.
    pub(crate) fn until_it_asks(&mut self) {
        let get = json!({ "task_id": self.reply.id });
        eventually("a prompt", || {
            self.server.call("get_task", get.clone()).status == "input_required"
        });
    }

    /// Checks that the last step showed `text`, and ended with a question.
    #[track_caller]
    pub(crate) fn asks(&mut self, text: &str) -> &mut Self {
        let reply = &self.reply;
        assert!(reply.status == "input_required" && reply.output.contains(text), "{reply:?}");
        self
    }

    /// Checks that the last step showed `text`, and ended the command with this code.
    #[track_caller]
    pub(crate) fn ends(&mut self, code: i32, text: &str) {
        let (reply, code) = (&self.reply, format!("exit code {code}"));
        assert!(reply.details.contains(&code) && reply.output.contains(text), "{reply:?}");
    }

    pub(crate) fn screen(&mut self) -> String {
        self.server.call("read_output", json!({ "task_id": self.reply.id, "screen": true })).output
    }
}
