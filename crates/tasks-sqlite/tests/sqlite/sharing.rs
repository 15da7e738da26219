//! Several registries on one folder, each standing for a process.

use std::fs;

use tasks_core::{Claim, Input, ListQuery, Owner, Registry, Start, Status};
use tasks_testkit::Script;
use tokio::sync::oneshot;

use super::*;

#[tokio::test]
async fn another_process_feeds_awaits_and_stops_a_task_in_a_long_folder_with_spaces() {
    let (scratch, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let folder = scratch.path().join("a long name ".repeat(15));
    let (runner, other) = (tasks(&folder, &scripts).await, tasks(&folder, &scripts).await);
    let task = runner.start(Script::new().read().idle()).await.unwrap();

    let remote = other.handle(task.id().clone());
    let (found, sent) = tokio::join!(remote.wait_for("got", LONG), remote.send(Input::line("hi")));
    assert_eq!((found.unwrap().unwrap().line.as_str(), sent.is_ok()), ("got hi", true));
    assert_eq!(other.list(ListQuery::live()).await.unwrap().tasks[0].output_len, 7);
    assert_eq!(remote.cancel().await.unwrap().status, Status::Cancelled);
}

#[tokio::test]
async fn a_waiter_in_another_process_is_woken_and_chains_cross_processes() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let (runner, other) =
        (tasks(folder.path(), &scripts).await, tasks(folder.path(), &scripts).await);
    for round in 0..20 {
        let gate = round.to_string();
        let first = Script::new().gate(&gate).notify(tasks_core::Notify::Never);
        let first = runner.start(first).await.unwrap();
        let second = other.start(Script::new().after(first.id())).await.unwrap();
        let (claimed, ()) =
            tokio::join!(runner.claim(Claim::within(LONG)), async { scripts.open(gate) });
        let claimed = claimed.unwrap();
        assert_eq!(claimed.notices()[0].task.id, *second.id());
        claimed.commit().await.unwrap();
    }
}

#[tokio::test]
async fn a_short_lived_process_that_only_polls_hears_of_a_dead_runner() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let passive = SqliteRegistry::builder(folder.path(), Producers::new()).passive();
    let passive = Tasks::new(Arc::new(passive.open().await.unwrap()), "me");
    let (path, (started, has_started)) = (folder.path().to_owned(), oneshot::channel());
    // Its runtime goes with all of its tasks, as a process that is killed.
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let _registry = runtime.block_on(async {
            let tasks = tasks(&path, &scripts).await;
            tasks.start(Script::new().idle()).await.unwrap();
            tasks
        });
        drop(runtime);
        started.send(()).unwrap();
    });
    has_started.await.unwrap();
    let poll = async {
        loop {
            if let Some(notice) = passive.claim(Claim::default()).await.unwrap().notices().first() {
                return notice.status;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert_eq!(tokio::time::timeout(LONG, poll).await, Ok(Status::Lost));
}

#[test]
fn many_processes_can_create_the_store_at_once() {
    let folder = TempDir::new().unwrap();
    let start = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let tasks = tasks(folder.path(), &ScriptProducer::new()).await;
            tasks.start(Script::new()).await.unwrap().wait(LONG).await.unwrap().status
        })
    };
    let statuses = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(start)).map(|it| it.join().unwrap())
    });
    assert_eq!(statuses, [Status::Completed; 8]);
}

#[tokio::test]
async fn a_dead_process_gives_its_leases_back() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let first = open(folder.path(), &scripts).await.unwrap();
    first.start(&"me".into(), Script::new().into()).await.unwrap();
    let abandoned = first.claim(&"me".into(), Claim::within(LONG)).await.unwrap();
    first.shutdown().await.unwrap();
    drop(first);

    let claimed = tasks(folder.path(), &scripts).await.claim(Claim::within(LONG)).await.unwrap();
    assert_eq!(claimed.notices(), abandoned.notices);
}

