//! Restarts of the database, and networks that fail at the worst moment.

use tasks_core::{ErrorKind, Input, ListQuery, Registry, Start};
use tasks_testkit::cases::store_faults::{self, Disturb, Fault};
use tokio::task::spawn_blocking;

use super::*;
use crate::relay::{Line, Relay};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_restart_loses_nothing_and_listeners_come_back() {
    let (cluster, scripts) = (Arc::new(Cluster::start("")), ScriptProducer::new());
    let url = cluster.database();
    let tasks = front_end(builder(&url, &scripts).lease(NO_POLL)).await;
    worker(builder(&url, &scripts).lease(NO_POLL), 4).await;

    for mode in ["fast", "immediate"] {
        let ending = Script::new().write("before\n").gate(mode).write("during\n").exit(3);
        let ending = tasks.start(ending).await.unwrap();
        let staying = tasks.start(Script::new().write("up\n").read()).await.unwrap();
        tokio::join!(until_printed(&ending, "before"), until_printed(&staying, "up"));
        let outage = async {
            let (stopping, resuming) = (Arc::clone(&cluster), Arc::clone(&cluster));
            spawn_blocking(move || stopping.stop(mode)).await.unwrap();
            scripts.open(mode);
            let resumed = spawn_blocking(move || resuming.resume());
            let started_meanwhile = tasks.start(Script::new()).await.unwrap();
            resumed.await.unwrap();
            started_meanwhile
        };
        let (status, started_meanwhile) = tokio::join!(outcome(&ending), outage);
        assert_eq!(status, Status::Failed);
        assert_eq!(ending.output().await.unwrap(), "before\nduring\n");
        staying.send(Input::line("after")).await.unwrap();
        assert_eq!(outcome(&staying).await, Status::Completed);
        assert_eq!(outcome(&started_meanwhile).await, Status::Completed);
        assert_eq!(told(&tasks, LONG).await.len(), 3);
    }
    assert_eq!(scripts.started(), 6);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_outage_of_nearly_the_whole_lease_loses_nothing() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let (relay, lease) = (Relay::to(&url, SHARED.port).await, 2 * LEASE);
    let tasks = front_end(builder(&url, &scripts)).await;
    worker(builder(&relay.url, &scripts).lease(lease), 1).await;
    let task = tasks.start(Script::new().write("up\n").gate("go").write("done\n")).await.unwrap();
    until_printed(&task, "up").await;

    relay.set(Line::Cut);
    scripts.open("go");
    tokio::time::sleep(lease * 9 / 10).await;
    relay.set(Line::Clear);
    assert_eq!(outcome(&task).await, Status::Completed);
    assert_eq!(task.output().await.unwrap(), "up\ndone\n");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_worker_that_is_cut_off_kills_its_tasks_in_time_and_its_late_writes_change_nothing() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let relay = Relay::to(&url, SHARED.port).await;
    let tasks = front_end(builder(&url, &scripts)).await;
    worker(builder(&relay.url, &scripts).lease(LEASE), 2).await;
    let up = || Script::new().write("up\n");
    let endless = tasks.start(up().idle()).await.unwrap();
    let late = tasks.start(up().gate("go").write("late\n").exit(0)).await.unwrap();
    tokio::join!(until_printed(&endless, "up"), until_printed(&late, "up"));

    relay.set(Line::Cut);
    scripts.open("go");
    tokio::select! {
        biased;
        () = scripts.until_running(0) => {}
        status = outcome(&endless) => panic!("it is {status}, and still runs"),
    }
    assert_eq!([outcome(&endless).await, outcome(&late).await], [Status::Lost; 2]);

    relay.set(Line::Clear);
    let next = tasks.start(Script::new().notify(tasks_core::Notify::Never)).await.unwrap();
    assert_eq!(outcome(&next).await, Status::Completed);
    let statuses: Vec<_> = told(&tasks, LONG).await.iter().map(|it| it.task.status).collect();
    assert_eq!((statuses, scripts.started()), (vec![Status::Lost; 2], 3));
    assert_eq!(sql(&url, "SELECT sum(length(bytes)) FROM tasks.output"), "6");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_database_fences_a_worker_that_does_not_know_that_it_was_given_up() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let tasks = front_end(builder(&url, &scripts)).await;
    worker(builder(&url, &scripts).lease(NO_POLL), 1).await;
    for (gate, late) in [("a", Script::write as fn(_, &'static str) -> _), ("b", Script::tick)] {
        let script = late(Script::new().write("up\n").gate(gate), "late").idle();
        let task = tasks.start(script).await.unwrap();
        until_printed(&task, "up").await;
        // As after a suspend, during which the worker's own clock stood still.
        let runners = "SELECT runner FROM tasks.records";
        sql(&url, &format!("UPDATE tasks.runners SET expires = now() WHERE name IN ({runners})"));
        scripts.open(gate);
        scripts.until_running(0).await;
        let statuses: Vec<_> = told(&tasks, LONG).await.iter().map(|it| it.status).collect();
        assert_eq!((statuses, task.output().await.unwrap()), (vec![Status::Lost], "up\n".into()));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_answer_is_lost_happens_once() {
    for delivered in [true, false] {
        let (url, scripts) = (SHARED.database(), ScriptProducer::new());
        let relay = Relay::to(&url, SHARED.port).await;
        let tasks = front_end(builder(&relay.url, &scripts)).await;
        let fault = Line::BreaksAtCommit { delivered };

        relay.set(fault);
        let task = tasks.start(Script::new().write("up\n").gate("go").tick("once")).await.unwrap();
        relay.sprung().await;
        let registry = builder(&relay.url, &scripts).open().await.unwrap();
        relay.set(fault);
        tokio::spawn(async move { Worker::new(&registry).run(pending()).await });
        tokio::join!(relay.sprung(), until_printed(&task, "up"));
        relay.set(fault);
        scripts.open("go");
        assert_eq!(tokio::join!(relay.sprung(), outcome(&task)).1, Status::Completed);

        let counts = "SELECT count(*) FROM tasks.records; SELECT count(*) FROM tasks.events";
        assert_eq!((sql(&url, counts), scripts.started()), ("1\n1".into(), 1));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_process_that_freezes_with_an_owner_locked_holds_nobody_up_for_long() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let relay = Relay::to(&url, SHARED.port).await;
    let frozen = front_end(builder(&relay.url, &scripts).lease(LEASE)).await;
    let tasks = front_end(builder(&url, &scripts)).await;
    relay.set(Line::FreezesAtCommit);
    tokio::select! {
        result = frozen.start(Script::new()) => panic!("it was not frozen: {result:?}"),
        () = relay.sprung() => relay.set(Line::Cut),
    }
    tasks.start(Script::new()).await.unwrap();
    assert_eq!(tasks.list(ListQuery::default()).await.unwrap().tasks.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn after_a_long_outage_a_front_end_says_so_and_then_comes_back() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let relay = Relay::to(&url, SHARED.port).await;
    let open = async || Arc::new(builder(&relay.url, &scripts).lease(LEASE).open().await.unwrap());
    let (staying, leaving) = (Tasks::new(open().await, "me"), open().await);
    let task = staying.start(Script::new()).await.unwrap();

    relay.set(Line::Cut);
    let error = task.wait(LONG).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains("cannot reach") && !error.to_string().contains(PASSWORD));
    let left = Tasks::new(leaving.clone(), "me");
    left.list(ListQuery::default()).await.unwrap_err();
    leaving.shutdown().await.unwrap();

    relay.set(Line::Clear);
    for tasks in [&staying, &left] {
        eventually("its return", async || tasks.list(ListQuery::default()).await.is_ok()).await;
    }
    assert_eq!(task.cancel().await.unwrap().status, Status::Cancelled);
    assert_eq!(left.start(Script::new()).await.unwrap_err().kind(), ErrorKind::Closed);
}

/// A database, and the connection that disturbs it.
struct Disturbed(String, tokio_postgres::Client);

impl Backend for Disturbed {
    type Registry = PostgresRegistry;

    async fn create() -> Self {
        let url = SHARED.database();
        let (client, connection) =
            tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        Self(url, client)
    }

    async fn open(&self, producers: Producers, limits: Limits) -> PostgresRegistry {
        let builder = isolated(&self.0, producers).limits(limits);
        builder.lease(NO_POLL).in_process().open().await.unwrap()
    }
}

impl Disturb for Disturbed {
    async fn disturb(&self, fault: Option<Fault>) {
        let trigger = |body: &str| {
            format!(
                "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {body}; RETURN NULL; END';
                 CREATE TRIGGER fault BEFORE INSERT ON tasks.commits EXECUTE FUNCTION fault()"
            )
        };
        let statements = match fault {
            Some(Fault::Slow) => trigger("PERFORM pg_sleep(1.3)"),
            // Reads and the log wait too.
            Some(Fault::Locked) => "BEGIN; LOCK tasks.records, tasks.output".to_owned(),
            Some(Fault::Failing) => trigger("RAISE ''it is failing''"),
            None => "ROLLBACK; DROP FUNCTION IF EXISTS fault CASCADE".to_owned(),
        };
        self.1.batch_execute(&statements).await.unwrap();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_waits_for_a_store_that_is_slow_locked_or_failing() {
    store_faults::check::<Disturbed>();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_running_task_outlives_emptied_tables_and_is_listed_beside_an_unreadable_one() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let tasks = front_end(builder(&url, &scripts).in_process()).await;
    let task = tasks.start(Script::new().gate("go")).await.unwrap();
    sql(&url, "TRUNCATE tasks.records, tasks.owners, tasks.events, tasks.output");
    assert_eq!(tasks.list(ListQuery::live()).await.unwrap().tasks.len(), 1);

    let bad = tasks.start(Script::new().exit(1)).await.unwrap();
    outcome(&bad).await;
    sql(&url, &format!("UPDATE tasks.records SET record = '[]' WHERE id = '{}'", bad.id()));
    scripts.open("go");
    assert_eq!(outcome(&task).await, Status::Completed);
    let listed = front_end(builder(&url, &scripts)).await.list(ListQuery::default()).await.unwrap();
    let statuses: Vec<_> = listed.tasks.iter().map(|task| task.status).collect();
    assert_eq!(statuses, [Status::Completed, Status::Failed]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn once_every_table_is_emptied_waits_end_and_new_tasks_run() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let tasks = front_end(builder(&url, &scripts).lease(LEASE)).await;
    worker(builder(&url, &scripts).lease(LEASE), 1).await;
    let task = tasks.start(Script::new().write("up\n").idle()).await.unwrap();
    until_printed(&task, "up").await;
    let tables = "format, records, owners, events, output, runners, commits, commands";
    sql(&url, &format!("SET search_path = tasks; TRUNCATE {tables}"));

    task.wait(LONG).await.unwrap_err();
    scripts.until_running(0).await;
    let completes = async || match tasks.start(Script::new()).await {
        Ok(task) => task.wait(LONG).await.is_ok_and(|end| end.status == Status::Completed),
        Err(_) => false,
    };
    eventually("a new task", completes).await;
}
