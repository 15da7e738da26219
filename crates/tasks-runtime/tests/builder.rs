//! Hosts that are built with `Runtime::builder`. This program is each of them, since a supervisor
//! and a detached task's worker are copies of their host.

use std::{env, fs, path::Path, process::Command, time::Duration};

use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};
use tasks_runtime::{
    Builder, Runtime,
    tasks_bash::{Bash, BashProducer},
    tasks_core::{BoxError, ListQuery, Observe, Start, Status},
    tool_tasks::{AllowAll, DenyAll, Settings},
};

#[path = "../examples/detach.rs"]
mod detach;
#[path = "../examples/host.rs"]
mod example;
#[path = "../examples/live_ui.rs"]
mod live_ui;

/// Names the host that a copy of this program is. The copies that it starts inherit it.
const HOST: &str = "TASKS_TEST_HOST";
const HANG_TIMEOUT: Duration = Duration::from_secs(60);

fn main() -> Result<(), BoxError> {
    match env::var(HOST).as_deref() {
        Ok("example") => return example::main(),
        Ok("detach") => return detach::main(),
        Ok("live_ui") => return live_ui::main(),
        Ok("detaches") => return durable().run(detach_and_leave),
        Ok("returns") => return durable().run(collect_the_outcome),
        _ => tasks_runtime::init(),
    }
    let tests: [(&str, fn()); 6] = [
        ("the_example_is_approved_stored_woken_and_fed", the_example),
        ("the_detach_example_finds_its_task_in_the_next_run", the_detach_example),
        ("the_live_ui_example_draws_each_task_to_its_end", the_live_ui_example),
        ("a_detached_task_outlives_its_host_with_its_settings", detaching),
        ("the_policy_and_the_promise_of_a_wake_reach_the_tools", settings),
        ("what_a_host_shows_has_the_documented_fields", documented_fields),
    ];
    let trials = tests.map(|(name, test)| {
        // Their commands are for a POSIX shell.
        Trial::test(name, move || {
            test();
            Ok(())
        })
        .with_ignored_flag(!cfg!(unix))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit()
}

/// What a host prints on stdout and stderr.
fn run(host: &str, folder: &Path) -> [String; 2] {
    let mut copy = Command::new(env::current_exe().unwrap());
    let output = copy.env(HOST, host).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name)).unwrap()
}

fn the_example() {
    let folder = tempfile::tempdir().unwrap();
    let [feed, history] = run("example", folder.path());
    let last: Value = feed.lines().last().unwrap().parse().unwrap();
    assert_eq!([&last["status"], &last["owner"]], ["completed", "conversation-1"]);
    assert!(history.contains("<task-notices>") && history.contains("  built\n"), "{history}");
    assert!(folder.path().join("tasks-state/tasks.db").exists());
    assert!(include_str!("../examples/host.rs").lines().count() <= 50);
}

fn the_detach_example() {
    let folder = tempfile::tempdir().unwrap();
    let [first, _] = run("detach", folder.path());
    let id = first.split(' ').next().unwrap();
    assert!(first.contains(" started"), "{first}");
    assert_eq!(run("detach", folder.path())[0], format!("{id} completed\nbuilt\n"));
}

fn the_live_ui_example() {
    let [drawn, _] = run("live_ui", tempfile::tempdir().unwrap().path());
    let last = drawn.lines().last().unwrap();
    assert_eq!(last, "build: completed | deploy: cancelled | test: failed", "{drawn}");
}

fn durable() -> Builder {
    let bash = BashProducer::new().env("GREETING", "hello");
    Runtime::builder(AllowAll).detaching().sqlite("state").bash(bash)
}

async fn detach_and_leave(runtime: Runtime) -> Result<(), BoxError> {
    let (tasks, gated) =
        (runtime.tasks("a"), "until [ -e go ]; do sleep 0.02; done; echo $GREETING");
    tasks.start(Bash::new(gated).label("detached").detach()).await?;
    tasks.start(Bash::new(gated).label("attached")).await?;
    Ok(())
}

async fn collect_the_outcome(runtime: Runtime) -> Result<(), BoxError> {
    fs::write("go", "")?;
    for (label, status) in [("detached", Status::Completed), ("attached", Status::Cancelled)] {
        let task = runtime.tasks("a").labelled(label).await?.unwrap();
        assert_eq!(task.wait(HANG_TIMEOUT).await?.status, status);
        print!("{}", task.output().await?);
    }
    Ok(())
}

fn detaching() {
    let folder = tempfile::tempdir().unwrap();
    run("detaches", folder.path());
    assert_eq!(run("returns", folder.path())[0], "hello\n");
}

fn settings() {
    let builder = Runtime::builder(DenyAll).wakes().tool_settings(Settings::default());
    let checked = builder.run(async |runtime| {
        let tools = runtime.tools("a");
        assert!(tools.system_prompt().contains("will be woken"));
        let result = tools.call("start_task", json!({ "command": "true" })).await;
        assert!(result.text().contains("not approved"), "{}", result.text());
        tools.tasks().list(ListQuery::default()).await
    });
    assert!(checked.unwrap().tasks.is_empty());
}

fn documented_fields() {
    use tasks_runtime::tool_tasks::{ApprovalRequest, CallOptions, Decision};

    let (asked, requests) = std::sync::mpsc::channel();
    let approve = move |_: &_, request: &ApprovalRequest| {
        asked.send(json!(request)).unwrap();
        Decision::Allow
    };
    let shown = Runtime::builder(approve).run(async |runtime| {
        let (tools, id) = (runtime.tools("a"), |id| CallOptions::default().call_id(id));
        let start = json!({ "command": "cat", "stdin": true, "label": "cat", "yield_ms": 0 });
        let started = tools.call_with("start_task", start, id("c1").key("secret-key")).await;
        let (report, task) = (json!(started.reports()[0]), started.reports()[0].task.id.clone());
        started.commit().await?;
        // The result is dropped, so the outcome also comes as a notice.
        drop(
            tools.call_with("send_input", json!({ "task_id": task, "eof": true }), id("c2")).await,
        );
        let message = tools.inbox().wake(HANG_TIMEOUT).await?.unwrap();
        let mut query = Observe::default();
        query.events = 10;
        let seen = tools.tasks().observe(&task, query).await?;
        let page = tools.tasks().list(ListQuery::default()).await?;
        Ok::<_, BoxError>([report, json!(message.notices()[0]), json!(seen), json!(page)])
    });
    let [report, notice, seen, list] = shown.unwrap();
    let [start, input] = [(); 2].map(|()| requests.recv().unwrap());
    for task in [&report, &notice["task"], &seen, &list["tasks"][0], &start, &input["task"]] {
        assert_eq!([&task["call_id"], &task["command"]], ["c1", "cat"], "{task}");
        assert!(!task.to_string().contains("secret-key"));
    }
    assert_eq!([&input["call_id"], &notice["cause"]], ["c2", "ended"]);
    let reference = page("reference/json.md");
    for object in [&report, &notice, &seen, &seen["events"][0], &list, &start, &input] {
        for name in object.as_object().unwrap().keys() {
            assert!(reference.contains(&format!("`{name}`")), "{name} is not documented");
        }
    }
}