#[tokio::test]
async fn a_resumable_task_is_parked_until_its_owner_returns() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new().resumable());
    let first = open(folder.path(), &scripts).await.unwrap();
    let id = first.start(&"me".into(), Script::new().gate("go").into()).await.unwrap().id;
    first.shutdown().await.unwrap();
    scripts.open("go");

    let producers = Producers::new().with(scripts.clone()).unwrap();
    let passive = SqliteRegistry::builder(folder.path(), producers).passive().open().await.unwrap();
    let parked = Tasks::new(Arc::new(passive), "me").handle(id.clone()).snapshot().await.unwrap();
    assert_eq!(parked.status, Status::Pending);
    let resumed = tasks(folder.path(), &scripts).await.handle(id).wait(LONG).await.unwrap();
    assert_eq!(resumed.status, Status::Completed);
}

#[tokio::test]
async fn a_resumable_parent_keeps_its_children_until_it_ends() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new().resumable().parent());
    let first = open(folder.path(), &scripts).await.unwrap();
    let script = Script::new().child(Script::new().gate("go")).child(Script::new().idle()).idle();
    let id = first.start(&"me".into(), script.into()).await.unwrap().id;
    scripts.until_running(3).await;
    first.shutdown().await.unwrap();

    let second = open(folder.path(), &scripts).await.unwrap();
    let parent = Tasks::new(second.clone(), "me").handle(id.clone());
    assert_eq!(parent.snapshot().await.unwrap().status, Status::Working);
    scripts.until_running(3).await;
    scripts.open("go");
    let children = Tasks::new(second, Owner::new("me").child(&id));
    children.claim(Claim::within(LONG)).await.unwrap().commit().await.unwrap();
    parent.cancel().await.unwrap();
    let children = children.list(ListQuery::default()).await.unwrap();
    let statuses: Vec<_> = children.tasks.iter().map(|task| task.status).collect();
    assert_eq!(statuses, [Status::Cancelled, Status::Completed]);
}

#[tokio::test]
async fn everything_stored_is_private_and_holds_no_input() {
    let (scratch, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let folder = scratch.path().join("state");
    let task = tasks(&folder, &scripts).await.start(Script::new().read()).await.unwrap();
    let remote = tasks(&folder, &scripts).await.handle(task.id().clone());
    remote.send(Input::line("tr0ub4dor")).await.unwrap();
    task.wait(LONG).await.unwrap();

    let (mut paths, mut holders) = (vec![folder], Vec::new());
    while let Some(path) = paths.pop() {
        // Wine does not hand a folder's access list down to its files.
        if cfg!(unix) || path.is_dir() {
            assert!(!tasks_os::files::is_open_to_others(&path).unwrap(), "{path:?}");
        }
        paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        if fs::read(&path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("tr0ub4dor"))
        {
            holders.push(path);
        }
    }
    // The script itself prints what it reads.
    assert_eq!(holders, [task.snapshot().await.unwrap().log_path.unwrap()]);
}

#[tokio::test]
async fn a_worker_that_cannot_start_says_why() {
    let folder = TempDir::new().unwrap();
    let producers = Producers::new().with(ScriptProducer::new()).unwrap();
    let builder = SqliteRegistry::builder(folder.path(), producers);
    let (shell, flag) = if cfg!(windows) { ("cmd", "/c") } else { ("sh", "-c") };
    let registry = builder.detach_with(shell, [flag, "echo no licence >&2"]).open().await.unwrap();
    let error = registry.start(&"me".into(), Script::new().detach()).await.unwrap_err();
    assert!(error.to_string().contains("no licence"), "{error}");
}

#[tokio::test]
#[cfg(unix)] // Windows may refuse to replace a lock that is held.
async fn a_runner_that_was_given_up_for_dead_stops_and_changes_nothing() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let runner = open(folder.path(), &scripts).await.unwrap();
    let script = Script::new().gate("go").tick("late").idle();
    let id = runner.start(&"me".into(), script.into()).await.unwrap().id;
    // Others now find a lock that nobody holds.
    for entry in fs::read_dir(folder.path().join("run")).unwrap().map(|it| it.unwrap().path()) {
        if entry.extension().is_some_and(|extension| extension == "lock") {
            fs::write(entry.with_extension("free"), "").unwrap();
            fs::rename(entry.with_extension("free"), entry).unwrap();
        }
    }
    let other = tasks(folder.path(), &scripts).await;
    assert_eq!(other.handle(id).snapshot().await.unwrap().status, Status::Lost);

    scripts.open("go");
    scripts.until_running(0).await;
    runner.shutdown().await.unwrap();
    assert_eq!(other.claim(Claim::default()).await.unwrap().notices().len(), 1);
}
