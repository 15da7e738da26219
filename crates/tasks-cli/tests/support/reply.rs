//! A tool's result text, split into its parts.

use std::{fmt, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

static TASK_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?m)^([a-z_]+-[a-z0-9]{6}) ([a-z_]+)(.*)$").unwrap());
static OUTPUT: LazyLock<Regex> = LazyLock::new(|| block("output"));
static NOTICES: LazyLock<Regex> = LazyLock::new(|| block("task-notices"));

/// One tool result. `id`, `status` and `details` are those of its first task, or empty.
#[derive(Clone)]
pub(crate) struct Reply {
    pub(crate) text: String,
    pub(crate) is_error: bool,
    pub(crate) output: String,
    /// The text without output and notices.
    pub(crate) body: String,
    pub(crate) id: String,
    pub(crate) status: String,
    pub(crate) details: String,
    pub(crate) tasks: Vec<TaskLine>,
    pub(crate) notices: Vec<TaskLine>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TaskLine {
    pub(crate) id: String,
    pub(crate) status: String,
    pub(crate) details: String,
}

impl Reply {
    /// Reads the `result` of a `tools/call`.
    #[track_caller]
    pub(crate) fn new(result: &Value) -> Self {
        let blocks = result["content"].as_array().unwrap_or_else(|| panic!("no content: {result}"));
        let text: String = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
        let outside = OUTPUT.replace_all(&text, "");
        let body = NOTICES.replace_all(&outside, "").into_owned();
        let (tasks, notices) = (task_lines(&body), task_lines(&contents(&NOTICES, &outside)));
        let TaskLine { id, status, details } = tasks.first().cloned().unwrap_or_default();
        let (is_error, output) = (result["isError"] == true, contents(&OUTPUT, &text));
        Self { text, is_error, output, body, id, status, details, tasks, notices }
    }

    /// The value of the line `name: value`.
    #[track_caller]
    pub(crate) fn field(&self, name: &str) -> String {
        let value = self.body.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name} line in {self:?}")).to_owned()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text[..self.text.floor_char_boundary(2_000)].fmt(f)
    }
}

fn block(tag: &str) -> Regex {
    Regex::new(&format!("(?ms)^<{tag}>\n(.*?)^</{tag}>$")).unwrap()
}

fn contents(block: &Regex, text: &str) -> String {
    block.captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn task_lines(text: &str) -> Vec<TaskLine> {
    let lines = TASK_LINE.captures_iter(text).map(|found| found.extract().1.map(String::from));
    lines.map(|[id, status, details]| TaskLine { id, status, details }).collect()
}
