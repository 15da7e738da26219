//! Reading a line of input as a request. Each begins as a valid one, which the input then changes.

use serde_json::{Value, json};

/// What earlier answers have held, whoever they were for.
#[derive(Default)]
pub(crate) struct Seen {
    task_ids: Vec<Value>,
    receipt: Value,
    digest: Value,
}

impl Seen {
    pub(crate) fn note(&mut self, result: &Value) {
        let ids = [&result["task"]["id"], &result["tasks"][0]["id"]];
        self.task_ids.extend(ids.into_iter().filter(|id| id.is_string()).cloned());
        for (name, latest) in [("receipt", &mut self.receipt), ("digest", &mut self.digest)] {
            if result[name].is_string() {
                *latest = result[name].clone();
            }
        }
    }

    /// A line is a byte that picks the request, one that picks its owner and task, and changes such
    /// as `&wait_ms=1&arguments.label=a`.
    pub(crate) fn request(&self, line: &[u8]) -> Option<(&'static str, Value)> {
        let (&[kind, whose], changes) = line.split_first_chunk()?;
        let task = &self.task_ids[usize::from(whose / 2) % self.task_ids.len()];
        let mut valid = self.valid_requests(task);
        let (method, mut params) = valid.swap_remove(usize::from(kind) % valid.len());
        params["owner"] = json!(["a", "b"][usize::from(whose % 2)]);
        for change in String::from_utf8_lossy(changes).split('&') {
            let Some((name, text)) = change.split_once('=') else { continue };
            match name.strip_prefix("arguments.") {
                Some(name) => params["arguments"].as_object_mut()?.insert(name.into(), value(text)),
                None => params.as_object_mut()?.insert(name.into(), value(text)),
            };
        }
        Some((method, params))
    }

    fn valid_requests(&self, task: &Value) -> Vec<(&'static str, Value)> {
        let call = |name: &str, arguments: Value, approved: Value| {
            ("call", json!({ "name": name, "arguments": arguments, "approved": approved }))
        };
        let start = json!({ "x_say": "hello" });
        vec![
            call("start_task", start.clone(), json!(true)),
            call("start_task", start, self.digest.clone()),
            call("start_task", json!({ "restart": task }), json!(true)),
            call("start_task", json!({ "x_say": "later", "after": [task] }), json!(true)),
            call("send_input", json!({ "task_id": task, "text": "y" }), json!(true)),
            call("read_output", json!({ "task_id": task }), Value::Null),
            call("wait_for", json!({ "task_ids": [task] }), Value::Null),
            call("get_task", json!({ "task_id": task }), Value::Null),
            call("cancel_task", json!({ "task_id": task }), Value::Null),
            call("list_tasks", json!({}), Value::Null),
            ("describe", json!({})),
            ("claim", json!({})),
            ("wake", json!({})),
            ("commit", json!({ "receipt": self.receipt })),
            ("release", json!({ "receipt": self.receipt })),
            ("user_spoke", json!({})),
            ("changes", json!({})),
            ("adopt", json!({ "label": "work" })),
            ("report", json!({ "task_id": task, "output": "half way\n" })),
            ("report", json!({ "task_id": task, "outcome": { "success": true } })),
            ("await_stop", json!({ "task_id": task })),
            ("close", json!({})),
        ]
    }
}

/// JSON, or else text. After a `*` the text is repeated, so that short inputs reach the limits.
fn value(text: &str) -> Value {
    match text.strip_prefix('*') {
        Some(text) => text.repeat(200).into(),
        None => text.parse().unwrap_or_else(|_| text.into()),
    }
}
