//! What release 1 offered to programs, which the binary must still offer.
//!
//! The data files come from release 1's binary, and never change. If a test here fails, mend the
//! product. Additions pass, and so does new wording in descriptions and help.
#![cfg(all(
    unix,
    feature = "agents",
    feature = "http",
    feature = "mcp-client",
    feature = "postgres"
))]

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod json_fields;
mod phrases;
mod settings;
mod setup;
mod tools;

use serde_json::{Map, Value};

fn object(json: &str) -> Map<String, Value> {
    serde_json::from_str(json).unwrap()
}

/// The items of an array, which may be left out if it has none.
fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
