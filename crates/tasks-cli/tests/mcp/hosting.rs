//! The protocol for hosts, over HTTP.

use serde_json::{Value, json};

use crate::{
    support::{Lab, eventually},
    web::{TOKENS, Web},
};

/// The parameters of a request that `client` makes about `owner`.
fn params(client: &str, owner: &str, mut params: Value) -> Value {
    let declared = json!({ "tasks-mcp/host": { "version": 1, "client": client } });
    params["owner"] = owner.into();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "extensions": declared },
    });
    params
}

fn start(web: &Web, client: &str, owner: &str) -> String {
    let arguments = json!({ "command": "sleep 600", "yield_ms": 0 });
    let call = json!({ "name": "start_task", "arguments": arguments, "approved": true });
    let response = web.request("ann", "host/call", params(client, owner, call));
    response["result"]["tasks"][0]["id"].as_str().unwrap_or_else(|| panic!("{response}")).into()
}

#[test]
fn a_principal_reaches_only_its_own_owners() {
    let lab = Lab::new();
    lab.config(TOKENS);
    let web = Web::start(&lab);
    let id = start(&web, "app", "one");
    for owner in ["one", "http:ann:one", "../ann:one"] {
        let page =
            web.request("bob", "host/changes", params("app", owner, json!({ "wait_ms": 0 })));
        assert_eq!(page["result"]["tasks"], json!([]));
        web.request("bob", "host/close", params("app", owner, json!({})));
    }
    assert_eq!(lab.status(&id), "working");
    web.request("ann", "host/close", params("app", "one", json!({})));
    assert_eq!(lab.status(&id), "cancelled");
}

#[test]
fn an_owner_is_closed_once_all_of_its_clients_have_gone() {
    let lab = Lab::new();
    lab.config(format!("http_close_after = '2s'\n{TOKENS}"));
    let web = Web::start(&lab);
    let waiting = web.begin("ann", "host/wake", params("stays", "other", json!({})));
    let shared = start(&web, "stays", "shared");
    start(&web, "leaves", "shared");
    let alone = start(&web, "leaves", "alone");
    eventually("the close", || lab.status(&alone) == "cancelled");
    assert_eq!(lab.status(&shared), "working");
    drop(waiting);
    eventually("the close", || lab.status(&shared) == "cancelled");
}
