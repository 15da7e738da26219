//! Which worker takes which task and when, and how a worker leaves.

use tasks_core::{Input, Kind, Start};
use tokio::{sync::oneshot, task::JoinHandle};

use super::*;

async fn setting(scripts: ScriptProducer) -> (impl Fn() -> Builder, Tasks, ScriptProducer) {
    let (url, shared) = (SHARED.database(), scripts.clone());
    let process = move || builder(&url, &shared).lease(NO_POLL);
    let tasks = front_end(process()).await;
    (process, tasks, scripts)
}

/// A worker that stops when the sender is dropped.
async fn stoppable(
    builder: Builder,
    drain: Duration,
) -> (oneshot::Sender<()>, JoinHandle<tasks_core::Result<()>>) {
    let (registry, (stop, stopped)) = (builder.open().await.unwrap(), oneshot::channel());
    let stopped = async { stopped.await.unwrap_or_default() };
    (stop, tokio::spawn(async move { Worker::new(&registry).drain(drain).run(stopped).await }))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_task_that_no_worker_can_take_stays_pending_and_says_why() {
    let url = SHARED.database();
    let scripts = ScriptProducer::new();
    let tasks = front_end(builder(&url, &scripts).pool("gpu")).await;
    worker(builder(&url, &scripts).pool("cpu"), 1).await;
    worker(isolated(&url, Producers::new()).pool("gpu"), 1).await;
    let task = tasks.start(Script::new()).await.unwrap();
    let waiting = task.wait(BRIEF).await.unwrap();
    let why = r#"waits for a worker of the pool "gpu" that runs script tasks"#;
    assert_eq!((waiting.status, waiting.detail.as_deref()), (Status::Pending, Some(why)));

    worker(builder(&url, &scripts).pool("gpu").name("big one"), 1).await;
    let end = task.wait(LONG).await.unwrap();
    assert_eq!((end.status, end.worker.as_deref()), (Status::Completed, Some("big one")));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_full_worker_takes_the_oldest_task_next() {
    let (process, tasks, scripts) = setting(ScriptProducer::new()).await;
    let mut queue = Vec::new();
    for gate in ["0", "1", "2"] {
        queue.push(tasks.start(Script::new().write("up\n").gate(gate)).await.unwrap());
    }
    worker(process(), 1).await;
    for (index, task) in queue.iter().enumerate() {
        until_printed(task, "up").await;
        assert_eq!(task.wait(BRIEF).await.unwrap().status, Status::Working);
        assert_eq!(scripts.started(), index + 1);
        scripts.open(index.to_string());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_successor_holds_no_slot_while_it_waits() {
    let (process, tasks, _) = setting(ScriptProducer::new()).await;
    worker(process(), 1).await;
    let (answer, call) = oneshot::channel::<String>();
    let work = tasks_core::Adopted::future(Kind::from_static("workflow"), "first", call, || {});
    let first = tasks.adopt(work).await.unwrap();
    let second = tasks.start(Script::new().after(first.id())).await.unwrap();
    assert_eq!(outcome(&tasks.start(Script::new()).await.unwrap()).await, Status::Completed);
    answer.send(String::new()).unwrap();
    assert_eq!(outcome(&second).await, Status::Completed);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_slot_runs_a_parent_its_child_and_its_grandchild() {
    let (process, tasks, scripts) = setting(ScriptProducer::new().parent()).await;
    worker(process(), 1).await;
    let child = Script::new().child(Script::new().idle()).idle();
    let parent = tasks.start(Script::new().child(child).idle()).await.unwrap();
    eventually("all three", async || scripts.started() == 3).await;
    assert_eq!(parent.cancel().await.unwrap().status, Status::Cancelled);
    scripts.until_running(0).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn resumable_tasks_need_no_slot() {
    let (process, tasks, scripts) = setting(ScriptProducer::new().resumable()).await;
    for _ in 0..40 {
        tasks.start(Script::new().idle()).await.unwrap();
    }
    worker(process(), 1).await;
    eventually("all of them", async || scripts.started() == 40).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_leaving_worker_takes_no_more_and_lets_its_tasks_finish() {
    let (process, tasks, scripts) = setting(ScriptProducer::new()).await;
    let (stop, left) = stoppable(process(), NO_POLL).await;
    let running = tasks.start(Script::new().write("up\n").read()).await.unwrap();
    until_printed(&running, "up").await;
    drop(stop);
    let later = tasks.start(Script::new()).await.unwrap();
    assert_eq!(later.wait(BRIEF).await.unwrap().status, Status::Pending);
    running.send(Input::line("bye")).await.unwrap();
    left.await.unwrap().unwrap();
    assert_eq!((outcome(&running).await, scripts.started()), (Status::Completed, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_outlasts_the_drain_is_cancelled() {
    let (process, tasks, _) = setting(ScriptProducer::new()).await;
    let (stop, left) = stoppable(process(), BRIEF).await;
    let endless = tasks.start(Script::new().write("up\n").idle()).await.unwrap();
    until_printed(&endless, "up").await;
    drop(stop);
    left.await.unwrap().unwrap();
    assert_eq!(endless.snapshot().await.unwrap().status, Status::Cancelled);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_resumable_task_moves_on_without_holding_up_the_drain() {
    let (process, tasks, scripts) = setting(ScriptProducer::new().resumable()).await;
    let (stop, left) = stoppable(process(), NO_POLL).await;
    let script = Script::new().write("up\n").tick("saved").gate("go").write("rest\n");
    let task = tasks.start(script).await.unwrap();
    told(&tasks, LONG).await;
    worker(process().name("second"), 1).await;
    drop(stop);
    left.await.unwrap().unwrap();
    scripts.open("go");
    assert_eq!(task.wait(LONG).await.unwrap().worker.as_deref(), Some("second"));
    assert_eq!(task.output().await.unwrap(), "up\nrest\n");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn secret_arguments_and_input_are_erased_once_taken_and_any_text_can_be_stored() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let owner = "o'\"\\{é}, \n";
    let tasks = Tasks::new(Arc::new(builder(&url, &scripts).open().await.unwrap()), owner);
    let script = Script::new().progress("a\0b").write("up\0\n").read().gate("end");
    let mut spec = script.label("quiet");
    // An argument that its kind does not declare is taken for a secret.
    spec.args["token"] = "s3cret".into();
    let task = tasks.start(spec).await.unwrap();
    let copies = "SELECT count(*) FROM tasks.records WHERE record LIKE '%s3cret%';
                  SELECT count(*) FROM tasks.commands";
    assert_eq!(sql(&url, copies), "1\n0");

    worker(builder(&url, &scripts), 1).await;
    until_printed(&task, "up").await;
    task.send(Input::line("\0s3cret")).await.unwrap();
    until_printed(&task, "got").await;
    assert_eq!(sql(&url, copies), "0\n0");
    assert_eq!(task.output().await.unwrap(), "up\0\ngot \0s3cret\n");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_task_in_a_queue_holds_no_slot_while_it_waits() {
    let (process, tasks, scripts) = setting(ScriptProducer::new()).await;
    let queued = |script: Script| tasks.start(script.queue("build"));
    let first = queued(Script::new().write("up\n").gate("go")).await.unwrap();
    let (dropped, second) =
        (queued(Script::new()).await.unwrap(), queued(Script::new()).await.unwrap());
    let before = tasks.start(Script::new()).await.unwrap();
    let third = tasks.start(Script::new().queue("build").after(before.id())).await.unwrap();
    worker(process(), 2).await;
    until_printed(&first, "up").await;
    eventually("its place", async || third.snapshot().await.unwrap().queue_place == Some(3)).await;
    assert_eq!(outcome(&tasks.start(Script::new()).await.unwrap()).await, Status::Completed);
    dropped.cancel().await.unwrap();
    let waiting = second.snapshot().await.unwrap();
    assert_eq!((waiting.queue_place, waiting.worker), (Some(1), None));

    scripts.open("go");
    let (third, second) = (third.wait(LONG).await.unwrap(), second.snapshot().await.unwrap());
    assert!(
        third.status == Status::Completed && second.ended_at.unwrap() <= third.started_at.unwrap()
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_task_that_awaits_readiness_holds_no_slot() {
    let (process, tasks, scripts) = setting(ScriptProducer::new()).await;
    worker(process(), 2).await;
    let server = Script::new().gate("go").write("up\n").idle().watch("up");
    let server = tasks.start(server).await.unwrap();
    let client = tasks.start(Script::new().after_ready(server.id())).await.unwrap();
    assert_eq!(outcome(&tasks.start(Script::new()).await.unwrap()).await, Status::Completed);
    scripts.open("go");
    assert_eq!(outcome(&client).await, Status::Completed);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_restart_gets_the_only_slot_of_the_task_that_it_replaces() {
    let (process, tasks, _) = setting(ScriptProducer::new()).await;
    worker(process(), 1).await;
    let old = tasks.start(Script::new().write("up\n").idle().queue("build")).await.unwrap();
    until_printed(&old, "up").await;
    let successor = tasks.start(Script::new().after(old.id())).await.unwrap();
    let new = old.restart().await.unwrap();
    until_printed(&new, "up").await;
    assert_eq!(successor.snapshot().await.unwrap().detail, Some(format!("waits for {}", new.id())));
    assert!(told(&tasks, BRIEF).await.is_empty());
}
