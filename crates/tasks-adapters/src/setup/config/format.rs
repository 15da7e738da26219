//! One way to read and edit JSON, TOML and YAML.
//!
//! Every edit is read back and compared with the same edit made on the data, so a file in a shape
//! that an editor gets wrong is refused and not damaged.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::{json, toml, yaml};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    /// With comments and trailing commas.
    Json,
    Toml,
    Yaml,
}

impl Format {
    /// The file's data, which is always an object.
    pub(super) fn parse(self, text: &str) -> Result<Value> {
        let data = match self {
            Self::Json => json::parse(text).context("it is not valid JSON"),
            Self::Toml => toml::parse(text).context("it is not valid TOML"),
            Self::Yaml => yaml::parse(text).context("it is not valid YAML"),
        }?;
        ensure!(data.is_object() || data.is_null(), "it does not hold named settings");
        Ok(if data.is_null() { Map::new().into() } else { data })
    }

    /// Sets `key` in the table at `tables`, which is made if need be.
    pub(super) fn set(
        self,
        text: &str,
        tables: &[&str],
        key: &str,
        value: &Value,
    ) -> Result<String> {
        let mut expected = self.parse(text)?;
        table(&mut expected, tables)?.insert(key.into(), value.clone());
        let edited = match self {
            Self::Json => json::set(text, tables, key, value),
            Self::Toml => toml::set(text, tables, key, value),
            Self::Yaml => yaml::set(text, tables, key, value),
        };
        self.checked(edited, &expected)
    }

    /// Removes `key` from a top-level table, and that table too if nothing is left in it.
    pub(super) fn remove(self, text: &str, table_name: &str, key: &str) -> Result<String> {
        let mut expected = self.parse(text)?;
        table(&mut expected, &[table_name])?.remove(key);
        let edited = match self {
            Self::Json => json::remove(text, table_name, key),
            Self::Toml => toml::remove(text, table_name, key),
            Self::Yaml => yaml::remove(text, table_name, key),
        };
        self.checked(edited, &expected)
    }

    /// `edited`, if it holds the `expected` data.
    pub(super) fn checked(self, edited: Option<String>, expected: &Value) -> Result<String> {
        let same = |text: &String| {
            self.parse(text).is_ok_and(|it| without_empty(&it) == without_empty(expected))
        };
        edited.filter(same).context("it is laid out in a way that cannot be edited safely")
    }
}

/// The table at `path`, made if need be.
pub(super) fn table<'a>(data: &'a mut Value, path: &[&str]) -> Result<&'a mut Map<String, Value>> {
    let mut table = data.as_object_mut().context("it does not hold named settings")?;
    for &name in path {
        let value = table.entry(name).or_insert(Value::Null);
        if value.is_null() {
            *value = Map::new().into();
        }
        table = value.as_object_mut().with_context(|| format!("its {name:?} is not a table"))?;
    }
    Ok(table)
}

/// The data without empty members, which an editor may keep for the comments in them.
fn without_empty(data: &Value) -> Value {
    let kept: Value = match data {
        Value::Object(map) => (map.iter().map(|(key, value)| (key.clone(), without_empty(value))))
            .filter(|(_, value)| !value.is_null())
            .collect(),
        Value::Array(items) => items.iter().map(without_empty).collect(),
        scalar => return scalar.clone(),
    };
    let empty = kept.as_object().is_some_and(Map::is_empty) || kept == Value::Array(Vec::new());
    if empty { Value::Null } else { kept }
}
