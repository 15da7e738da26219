//! A database that is locked, failing, emptied or deleted.

use std::{pin::pin, sync::Mutex, time::Instant};

use rusqlite::Connection;
use tasks_core::{Claim, ListQuery, Observe, Status};
use tasks_testkit::{
    Script,
    cases::store_faults::{self, Disturb, Fault},
};
use tokio::time::timeout;

use super::*;

struct Disturbed(Sqlite, Mutex<Option<Connection>>);

impl Backend for Disturbed {
    type Registry = SqliteRegistry;

    async fn create() -> Self {
        Self(Sqlite::create().await, Mutex::default())
    }

    async fn open(&self, producers: Producers, limits: Limits) -> SqliteRegistry {
        self.0.open(producers, limits).await
    }
}

impl Disturb for Disturbed {
    async fn disturb(&self, fault: Option<Fault>) {
        let mut held = self.1.lock().unwrap();
        *held = None;
        let sql = held.insert(connect(self.0.0.path()));
        let trigger =
            |body| format!("CREATE TRIGGER fault BEFORE UPDATE ON tasks BEGIN {body}; END");
        let statement = match fault {
            Some(Fault::Slow) => trigger(format!("SELECT ({})", slow_query(sql))),
            Some(Fault::Locked) => "BEGIN IMMEDIATE".to_owned(),
            Some(Fault::Failing) => trigger("SELECT RAISE(FAIL, 'it is failing')".to_owned()),
            None => "DROP TRIGGER IF EXISTS fault".to_owned(),
        };
        sql.execute_batch(&statement).unwrap();
    }
}

/// A query that takes about 1.2 s. SQL cannot sleep, so it counts, as far as the machine's present
/// load allows: with a fixed count, a busy machine's writes would run into the 30 s timeout.
fn slow_query(sql: &Connection) -> String {
    const SAMPLE: f64 = 3e5;
    let count_to = |end: f64| {
        let numbers = format!("SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {end}");
        format!("WITH RECURSIVE n(i) AS ({numbers}) SELECT count(*) FROM n")
    };
    let began = Instant::now();
    sql.query_row(&count_to(SAMPLE), [], |_| Ok(())).unwrap();
    count_to(SAMPLE * 1.2 / began.elapsed().as_secs_f64())
}

#[test]
fn nothing_waits_for_a_store_that_is_slow_locked_or_failing() {
    store_faults::check::<Disturbed>();
}

#[tokio::test]
async fn another_process_learns_what_a_runner_cannot_store() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let (runner, other) =
        (tasks(folder.path(), &scripts).await, tasks(folder.path(), &scripts).await);
    let ending = runner.start(Script::new().gate("go").exit(3)).await.unwrap();
    let endless = runner.start(Script::new().idle()).await.unwrap();
    let lock = connect(folder.path());
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();

    let ending = other.handle(ending.id().clone());
    let (end, ()) = tokio::join!(ending.wait(LONG), async { scripts.open("go") });
    assert_eq!(end.unwrap().exit_code, Some(3));
    assert_eq!(
        other.handle(endless.id().clone()).cancel().await.unwrap().status,
        Status::Cancelled
    );
}

#[tokio::test]
async fn a_notice_told_from_memory_is_not_told_again_by_the_store() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let (runner, other) =
        (tasks(folder.path(), &scripts).await, tasks(folder.path(), &scripts).await);
    let ticking = runner.start(Script::new().gate("go").tick("once").idle()).await.unwrap();
    let finished = other.start(Script::new()).await.unwrap();
    finished.wait(LONG).await.unwrap();
    let lock = connect(folder.path());
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();

    // The tick's write waits for the lock, and will store the tick as untold.
    scripts.open("go");
    let mut news = Observe::within(LONG);
    news.until_news = true;
    runner.observe(ticking.id(), news).await.unwrap();
    let from_memory = runner.claim(Claim::default()).await.unwrap();
    assert_eq!(from_memory.notices()[0].task.id, *ticking.id());
    from_memory.commit().await.unwrap();

    // This claim is still waiting for the store when the lock goes.
    let mut from_store = pin!(runner.claim(Claim::default()));
    assert!(timeout(Duration::from_millis(300), &mut from_store).await.is_err());
    drop(lock);
    let from_store = from_store.await.unwrap();
    let told: Vec<_> = from_store.notices().iter().map(|it| &it.task.id).collect();
    assert_eq!(told, [finished.id()]);
}

