//! Any requests of the protocol for hosts get a bounded answer or a clear error, start nothing
//! unapproved, and neither show nor change another owner's tasks.
#![no_main]

mod client;
mod requests;

use serde_json::{Value, json};
use tokio::runtime::Builder;

use crate::{client::Client, requests::Seen};

const MAX_REQUESTS: usize = 16;
/// An owner that no input speaks for.
const BYSTANDER: &str = "bystander";
/// The label and the output of its tasks.
const SECRET: &str = "for the bystander alone";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // With the clock paused, a wait ends as soon as nothing else can happen.
    let runtime = Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    runtime.block_on(run(input));
});

async fn run(input: &[u8]) {
    let (mut client, mut seen) = (Client::start(), Seen::default());
    let batch = give_the_bystander_tasks(&mut client, &mut seen).await;
    let before = bystanders_tasks(&mut client).await;

    for line in input.split(|&byte| byte == b'\n').take(MAX_REQUESTS) {
        let Some((method, params)) = seen.request(line) else { continue };
        if params["owner"] == BYSTANDER || params.to_string().contains(SECRET) {
            return;
        }
        let response = client.request(method, params.clone()).await;
        assert!(!response.to_string().contains(SECRET), "{params} was shown {response}");
        match response.get("result") {
            Some(result) => assert_sound(&params, result),
            None => assert_clear(&response["error"]),
        }
        seen.note(&response["result"]);
    }

    assert_eq!(bystanders_tasks(&mut client).await, before);
    // Its notice is still leased to it, and comes again once it gives that back.
    let owner = json!({ "owner": BYSTANDER });
    assert_eq!(client.result("claim", owner.clone()).await["text"], "");
    client.result("release", json!({ "owner": BYSTANDER, "receipt": batch["receipt"] })).await;
    assert_eq!(client.result("claim", owner).await["text"], batch["text"]);
}

/// Gives it a task that has ended and one that runs, and returns the batch with the former's notice.
async fn give_the_bystander_tasks(client: &mut Client, seen: &mut Seen) -> Value {
    for outcome in [json!({ "success": true }), Value::Null] {
        let adopted = client.result("adopt", json!({ "owner": BYSTANDER, "label": SECRET })).await;
        seen.note(&adopted);
        let id = &adopted["task"]["id"];
        let report =
            json!({ "owner": BYSTANDER, "task_id": id, "output": SECRET, "outcome": outcome });
        client.result("report", report).await;
    }
    let batch = client.result("wake", json!({ "owner": BYSTANDER })).await;
    assert!(batch["receipt"].is_string(), "{batch}");
    seen.note(&batch);
    batch
}

async fn bystanders_tasks(client: &mut Client) -> Vec<Value> {
    let page = client.result("changes", json!({ "owner": BYSTANDER })).await;
    let mut tasks = page["tasks"].as_array().unwrap().clone();
    tasks.iter_mut().for_each(|task| task["elapsed_ms"] = Value::Null);
    tasks
}

fn assert_sound(params: &Value, result: &Value) {
    // The most output that a model may ask for, and the lines around it.
    let text = result["text"].as_str().unwrap_or_default();
    assert!(text.len() < 72 << 10, "{params} got {} bytes", text.len());

    let list = |name: &str| result[name].as_array().into_iter().flatten();
    let noticed = list("notices").map(|notice| &notice["task"]);
    for task in list("tasks").chain(noticed).chain(result.get("task")) {
        assert_eq!(task["owner"], params["owner"], "{result}");
    }
    let has_started = params["name"] == "start_task" && result["is_error"] == false;
    let is_approved = params["approved"] == true || params["approved"].is_string();
    assert!(!has_started || is_approved && params["refused"].is_null(), "{params} got {result}");
}

/// An error blames the request or is the registry's refusal, and says why in a few words.
fn assert_clear(error: &Value) {
    let is_refusal = error["code"] == 1 && error["data"]["kind"].is_string();
    assert!(is_refusal || error["code"] == -32602 || error["code"] == -32600, "{error}");
    assert!((1..2 << 10).contains(&error["message"].as_str().unwrap().len()), "{error}");
}
