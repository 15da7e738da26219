//! Our entry in a host's table of MCP servers.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Format, Standing, is_ours};

const NAME: &str = "tasks";
const HOST: &str = "--host";

#[derive(Debug)]
pub(crate) struct Server {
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
        let (words, own) = (command_line(&entry), command_line(&self.entry));
        if !self.is_ours(&entry) {
            return Ok(Standing::Absent);
        } else if entry["enabled"] == false {
            return Ok(Standing::Disabled);
        }
        let host = value_of(HOST, &own);
        if value_of(HOST, &words) != host {
            return Ok(Standing::Broken(format!(
                "it does not pass {HOST} {}",
                host.unwrap_or_default()
            )));
        }
        let missing = flags(&own).find(|(flag, _)| value_of(flag, &words).is_none());
        Ok(match (Standing::running(words[0]), missing) {
            (Standing::Installed, Some((flag, value))) => {
                Standing::Outdated(format!("it does not pass {flag} {value}"))
            }
            (standing, _) => standing,
        })
    }

    fn entry_in(&self, text: &str) -> Result<Value> {
        Ok(self.format.parse(text)?[self.table][NAME].clone())
    }

    fn is_ours(&self, entry: &Value) -> bool {
        let (words, own) = (command_line(entry), command_line(&self.entry));
        // A program of another name is ours if it is started as setup starts it: `mcp --host NAME`.
        words.contains(&"mcp") && (is_ours(words[0], own[0]) || words.get(1..4) == own.get(1..4))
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

/// The value of a flag, in lower case.
fn value_of(flag: &str, words: &[&str]) -> Option<String> {
    let mut words = words.iter().flat_map(|word| word.splitn(2, '='));
    words.find(|&word| word == flag).and(words.next()).map(str::to_lowercase)
}

/// The flags in a command line of our own making, each with its value.
fn flags<'a>(words: &[&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    words.windows(2).filter(|pair| pair[0].starts_with("--")).map(|pair| (pair[0], pair[1]))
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
            for (flag, value) in flags(&texts(wanted)) {
                let is_flag =
                    |it: &Value| it.as_str().and_then(|it| it.split('=').next()) == Some(flag);
                let place = match words.iter().position(is_flag) {
                    None => words.len()..words.len(),
                    // Only the host must be ours. Any other value is the user's choice.
                    Some(_) if flag != HOST => continue,
                    Some(_) if value_of(flag, &texts(&words)).as_deref() == Some(value) => continue,
                    Some(at) if words[at] == flag => at..words.len().min(at + 2),
                    Some(at) => at..at + 1,
                };
                words.splice(place, [flag.into(), value.into()]);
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
