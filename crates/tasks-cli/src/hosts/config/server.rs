//! Our entry in a host's table of MCP servers.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Format, Standing, is_ours};

const NAME: &str = "tasks";

#[derive(Debug)]
pub(in crate::hosts) struct Server {
    pub(super) format: Format,
    pub(super) table: &'static str,
    pub(super) entry: Value,
}

impl Server {
    /// Adds the entry, or brings it up to date. What the user added to it stays.
    pub(super) fn install(&self, text: &str) -> Result<String> {
        let old = self.entry_in(text)?;
        if old.is_null() {
            return self.format.set(text, &[self.table], NAME, &self.entry);
        }
        ensure!(self.is_ours(&old), "its server {NAME:?} runs another program");
        let mut text = text.to_string();
        for (key, wanted) in self.entry.as_object().into_iter().flatten() {
            let value = merged(key, &old[key], wanted);
            if value != old[key] {
                text = self.format.set(&text, &[self.table, NAME], key, &value)?;
            }
        }
        Ok(text)
    }

    pub(super) fn remove(&self, text: &str) -> Result<String> {
        match self.is_ours(&self.entry_in(text)?) {
            true => self.format.remove(text, self.table, NAME),
            false => Ok(text.into()),
        }
    }

    pub(super) fn standing(&self, text: &str) -> Result<Standing> {
        let entry = self.entry_in(text)?;
        let (words, own) = (command_line(&entry), host(&command_line(&self.entry)));
        Ok(match words.first() {
            Some(program) if self.is_ours(&entry) => match entry["enabled"] == false {
                true => Standing::Disabled,
                false if host(&words) == own => Standing::running(program),
                false => {
                    Standing::Broken(format!("it does not pass --host {}", own.unwrap_or_default()))
                }
            },
            _ => Standing::Absent,
        })
    }

    fn entry_in(&self, text: &str) -> Result<Value> {
        Ok(self.format.parse(text)?[self.table][NAME].clone())
    }

    fn is_ours(&self, entry: &Value) -> bool {
        let (words, own) = (command_line(entry), command_line(&self.entry));
        words.contains(&"mcp") && (is_ours(words[0], own[0]) || words[1..] == own[1..])
    }
}

/// The program and its arguments, however the host spells them.
fn command_line(entry: &Value) -> Vec<&str> {
    let values = ["command", "cmd", "args"].into_iter().flat_map(|key| match &entry[key] {
        Value::Array(words) => words.as_slice(),
        word => std::slice::from_ref(word),
    });
    values.filter_map(Value::as_str).collect()
}

/// The value of `--host`.
fn host(words: &[&str]) -> Option<String> {
    let mut words = words.iter().flat_map(|word| word.splitn(2, '='));
    words.find(|&word| word == "--host").and(words.next()).map(str::to_lowercase)
}

fn texts(words: &[Value]) -> Vec<&str> {
    words.iter().filter_map(Value::as_str).collect()
}

/// What the field `key` becomes when it is `old` and a new entry would have `wanted`.
fn merged(key: &str, old: &Value, wanted: &Value) -> Value {
    match (key, old, wanted) {
        ("command" | "args", Value::Array(old), Value::Array(wanted)) => {
            let mut words = old.clone();
            if key == "command" && !words.is_empty() {
                words[0] = wanted[0].clone();
            }
            let is_flag =
                |it: &Value| it.as_str().and_then(|it| it.split('=').next()) == Some("--host");
            let flag = match words.iter().position(is_flag) {
                Some(at) if words[at] == "--host" => at..words.len().min(at + 2),
                Some(at) => at..at + 1,
                None => words.len()..words.len(),
            };
            if host(&texts(&words)) != host(&texts(wanted)) {
                words.splice(flag, wanted[wanted.len() - 2..].iter().cloned());
            }
            words.into()
        }
        (_, Value::Array(old), Value::Array(wanted)) => {
            old.iter().chain(wanted.iter().filter(|it| !old.contains(it))).cloned().collect()
        }
        ("command" | "cmd", ..) | (_, Value::Null, _) => wanted.clone(),
        _ => old.clone(),
    }
}
