//! Editing JSON in place, comments and all.

use anyhow::Result;
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::Value;

/// What some host accepts beyond JSON. A file with any other extension is broken for all of them.
const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// JavaScript writes half of a surrogate pair when it cuts a string, and the parser refuses that.
/// So while a file is parsed, each such escape is swapped for other text.
const PLACEHOLDERS: [(&str, &str); 2] = [("\\ud", "\\/\u{f8ff}"), ("\\uD", "\\/\u{f8fe}")];

fn tree(text: &str) -> Result<CstRootNode> {
    let text =
        PLACEHOLDERS.iter().fold(text.to_owned(), |text, (real, other)| text.replace(real, other));
    Ok(CstRootNode::parse(&text, &OPTIONS)?)
}

pub(super) fn parse(text: &str) -> Result<Value> {
    Ok(tree(text)?.to_serde_value().unwrap_or_default())
}

/// Runs `change` on the file's top-level object.
pub(super) fn edit(text: &str, change: impl FnOnce(CstObject) -> Option<()>) -> Option<String> {
    let root = tree(text).ok()?;
    change(root.object_value_or_set())?;
    Some(
        PLACEHOLDERS.iter().fold(root.to_string(), |text, (real, other)| text.replace(other, real)),
    )
}

pub(super) fn set(text: &str, tables: &[&str], key: &str, value: &Value) -> Option<String> {
    edit(text, |root| {
        let table = tables.iter().fold(root, |table, name| table.object_value_or_set(name));
        if let (Some(old), Some(new)) = (table.array_value(key), value.as_array()) {
            // Item by item, which keeps the comments between them.
            let items = old.elements();
            for (at, new) in new.iter().enumerate() {
                match items.get(at) {
                    Some(same) if same.to_serde_value().as_ref() == Some(new) => {}
                    Some(other) => drop(other.as_string_lit()?.replace_with(input(new))),
                    None => drop(old.append(input(new))),
                }
            }
            return Some(());
        }
        match table.get(key) {
            Some(member) => member.set_value(input(value)),
            None => drop(table.append(key, input(value))),
        }
        Some(())
    })
}

pub(super) fn remove(text: &str, table: &str, key: &str) -> Option<String> {
    edit(text, |root| {
        root.object_value(table)?.get(key)?.remove();
        prune(&root, table);
        Some(())
    })
}

/// Removes the member `key` if it is a list or an object with nothing in it, not even a comment.
pub(super) fn prune(object: &CstObject, key: &str) {
    let is_empty = |node: CstNode| node.to_string().chars().all(|it| "{}[] \t\r\n".contains(it));
    if let Some(member) = object.get(key).filter(|member| member.value().is_some_and(is_empty)) {
        member.remove();
    }
}

pub(super) fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