#[tokio::test]
#[cfg(unix)] // Windows does not let an open database be deleted.
async fn tasks_outlive_the_loss_of_their_store() {
    use std::fs;

    // A runner puts its files back at once, and a folder that is being refilled cannot be removed.
    let remove_folder = |folder: &Path| {
        let moved = folder.with_extension("old");
        fs::rename(folder, &moved).and_then(|()| fs::remove_dir_all(moved)).unwrap();
    };
    let empty_tables = "DELETE FROM tasks; DELETE FROM owners; DELETE FROM listeners";
    type Loss<'a> = &'a dyn Fn(&Path);
    let losses: [(&str, Loss); 5] = [
        ("the folder", &remove_folder),
        ("the locks", &|folder| remove_folder(&folder.join("run"))),
        ("the file", &|folder| fs::remove_file(folder.join("tasks.db")).unwrap()),
        ("its bytes", &|folder| fs::write(folder.join("tasks.db"), "").unwrap()),
        ("its rows", &|folder| connect(folder).execute_batch(empty_tables).unwrap()),
    ];
    for (what, lose) in losses {
        let (scratch, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
        let folder = scratch.path().join("state");
        let runners = [tasks(&folder, &scripts).await, tasks(&folder, &scripts).await];
        let mut started = Vec::new();
        for runner in &runners {
            started.push(runner.start(Script::new().gate("go").write("done")).await.unwrap());
        }
        lose(&folder);

        let newcomer = tasks(&folder, &scripts).await;
        for (runner, task) in runners.iter().zip(&started) {
            let live = runner.list(ListQuery::live()).await.unwrap().tasks;
            let is_working =
                live.iter().any(|it| it.id == *task.id() && it.status == Status::Working);
            assert!(is_working, "without {what}: {live:?}");
        }
        scripts.open("go");
        let mut told = Vec::new();
        while told.len() < 2 {
            let claimed = newcomer.claim(Claim::within(LONG)).await.unwrap();
            assert!(!claimed.notices().is_empty(), "without {what}");
            told.extend(claimed.notices().iter().map(|notice| notice.status));
            claimed.commit().await.unwrap();
        }
        assert_eq!(told, [Status::Completed; 2], "without {what}");
        assert_eq!(runners[1].handle(started[0].id().clone()).output().await.unwrap(), "done");
    }
}

#[tokio::test]
async fn tasks_that_the_store_has_lost_take_no_place_for_ever() {
    let (backend, scripts, mut limits) =
        (Sqlite::create().await, ScriptProducer::new(), Limits::default());
    limits.max_tasks = 1;
    let registry = backend.open(Producers::new().with(scripts.clone()).unwrap(), limits).await;
    let tasks = Tasks::new(Arc::new(registry), "me");
    let first = tasks.start(Script::new().gate("go")).await.unwrap();
    connect(backend.0.path()).execute_batch("DELETE FROM tasks").unwrap();
    scripts.open("go");
    first.wait(LONG).await.unwrap();
    tasks.start(Script::new().idle()).await.unwrap();
    assert!(tasks.start(Script::new()).await.is_err());
}

#[tokio::test]
async fn a_locked_store_repeats_no_notice_that_another_process_has_told() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let (runner, other) =
        (tasks(folder.path(), &scripts).await, tasks(folder.path(), &scripts).await);
    let ending = runner.start(Script::new().gate("go")).await.unwrap();
    for _ in 0..3 {
        runner.start(Script::new().tick("told").idle()).await.unwrap();
        other.claim(Claim::within(LONG)).await.unwrap().commit().await.unwrap();
    }
    let lock = connect(folder.path());
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    scripts.open("go");
    let claimed = runner.claim(Claim::within(LONG)).await.unwrap();
    assert!(claimed.notices().iter().map(|notice| &notice.task.id).eq([ending.id()]));
}

#[tokio::test]
async fn a_close_stops_a_task_whose_start_was_waiting_for_the_store() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let tasks = tasks(folder.path(), &scripts).await;
    tasks.list(ListQuery::default()).await.unwrap();
    let lock = connect(folder.path());
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let close = async {
        tasks.close(tasks_core::Close::Cancel).await.unwrap();
        drop(lock);
    };
    let (started, ()) = tokio::join!(biased; tasks.start(Script::new().idle()), close);
    assert_eq!(started.unwrap().wait(LONG).await.unwrap().status, Status::Cancelled);
}
