//! Turning each form of a value that has one meaning into the form that its field declares.

use serde_json::{Value, json};
use tasks_core::{Error, Field, FieldType, Result, bounded_json};

use crate::text::one_line;

/// Whether a value only fills a slot, whatever the type of its field.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}

/// Whether a value is blank, zero or false, which for most fields is the same as leaving it out.
pub(super) fn is_unset(value: &Value) -> bool {
    is_blank(value) || value.as_f64() == Some(0.0) || *value == false
}

/// The value in its field's type, or `None` if it is blank.
pub(super) fn coerce(field: &Field, value: Value) -> Result<Option<Value>> {
    let value = match (field.field_type, value) {
        (FieldType::Integer | FieldType::Flag, Value::String(text)) => {
            let text = text.trim().to_ascii_lowercase();
            bounded_json::from_str(&text).unwrap_or(Value::String(text))
        }
        (FieldType::List | FieldType::Pairs, Value::String(text)) => {
            match bounded_json::from_str(&text) {
                Ok(parsed @ (Value::Array(_) | Value::Object(_) | Value::Null)) => parsed,
                _ => Value::String(text),
            }
        }
        // No id or status begins with a bracket, so this is a list of one.
        (FieldType::Text, Value::String(text))
            if matches!(&*field.name, "task_id" | "status") && text.starts_with('[') =>
        {
            bounded_json::from_str(&text).unwrap_or(Value::String(text))
        }
        (_, value) => value,
    };
    if is_blank(&value) {
        return Ok(None);
    }
    let (coerced, expected) = match field.field_type {
        FieldType::Integer => (integer(field, &value)?, "a whole number"),
        FieldType::Flag => (flag(&value).map(Value::Bool), "true or false"),
        FieldType::List => (list(&value), "a list of strings"),
        FieldType::Pairs => (pairs(&value), "a list of KEY=value strings"),
        FieldType::Json if !value.is_string() => (Some(json!(value.to_string())), "JSON"),
        _ => (text(&value).map(Value::String), "a string"),
    };
    match coerced {
        Some(value) => Ok(Some(value).filter(|value| !is_blank(value))),
        // What cannot be read may still be a password.
        None if field.secret || field.field_type == FieldType::Text => {
            Err(Error::invalid(format!("{} must be {expected}", field.name)))
        }
        None => {
            let given = one_line(&value.to_string(), 60);
            Err(Error::invalid(format!("{} must be {expected}, not {given}", field.name)))
        }
    }
}

fn integer(field: &Field, value: &Value) -> Result<Option<Value>> {
    match value.as_f64() {
        _ if value.is_u64() => Ok(Some(value.clone())),
        Some(number) if number < 0.0 => Err(Error::invalid(format!(
            "{} must not be negative, but is {value}; give a positive number or leave it out",
            field.name
        ))),
        Some(number) if number.fract() == 0.0 || field.name.ends_with("_ms") => {
            Ok(Some(json!(number.ceil() as u64)))
        }
        _ => Ok(None),
    }
}

fn flag(value: &Value) -> Option<bool> {
    match (value.as_str(), value.as_f64()) {
        (Some("yes"), _) | (_, Some(1.0)) => Some(true),
        (Some("no"), _) | (_, Some(0.0)) => Some(false),
        _ => value.as_bool(),
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(true) => Some(value.to_string()),
        Value::Array(items) if items.len() == 1 => text(&items[0]),
        _ => None,
    }
}

fn list(value: &Value) -> Option<Value> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !is_blank(item)).map(|item| text(item).map(Value::String)).collect()
}

fn pairs(value: &Value) -> Option<Value> {
    let Value::Object(entries) = value else { return list(value) };
    let pair = |(key, value): (&String, &Value)| {
        let value = value.as_bool().map(|flag| flag.to_string()).or_else(|| text(value))?;
        (!key.contains('=')).then(|| json!(format!("{key}={value}")))
    };
    entries.iter().filter(|(_, value)| !value.is_null()).map(pair).collect()
}
