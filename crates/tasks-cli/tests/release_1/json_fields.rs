//! The fields that `--json` prints, and their types.

use serde_json::Value;

use crate::{
    items, object,
    support::{Lab, eventually},
};

/// The fields that a plain command on one machine leaves null.
const UNFILLED: [&str; 4] = ["parent", "worker", "log_error", "metadata"];

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "fraction",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[track_caller]
fn assert_fields(objects: &[Value], fields: &Value) {
    for (name, types) in fields.as_object().unwrap() {
        for object in objects {
            let value = object.get(name).unwrap_or_else(|| panic!("{name} is gone: {object}"));
            assert!(items(types).contains(&type_of(value).into()), "{name} is now {value}");
        }
        let is_filled = objects.iter().any(|object| !object[name].is_null());
        assert!(is_filled || UNFILLED.contains(&name.as_str()), "{name} is always null");
    }
}

#[test]
fn ls_and_show_keep_every_field_and_its_type() {
    let lab = Lab::new();
    let cases: [(&[&str], _); 4] = [
        (&["start", "exit 3"], "failed"),
        (&["start", "kill -KILL $$"], "failed"),
        (&["start", "--deadline", "50ms", "sleep 600"], "failed"),
        (&["start", "--pty", "read -p 'Name? '"], "input_required"),
    ];
    let shown: [Value; 4] = cases.map(|(args, status)| {
        let id = lab.cli(args).ok().trim_end().to_owned();
        eventually(status, || lab.status(&id) == status);
        serde_json::from_str(&lab.cli(&["show", "--json", &id]).ok()).unwrap()
    });
    let events: Vec<_> = shown.iter().flat_map(|task| items(&task["events"])).cloned().collect();
    let then = object(include_str!("json_fields.json"));
    assert_fields(&lab.ls(), &then["task"]);
    assert_fields(&shown, &then["task"]);
    assert_fields(&events, &then["event"]);
}
