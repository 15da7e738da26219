//! Editing block-style YAML by its lines, so that no other line changes.

use std::ops::Range;

use anyhow::Result;
use serde_json::{Value, json};

pub(super) fn parse(text: &str) -> Result<Value> {
    Ok(serde_norway::from_str(text)?)
}

pub(super) fn set(text: &str, tables: &[&str], key: &str, value: &Value) -> Option<String> {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    if let Some(last) = lines.last_mut().filter(|line| !line.ends_with('\n')) {
        last.push('\n');
    }
    let path = [tables, &[key]].concat();
    let (mut block, mut indent) = (0..lines.len(), 0);
    for (depth, name) in path.iter().enumerate() {
        indent = lines[block.clone()].iter().find_map(|it| indent_of(it)).unwrap_or(indent);
        let place = match find(&lines, block.clone(), name) {
            Some(entry) if depth < tables.len() => {
                open_empty_table(&mut lines[entry.start]);
                (block, indent) = (entry.start + 1..entry.end, indent + 2);
                continue;
            }
            Some(entry) => entry,
            None => block.end..block.end,
        };
        let value = path[depth + 1..].iter().rfold(value.clone(), |it, key| json!({ *key: it }));
        lines.splice(place, [render(name, &value, indent)]);
        break;
    }
    Some(lines.concat())
}

pub(super) fn remove(text: &str, table: &str, key: &str) -> Option<String> {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    let table = find(&lines, 0..lines.len(), table)?;
    let entry = find(&lines, table.start + 1..table.end, key)?;
    let alone = entry.len() + 1 == table.len() && !lines[table.start].contains('#');
    lines.drain(if alone { table } else { entry });
    Some(lines.concat())
}

/// The indentation of a line that holds data.
fn indent_of(line: &str) -> Option<usize> {
    let data = line.trim_start();
    let skipped = data.is_empty() || data.starts_with('#') || line.starts_with("---");
    (!skipped).then(|| line.len() - data.len())
}

/// The lines of the entry `key` among the entries in `block`, up to the last that holds data.
fn find(lines: &[String], block: Range<usize>, key: &str) -> Option<Range<usize>> {
    let mut data = block.filter_map(|at| Some((at, indent_of(&lines[at])?))).peekable();
    let &(_, level) = data.peek()?;
    let names_key = |line: &str| {
        line.split_once(':').is_some_and(|(name, _)| name.trim().trim_matches(['"', '\'']) == key)
    };
    let (start, _) = data.find(|&(at, indent)| indent == level && names_key(&lines[at]))?;
    // A list may stand at the same level as its key.
    let body =
        data.take_while(|&(at, indent)| indent > level || lines[at].trim().starts_with("- "));
    Some(start..body.last().map_or(start, |(at, _)| at) + 1)
}

/// Turns `key: {}` into `key:`, so that entries can follow.
fn open_empty_table(line: &mut String) {
    if let Some((key, rest)) = line.split_once(':')
        && let Some(rest) = ["{}", "null", "~"].iter().find_map(|it| rest.trim().strip_prefix(it))
    {
        *line = format!("{key}:{rest}\n");
    }
}

/// Tables become blocks. Anything else is written as JSON, which is also YAML.
fn render(key: &str, value: &Value, indent: usize) -> String {
    let head = format!("{:indent$}{key}:", "");
    match value.as_object() {
        Some(table) => table
            .iter()
            .fold(head + "\n", |text, (key, value)| text + &render(key, value, indent + 2)),
        None => format!("{head} {value}\n"),
    }
}
