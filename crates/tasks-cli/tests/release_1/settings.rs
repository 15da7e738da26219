//! The settings, in each of their spellings, and the tables of the file.

use std::{collections::BTreeMap, fs};

use serde_json::Value;

use crate::{object, support::Lab};

const SETTINGS: &str = include_str!("settings.json");

/// What `tasks settings` lists, with `~` for the home folder.
fn in_force(lab: &Lab, flags: &[&str]) -> BTreeMap<String, String> {
    let table = lab.cli(&[&["settings"], flags].concat()).ok();
    let table = table.replace(lab.root.to_str().unwrap(), "~");
    let rows = table.lines().map(|row| row.split_once(' ').unwrap_or((row, "")));
    rows.map(|(key, value)| (key.into(), value.trim().into())).collect()
}

/// A lab that gives no setting.
fn bare_lab() -> Lab {
    let mut lab = Lab::new();
    lab.env.remove("TASKS_HOME");
    lab
}

/// A list of names may have gained some.
#[track_caller]
fn assert_shows(shown: &BTreeMap<String, String>, key: &str, value: &Value) {
    let now = shown.get(key).unwrap_or_else(|| panic!("{key} is gone"));
    let has = |name| now.split(',').any(|it| it == name);
    assert!(value.as_str().unwrap().split(',').all(has), "{key} is {now:?}, not {value}");
}

#[test]
fn every_setting_keeps_its_default() {
    let shown = in_force(&bare_lab(), &[]);
    assert_eq!(shown["config"], "~/.config/tasks/config.toml");
    for (key, then) in object(SETTINGS) {
        assert_shows(&shown, &key, &then["default"]);
    }
}

#[test]
fn every_setting_is_still_a_key_a_variable_and_a_flag() {
    for (key, then) in object(SETTINGS) {
        let example = then["example"].as_str().unwrap();
        let (filed, mut exported) = (bare_lab(), bare_lab());
        filed.config(format!("{key} = '{example}'"));
        exported.env.insert(format!("TASKS_{}", key.to_uppercase()), example.into());
        let flag = [&format!("--{}", key.replace('_', "-")), example];
        for shown in [in_force(&filed, &[]), in_force(&exported, &[]), in_force(&bare_lab(), &flag)]
        {
            assert_shows(&shown, &key, then.get("shown").unwrap_or(&then["example"]));
        }
    }
}

/// An unknown key in a table is an error, so each key of this file is still known.
#[test]
fn the_tables_keep_their_keys() {
    let mut lab = Lab::new();
    fs::write(lab.dir.join("tables.toml"), include_str!("tables.toml")).unwrap();
    lab.env.insert("TASKS_HTTP_TOKEN".into(), "another-token-that-is-long-enough".into());
    let shown = in_force(&lab, &["--config", "tables.toml"]);
    let names = ["agents", "servers", "http_tokens"].map(|table| &shown[table]);
    assert_eq!(names, ["reviewer", "local,remote", "alice,default"]);
}
