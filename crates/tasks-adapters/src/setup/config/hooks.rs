//! Our hooks in a host's JSON, in the shape that most hosts use:
//! `{"hooks": {EVENT: [{"matcher": PATTERN, "hooks": [HANDLER]}]}}`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde_json::{Value, json};

use super::{Format, Standing, format::table, is_ours, json};
use crate::adapter::Listener;

/// A command that the host runs on an event.
#[derive(Debug)]
pub(crate) struct Hook {
    pub(crate) listener: Listener,
    pub(crate) handler: Value,
}

impl Hook {
    /// Where this hook is in `data`: which group of its event, and which handler of that group.
    pub(crate) fn position(&self, data: &Value) -> Option<(usize, usize)> {
        let own = words(&self.handler);
        let waits = |words: &[String]| words.iter().any(|word| word == "--wait");
        let is_this = |handler: &Value| {
            let words = words(handler);
            words.get(1..3) == own.get(1..3)
                && is_ours(&words[0], &own[0])
                && waits(&words) == waits(&own)
        };
        let mut groups = data["hooks"][self.listener.event].as_array()?.iter().enumerate();
        groups.find_map(|(at, group)| {
            Some((at, group["hooks"].as_array()?.iter().position(is_this)?))
        })
    }

    fn install(&self, text: &str) -> Result<String> {
        let mut data = Format::Json.parse(text)?;
        let Some((group, at)) = self.position(&data) else {
            let mut group = json!({ "hooks": [self.handler] });
            if let Some(matcher) = self.listener.matcher {
                group["matcher"] = matcher.into();
            }
            let groups =
                table(&mut data, &["hooks"])?.entry(self.listener.event).or_insert(json!([]));
            let groups = groups.as_array_mut();
            groups
                .with_context(|| format!("its {:?} is not a list", self.listener.event))?
                .push(group.clone());
            let edited = json::edit(text, |root| {
                let groups =
                    root.object_value_or_set("hooks").array_value_or_set(self.listener.event);
                groups.append(json::input(&group));
                Some(())
            });
            return Format::Json.checked(edited, &data);
        };
        // It keeps its place, by which a host may remember what the user trusts, and the user's flags.
        let handler = &mut data["hooks"][self.listener.event][group]["hooks"][at];
        let mut changes = self.handler.as_object().cloned().unwrap_or_default();
        changes
            .retain(|key, _| handler.get(key).is_none() && !["type", "timeout"].contains(&&**key));
        let own = words(&self.handler).remove(0);
        if words(handler)[0] != own {
            let [assignments, _, rest] = around_program(handler);
            let command = [assignments, around_program(&self.handler)[1], rest].concat();
            changes.insert("command".into(), command.into());
        }
        if changes.is_empty() {
            return Ok(text.into());
        }
        changes.iter().for_each(|(key, value)| handler[key] = value.clone());
        let edited = json::edit(text, |root| {
            let groups = root.object_value("hooks")?.array_value(self.listener.event)?.elements();
            let handlers = groups.get(group)?.as_object()?.array_value("hooks")?.elements();
            let handler = handlers.get(at)?.as_object()?;
            for (key, value) in &changes {
                match handler.get(key) {
                    Some(field) => field.set_value(json::input(value)),
                    None => drop(handler.append(key, json::input(value))),
                }
            }
            Some(())
        });
        Format::Json.checked(edited, &data)
    }

    fn remove(&self, text: &str) -> Result<String> {
        let (mut text, mut data) = (text.to_string(), Format::Json.parse(text)?);
        while let Some((group, at)) = self.position(&data) {
            let groups = &mut data["hooks"][self.listener.event];
            let alone = groups[group]["hooks"].as_array().is_some_and(|it| it.len() == 1);
            let (list, index) =
                if alone { (groups, group) } else { (&mut groups[group]["hooks"], at) };
            list.as_array_mut().map(|list| list.remove(index));
            let edited = json::edit(&text, |root| {
                let events = root.object_value("hooks")?;
                let mut list = events.array_value(self.listener.event)?;
                if !alone {
                    list = list.elements().get(group)?.as_object()?.array_value("hooks")?;
                }
                list.elements().into_iter().nth(index)?.remove();
                json::prune(&events, self.listener.event);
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
    let standings = hooks.iter().map(|hook| {
        let Listener { event, optional, .. } = hook.listener;
        match hook.position(&data) {
            Some((group, at)) => {
                Standing::running(&words(&data["hooks"][event][group]["hooks"][at])[0])
            }
            None if optional => Standing::Outdated(format!("a {event} hook is missing")),
            None => Standing::Broken(format!("a {event} hook is missing")),
        }
    });
    let worst = standings.filter(|it| *it != Standing::Installed).min_by_key(Standing::works);
    Ok(worst.unwrap_or(Standing::Installed))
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
