//! Editing TOML in place, comments and all.

use anyhow::Result;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

pub(super) fn parse(text: &str) -> Result<Value> {
    Ok(toml_edit::de::from_str(text)?)
}

pub(super) fn set(text: &str, tables: &[&str], key: &str, value: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    // A new table goes last, and comments at the end of the file stay above it.
    let mut tail = None;
    if value.is_object() && !document.get(tables[0]).is_some_and(Item::is_inline_table) {
        tail = document.trailing().as_str().filter(|it| !it.is_empty()).map(String::from);
        document.set_trailing("");
    }
    let mut table = document.as_item_mut();
    for name in tables {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        table = table.as_table_like_mut()?.entry(name).or_insert(Item::Table(implicit));
    }
    let (mut item, inline) = (Item::Value(convert(value)?), table.is_inline_table());
    if value.is_object() && !inline {
        let mut section = item.into_table().ok()?;
        section.set_position(Some(isize::MAX));
        if let Some(tail) = tail {
            section.decor_mut().set_prefix(tail + "\n");
        }
        item = Item::Table(section);
    }
    let slot = table.as_table_like_mut()?.entry(key).or_insert(Item::None);
    if let (Some(old), Some(new)) = (slot.as_array_mut(), item.as_array()) {
        // Item by item, which keeps the comments between them.
        for (at, new) in new.iter().enumerate() {
            match old.get(at) {
                Some(same) if same.as_str() == new.as_str() => {}
                Some(_) => drop(old.replace(at, new.clone())),
                None => old.push(new.clone()),
            }
        }
        return Some(document.to_string());
    }
    if let (Some(old), Some(new)) = (slot.as_value(), item.as_value_mut()) {
        *new.decor_mut() = old.decor().clone();
    }
    *slot = item;
    Some(document.to_string())
}

pub(super) fn remove(text: &str, table: &str, key: &str) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    // The parser counts the comments above a header as part of its table. They are not ours, so the
    // table is cut out of the text, from its header to the end of its last value.
    let parsed = toml_edit::Document::parse(text).ok()?;
    if let Some(section) = parsed.get(table)?.get(key)?.as_table().filter(|it| !it.is_dotted()) {
        let mut cuts = Vec::new();
        sections(section, &mut cuts);
        cuts.sort();
        let mut text = text.to_string();
        for (start, end) in cuts.into_iter().rev() {
            let end = text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
            let blank_above = usize::from(text[..start].ends_with("\n\n"));
            text.replace_range(start - blank_above..end, "");
        }
        return Some(text);
    }
    document.get_mut(table)?.as_table_like_mut()?.remove(key);
    Some(document.to_string())
}

/// Adds where `table` and each table under it starts and ends.
fn sections(table: &Table, found: &mut Vec<(usize, usize)>) {
    if let Some(header) = table.span().filter(|_| !table.is_implicit() && !table.is_dotted()) {
        let ends = table.get_values().into_iter().filter_map(|(_, value)| Some(value.span()?.end));
        found.push((header.start, ends.max().unwrap_or(header.end)));
    }
    table.iter().filter_map(|(_, item)| item.as_table()).for_each(|it| sections(it, found));
}

fn convert(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64()?.into(),
        Value::String(text) => text.into(),
        Value::Array(items) => {
            let mut array: toml_edit::Array = items.iter().map(convert).collect::<Option<_>>()?;
            if array.len() > 8 {
                for (_, item) in array.iter_mut().enumerate().filter(|(at, _)| at % 3 == 0) {
                    item.decor_mut().set_prefix("\n  ");
                }
                array.set_trailing("\n");
                array.set_trailing_comma(true);
            }
            array.into()
        }
        Value::Object(map) => {
            map.iter().map(|(key, it)| Some((key, convert(it)?))).collect::<Option<_>>()?
        }
    })
}
