//! The stored format: an old store opens whole, and one that we cannot use is never touched.

use std::fs;

use tasks_core::{Cause, Claim, Collect, ListQuery, Observe, Operator, Span, Status};
use tasks_testkit::Script;

use super::*;

/// A copy of a store that format 1 wrote, and whose process was then killed. It never changes.
fn fixture() -> TempDir {
    let (from, to) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1"), TempDir::new().unwrap());
    fs::copy(from.join("tasks.db"), to.path().join("tasks.db")).unwrap();
    fs::create_dir(to.path().join("logs")).unwrap();
    for log in fs::read_dir(from.join("logs")).unwrap().map(Result::unwrap) {
        fs::copy(log.path(), to.path().join("logs").join(log.file_name())).unwrap();
    }
    to
}

#[tokio::test]
async fn format_1_opens_whole() {
    let (folder, scripts) = (fixture(), ScriptProducer::new().resumable());
    let mut limits = Limits::default();
    limits.keep_for = Duration::MAX;
    let builder =
        SqliteRegistry::builder(folder.path(), Producers::new().with(scripts.clone()).unwrap());
    let tasks = Tasks::new(Arc::new(builder.limits(limits).open().await.unwrap()), "me");
    let listed = tasks.list(ListQuery::default()).await.unwrap().tasks;
    let look = async |label: &str| {
        let mut query = Observe::within(LONG).read(Span::Unread(Span::MAX));
        query.events = 10;
        let id = &listed.iter().find(|task| task.label == label).unwrap().id;
        tasks.observe(id, query).await.unwrap()
    };

    let read = look("half read").await;
    assert_eq!((read.snapshot.exit_code, read.snapshot.reported), (Some(3), true));
    assert_eq!(
        (&*read.output.bytes, read.snapshot.key.as_deref()),
        (&b"two\n"[..], Some("call-1"))
    );
    let capped = look("capped").await.snapshot;
    assert_eq!(capped.output_len, 10_005);
    assert!(tasks.handle(capped.id).output().await.unwrap().ends_with("123456789\nlast\n"));
    let lost = look("running").await;
    assert_eq!((lost.snapshot.status, &*lost.output.bytes), (Status::Lost, &b"ready\n"[..]));
    assert!(lost.events.iter().any(|event| event.text == "halfway"));
    assert_eq!(look("cancelled").await.snapshot.detail.as_deref(), Some("by a person"));
    scripts.open("go");
    assert_eq!(look("resumable").await.output.bytes, b"before\nafter\n");

    let claimed = tasks.claim(Claim::default()).await.unwrap();
    let of_lost = claimed.notices().iter().filter(|notice| notice.task.label == "running");
    let causes: Vec<_> = of_lost.map(|notice| &notice.cause).collect();
    assert!(matches!(causes[..], [Cause::Matched(_), Cause::Tick { count: 2, .. }, Cause::Ended]));
}

#[tokio::test]
async fn a_newer_damaged_or_foreign_database_is_refused_and_left_alone() {
    let sql = |statement: &'static str| {
        move |path: &Path| {
            rusqlite::Connection::open(path).unwrap().execute_batch(statement).unwrap()
        }
    };
    let bytes = |edit: fn(&mut Vec<u8>)| {
        move |path: &Path| {
            let mut bytes = fs::read(path).unwrap();
            edit(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
    };
    type Fault<'a> = &'a dyn Fn(&Path);
    let faults: [(Fault, _); 5] = [
        (&sql("PRAGMA user_version = 2"), "upgrade"),
        (&sql("PRAGMA application_id = 7"), "damaged"),
        (&bytes(|all| all.fill(b'x')), "damaged"),
        (&bytes(|all| all.truncate(10_000)), "damaged"),
        (&bytes(|all| all[8192..].fill(0xee)), "damaged"),
    ];
    for (fault, advice) in faults {
        let folder = fixture();
        let path = folder.path().join("tasks.db");
        fault(&path);
        let before = fs::read(&path).unwrap();
        let message = open(folder.path(), &ScriptProducer::new()).await.unwrap_err().to_string();
        assert!(message.contains(path.to_str().unwrap()) && message.contains(advice), "{message}");
        assert!(fs::read(&path).unwrap() == before, "{message}");
    }
}

#[tokio::test]
async fn a_folder_that_cannot_be_made_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let folder = file.path().join("state");
    let message = open(&folder, &ScriptProducer::new()).await.unwrap_err().to_string();
    assert!(
        message.contains("cannot write") && message.contains(folder.to_str().unwrap()),
        "{message}"
    );
}

#[tokio::test]
async fn a_rewrite_keeps_the_fields_that_it_does_not_know() {
    let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
    let tasks = tasks(folder.path(), &scripts).await;
    let task = tasks.start(Script::new().tick("first").gate("go")).await.unwrap();
    tasks.claim(Claim::within(LONG)).await.unwrap().release().await.unwrap();
    let sql = connect(folder.path());
    let add = "UPDATE tasks SET record = json_set(record, '$.new', 1, '$.notices[0].new', 2);
               UPDATE owners SET ledger = json_set(ledger, '$.new', 3)";
    sql.execute_batch(add).unwrap();

    scripts.open("go");
    task.wait(LONG).await.unwrap();
    sql.execute_batch("UPDATE tasks SET record = json_set(record, '$.ending.new', 4)").unwrap();
    let _leased = tasks.claim(Claim::default()).await.unwrap();
    let read = "SELECT record ->> '$.new', record ->> '$.notices[0].new', ledger ->> '$.new',
                       record ->> '$.ending.new' FROM tasks, owners";
    assert_eq!(sql.query_row(read, [], |row| row.try_into()), Ok((1, 2, 3, 4)));
}

#[tokio::test]
async fn an_unreadable_record_is_listed_as_such_and_can_be_collected() {
    for damage in ["json_set(record, '$.ending.status', 'exploded')", "'not JSON'"] {
        let (folder, scripts) = (TempDir::new().unwrap(), ScriptProducer::new());
        let registry = open(folder.path(), &scripts).await.unwrap();
        let tasks = Tasks::new(registry.clone(), "me");
        let bad = tasks.start(Script::new().exit(1)).await.unwrap();
        bad.wait(LONG).await.unwrap();
        tasks.start(Script::new()).await.unwrap().wait(LONG).await.unwrap();
        let statement =
            format!("UPDATE tasks SET record = {damage} WHERE id = ?1 RETURNING record");
        let sql = connect(folder.path());
        let damaged: String =
            sql.query_row(&statement, [bad.id().as_str()], |it| it.get(0)).unwrap();

        let listed = tasks.list(ListQuery::default()).await.unwrap().tasks;
        let statuses: Vec<_> = listed.iter().map(|task| task.status).collect();
        assert_eq!(statuses, [Status::Completed, Status::Failed]);
        assert!(listed[1].detail.as_ref().unwrap().contains("newer version"));
        assert!(bad.snapshot().await.unwrap_err().to_string().contains("newer version"));
        let claimed = tasks.claim(Claim::default()).await.unwrap();
        assert_eq!(claimed.notices().len(), 1);
        claimed.commit().await.unwrap();
        let kept = sql
            .query_row("SELECT count(*) FROM tasks WHERE record = ?1", [damaged], |it| it.get(0));
        assert_eq!(kept, Ok(1));
        assert_eq!(registry.collect(Collect::older_than(Duration::ZERO)).await.unwrap().tasks, 2);
    }
}
