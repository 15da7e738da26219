//! Schemas that every provider takes.

use serde_json::{Map, Value, json};
use tool_tasks::Definition;

use crate::{lab::Lab, reference::every_definition};

fn sorted(mut value: Value) -> String {
    value.sort_all_objects();
    serde_json::to_string_pretty(&value).unwrap()
}

#[tokio::test]
async fn the_list_is_flat_and_within_7500_bytes_with_every_kind() {
    let definitions = every_definition().await.unwrap();
    for property in definitions.iter().flat_map(|it| it.schema["properties"].as_object().unwrap()) {
        let keys = property.1.as_object().unwrap().keys();
        assert!({ keys }.all(|key| ["type", "description", "items", "enum"].contains(&&**key)));
        assert_eq!(
            property.1["type"].as_str().unwrap() == "array",
            property.1["items"].is_object()
        );
    }
    let list: Value = definitions.iter().map(Definition::to_mcp).collect();
    assert!(list.to_string().is_ascii() && list.to_string().len() < 7500);
    insta::assert_snapshot!("list", sorted(list));
}

#[tokio::test]
async fn the_strict_variant_requires_everything_and_its_nulls_are_accepted() {
    let lab = Lab::new();
    let schemas: Vec<_> = lab.tools.definitions().iter().map(Definition::strict_schema).collect();
    let names = schemas[0]["properties"].as_object().unwrap().keys();
    let mut arguments: Map<_, _> = names.map(|name| (name.clone(), Value::Null)).collect();
    assert_eq!(schemas[0]["required"].as_array().unwrap().len(), arguments.len());
    arguments["command"] = json!("true");
    assert!(!lab.call("start_task", arguments.into()).await.text.contains("note:"));
    insta::assert_snapshot!("strict", sorted(json!([schemas[5], schemas[6]])));
}

#[tokio::test]
async fn only_installed_kinds_and_features_are_offered() {
    let start = Lab::new().tools.definitions().remove(0).schema;
    assert_eq!(start["properties"]["kind"]["enum"], json!(["bash", "timer"]));
    assert!(start["properties"]["prompt"].is_null() && start["properties"]["detach"].is_null());
}

#[tokio::test]
async fn the_system_prompt() {
    insta::assert_snapshot!("prompt", Lab::new().tools.system_prompt());
}
