//! A tool as a model provider is told of it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tasks_core::{Capabilities, Field, FieldType};

use crate::{Settings, catalog::Tool};

/// One tool, to offer to a model. The same producers and settings always give the same bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// Its name, for [`Tools::call`](crate::Tools::call).
    pub name: &'static str,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments: one flat object, with one plain type per property.
    pub schema: Value,
    /// Whether it leaves every task as it is.
    pub read_only: bool,
    /// Whether its calls are put to the [`Approval`](crate::Approval).
    pub needs_approval: bool,
}

impl Definition {
    pub(crate) fn new(tool: Tool, offer: &Capabilities, settings: &Settings) -> Self {
        let properties: Map<_, _> = tool
            .fields(offer, settings)
            .into_iter()
            .filter(|field| offer.detach || field.name != "detach")
            .map(|field| (field.name.clone(), property(&field, tool.choices(&field.name, offer))))
            .collect();
        let mut schema = json!({ "type": "object", "properties": properties });
        if !matches!(tool, Tool::Start | Tool::Cancel) && properties.contains_key("task_id") {
            schema["required"] = json!(["task_id"]);
        }
        let description = tool.description(settings);
        let needs_approval = matches!(tool, Tool::Start | Tool::Send);
        Self { name: tool.name(), description, schema, read_only: tool.read_only(), needs_approval }
    }

    /// The entry of an MCP `tools/list` result.
    pub fn to_mcp(&self) -> Value {
        json!({
            "name": self.name,
            "description": self.description,
            "inputSchema": self.schema,
            "annotations": { "readOnlyHint": self.read_only },
        })
    }

    /// The schema for OpenAI's strict mode: every property is required, and the optional ones
    /// take `null`.
    pub fn strict_schema(&self) -> Value {
        let required = self.schema["required"].as_array().cloned().unwrap_or_default();
        let mut properties = self.schema["properties"].as_object().cloned().unwrap_or_default();
        for (name, property) in &mut properties {
            if required.contains(&json!(name)) {
                continue;
            }
            property["type"] = json!([property["type"], "null"]);
            if let Some(Value::Array(choices)) = property.get_mut("enum") {
                choices.push(Value::Null);
            }
        }
        json!({
            "type": "object",
            "properties": properties,
            "required": properties.keys().collect::<BTreeSet<_>>(),
            "additionalProperties": false,
        })
    }
}

fn property(field: &Field, choices: Vec<String>) -> Value {
    let mut property = match field.field_type {
        FieldType::Integer => json!({ "type": "integer" }),
        FieldType::Flag => json!({ "type": "boolean" }),
        FieldType::List | FieldType::Pairs => {
            json!({ "type": "array", "items": { "type": "string" } })
        }
        _ => json!({ "type": "string" }),
    };
    if !field.description.is_empty() {
        property["description"] = json!(field.description);
    }
    if !choices.is_empty() {
        property["enum"] = json!(choices);
    }
    property
}
