//! A host's own producer keeps every field name that was free in release 1.

use std::{
    collections::BTreeSet,
    sync::{Arc, mpsc},
};

use serde_json::{Value, json};
use tasks_core::{
    BoxError, Field, FieldType, Kind, Label, Outcome, Owner, Producer, ProducerInfo, Producers,
    Result, TaskContext, Tasks, async_trait,
};
use tasks_local::LocalRegistry;
use tool_tasks::{AllowAll, ApprovalRequest, Decision, Tools};

use crate::{
    lab::Reply,
    reference::{every_definition, with_built_in},
};

/// The names and aliases that `start_task` had in release 1. The list never changes.
const TAKEN: &str = "kind label description wait_for wait_for_port yield_ms yield_time_ms \
    timeout_ms notify after detach command cmd cwd workdir env pty tty stdin delay_ms at every_ms \
    cron message prompt agent subagent_type keep_open server tool arguments resource";

/// Names that suit a common field as well as a host's.
const LIKELY: [&str; 6] = ["watch", "until", "queue", "restart", "worktree", "wait_for_listen"];

/// Prints its arguments.
#[derive(Clone)]
struct Echo(Field);

#[async_trait]
impl Producer for Echo {
    type Args = Value;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(Kind::from_static("echo"), "").field(self.0.clone())
    }

    fn check(&self, _: &Value) -> Result<Label> {
        Ok(Label::default())
    }

    async fn run(&self, args: Value, cx: TaskContext) -> Result<Outcome, BoxError> {
        cx.write(args.to_string()).await;
        Ok(Outcome::success())
    }
}

/// The likely names, and all that `start_task` has gained.
async fn free_names() -> BTreeSet<String> {
    let start = every_definition().await.unwrap().remove(0);
    let offered = start.schema["properties"].as_object().unwrap().keys().map(String::as_str);
    let infos = with_built_in(Producers::new()).unwrap().infos();
    let declared = infos.iter().flat_map(|info| &info.fields).flat_map(Field::names);
    let is_free = |name: &&str| !TAKEN.split(' ').any(|taken| taken == *name);
    offered.chain(declared).chain(LIKELY).filter(is_free).map(String::from).collect()
}

/// Tools with the host's producer registered before the built-in ones, and after them.
fn in_either_order(field: Field) -> [Tools; 2] {
    let echo = Echo(field);
    let before = Producers::new().with(echo.clone()).and_then(with_built_in);
    let after = with_built_in(Producers::new()).and_then(|set| set.with(echo));
    [before, after].map(|producers| {
        let producers = producers.expect("a new built-in field must be marked `gives_way`");
        Tools::new(Tasks::new(Arc::new(LocalRegistry::new(producers).unwrap()), "me"), AllowAll)
    })
}

/// The task that these arguments ask for, which is not started.
async fn asked(tools: &Tools, arguments: Value) -> Value {
    let (sender, requests) = mpsc::channel();
    let record = move |_: &Owner, request: &ApprovalRequest| {
        let ApprovalRequest::Start(spec) = request else { panic!("not a start: {request}") };
        sender.send(json!(spec)).unwrap();
        Decision::Deny("it is only looked at".into())
    };
    let result = Tools::new(tools.tasks().clone(), record).call("start_task", arguments).await;
    requests.try_recv().unwrap_or_else(|_| panic!("{}", result.text()))
}

#[tokio::test]
async fn a_hosts_field_is_offered_as_declared_and_gets_its_value() {
    for name in free_names().await {
        for tools in in_either_order(Field::text(&name, "The host's")) {
            let offered = &tools.definitions()[0].schema["properties"][&name];
            assert_eq!(*offered, json!({ "type": "string", "description": "The host's" }));
            let arguments = json!({ "kind": "echo", &name: "mine", "yield_ms": 60_000 });
            let reply = Reply::committed(tools.call("start_task", arguments).await).await;
            assert_eq!(reply.output, format!("{}\n", json!({ &name: "mine" })), "{}", reply.text);
        }
    }
}

#[tokio::test]
async fn a_hosts_field_changes_nothing_for_another_kind() {
    let values = [
        (FieldType::Text, json!("mine")),
        (FieldType::Integer, json!(7)),
        (FieldType::Flag, json!(true)),
        (FieldType::List, json!(["mine"])),
    ];
    for name in free_names().await {
        for (field_type, value) in &values {
            for tools in in_either_order(Field::new(*field_type, &name, "")) {
                let with = asked(&tools, json!({ "command": "true", &name: value })).await;
                assert_eq!(with, asked(&tools, json!({ "command": "true" })).await);
            }
        }
    }
}
