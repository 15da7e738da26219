//! Our hooks in a host's JSON, where all hosts use one shape:
//! `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::{Value, json};

use super::{Format, Standing, format::table, is_ours, json};

/// A command that the host runs on an event.
#[derive(Debug)]
pub(crate) struct Hook {
    pub(in crate::hosts) event: &'static str,
    pub(in crate::hosts) handler: Value,
}

impl Hook {
    /// Where this hook is in `data`: which group of its event, and which handler of that group.
    pub(in crate::hosts) fn position(&self, data: &Value) -> Option<(usize, usize)> {
        let own = words(&self.handler);
        let waits = |words: &[String]| words.iter().any(|word| word == "--wait");
        let is_this = |handler: &Value| {
            let words = words(handler);
            words.get(1..3) == own.get(1..3)
                && is_ours(&words[0], &own[0])
                && waits(&words) == waits(&own)
        };
        let mut groups = data["hooks"][self.event].as_array()?.iter().enumerate();
        groups.find_map(|(at, group)| {
            Some((at, group["hooks"].as_array()?.iter().position(is_this)?))
        })
    }

    fn install(&self, text: &str) -> Result<String> {
        let mut data = Format::Json.parse(text)?;
        let Some((group, at)) = self.position(&data) else {
            let group = json!({ "hooks": [self.handler] });
            let groups = table(&mut data, &["hooks"])?.entry(self.event).or_insert(json!([]));
            let groups = groups.as_array_mut();
            groups
                .with_context(|| format!("its {:?} is not a list", self.event))?
                .push(group.clone());
            let edited = json::edit(text, |root| {
                let groups = root.object_value_or_set("hooks").array_value_or_set(self.event);
                groups.append(json::input(&group));
                Some(())
            });
            return Format::Json.checked(edited, &data);
        };
        // It keeps its place, by which Codex remembers what the user trusts, and the user's flags.
        let handler = &mut data["hooks"][self.event][group]["hooks"][at];
        let own = words(&self.handler).remove(0);
        if words(handler)[0] == own {
            return Ok(text.into());
        }
        let [assignments, _, rest] = around_program(handler);
        handler["command"] = [assignments, &shlex::try_quote(&own)?, rest].concat().into();
        let edited = json::edit(text, |root| {
            let groups = root.object_value("hooks")?.array_value(self.event)?.elements();
            let handlers = groups.get(group)?.as_object()?.array_value("hooks")?.elements();
            let command = handlers.get(at)?.as_object()?.get("command")?;
            command.set_value(json::input(&handler["command"]));
            Some(())
        });
        Format::Json.checked(edited, &data)
    }

    fn remove(&self, text: &str) -> Result<String> {
        let (mut text, mut data) = (text.to_string(), Format::Json.parse(text)?);
        while let Some((group, at)) = self.position(&data) {
            let groups = &mut data["hooks"][self.event];
            let alone = groups[group]["hooks"].as_array().is_some_and(|it| it.len() == 1);
            let (list, index) =
                if alone { (groups, group) } else { (&mut groups[group]["hooks"], at) };
            list.as_array_mut().map(|list| list.remove(index));
            let edited = json::edit(&text, |root| {
                let events = root.object_value("hooks")?;
                let mut list = events.array_value(self.event)?;
                if !alone {
                    list = list.elements().get(group)?.as_object()?.array_value("hooks")?;
                }
                list.elements().into_iter().nth(index)?.remove();
                json::prune(&events, self.event);
                json::prune(&root, "hooks");
                Some(())
            });
            text = Format::Json.checked(edited, &data)?;
        }
        Ok(text)
    }
}

pub(super) fn install(hooks: &[Hook], text: &str) -> Result<String> {
    hooks.iter().try_fold(text.into(), |text: String, hook| hook.install(&text))
}

pub(super) fn remove(hooks: &[Hook], text: &str) -> Result<String> {
    hooks.iter().try_fold(text.into(), |text: String, hook| hook.remove(&text))
}

pub(super) fn standing(hooks: &[Hook], text: &str) -> Result<Standing> {
    let data = Format::Json.parse(text)?;
    if hooks.iter().all(|hook| hook.position(&data).is_none()) {
        return Ok(Standing::Absent);
    }
    let mut standings = hooks.iter().map(|hook| match hook.position(&data) {
        Some((group, at)) => {
            Standing::running(&words(&data["hooks"][hook.event][group]["hooks"][at])[0])
        }
        None => Standing::Broken(format!("a {} hook is missing", hook.event)),
    });
    Ok(standings.find(|it| *it != Standing::Installed).unwrap_or(Standing::Installed))
}

/// The words of a handler's command, from its program on.
fn words(handler: &Value) -> Vec<String> {
    shlex::split(&around_program(handler)[1..].concat()).unwrap_or_default()
}

/// A handler's shell text in three parts: the `NAME=value` words, the program, and all the rest.
fn around_program(handler: &Value) -> [&str; 3] {
    const WORD: &str = r#"(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")"#;
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?s)^(\s*(?:\w+={WORD}*\s+)*)({WORD}*)(.*)")).expect("it is valid")
    });
    let parts = PARTS.captures(handler["command"].as_str().unwrap_or_default());
    parts.map(|parts| parts.extract().1).unwrap_or_default()
}
