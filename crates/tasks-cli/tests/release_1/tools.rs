//! The tools and their arguments.

use serde_json::{Value, json};

use crate::{
    items, object,
    support::{Lab, Server},
};

const TOOLS: &str = include_str!("tools.json");

fn server_with_every_kind(lab: &Lab) -> Server {
    lab.config("[agents.one]\ncommand = 'false'\n[servers.one]\ncommand = 'false'\n");
    lab.server(&[])
}

#[test]
fn every_argument_keeps_its_type_and_values_and_none_became_required() {
    let lab = Lab::new();
    let offered = server_with_every_kind(&lab).request("tools/list", json!({}));
    for (tool, then) in object(TOOLS) {
        let now = items(&offered["tools"]).iter().find(|it| it["name"] == tool);
        let now = now.unwrap_or_else(|| panic!("{tool} is gone"));
        assert_eq!(now["annotations"]["readOnlyHint"], then["read_only"], "{tool}");
        for name in items(&now["inputSchema"]["required"]) {
            assert!(items(&then["required"]).contains(name), "{tool} now requires {name}");
        }
        for (name, then) in then["arguments"].as_object().unwrap() {
            let now = &now["inputSchema"]["properties"][name];
            assert_eq!(now["type"], then["type"], "{name} of {tool}");
            assert_eq!(now["items"]["type"], then["items"]["type"], "{name} of {tool}");
            let is_open = |argument: &Value| argument["enum"].is_null();
            assert!(is_open(now) || !is_open(then), "{name} of {tool} became a closed set");
            for value in items(&then["enum"]) {
                assert!(items(&now["enum"]).contains(value), "{name} of {tool} lost {value}");
            }
        }
    }
}

/// No schema lists aliases. A value that fits no type shows which argument a name stands for.
#[test]
fn every_alias_still_stands_for_its_argument() {
    let lab = Lab::new();
    let mut server = server_with_every_kind(&lab);
    for (tool, then) in object(TOOLS) {
        let mut refusal = |name: &str| server.refusal(&tool, json!({ name: [{ "a": 1 }, [2, 3]] }));
        for (name, argument) in then["arguments"].as_object().unwrap() {
            // This one has become an argument of its own, which takes what it took.
            let is_argument = |alias: &Value| tool == "cancel_task" && alias == "task_ids";
            for alias in items(&argument["aliases"]).iter().filter(|alias| !is_argument(alias)) {
                assert_eq!(refusal(alias.as_str().unwrap()), refusal(name), "{alias} of {tool}");
            }
        }
    }
}

#[test]
fn cancel_task_still_takes_one_id_as_task_ids() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    for form in [|id: String| json!(id), |id| json!([id]), |id| json!(json!([id]).to_string())] {
        let id = server.start("sleep 60").id;
        assert_eq!(server.call("cancel_task", json!({ "task_ids": form(id) })).status, "cancelled");
    }
}
