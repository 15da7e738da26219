//! The stored format: an old database opens whole, and one that we cannot use is never touched.

use futures_util::future::try_join_all;
use tasks_core::{Cause, ListQuery, Observe, Span};

use super::*;

fn fixture() -> String {
    let url = SHARED.database();
    sql(&url, include_str!("format-1.sql"));
    url
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn format_1_opens_whole() {
    let (url, scripts) = (fixture(), ScriptProducer::new());
    let mut limits = Limits::default();
    limits.keep_for = Duration::MAX;
    let tasks = front_end(builder(&url, &scripts).limits(limits.clone())).await;
    let found = tasks.list(ListQuery::default()).await.unwrap().tasks;
    worker(builder(&url, &scripts).limits(limits), 1).await;
    let look = async |label: &str| {
        let task = tasks.handle(found.iter().find(|it| it.label == label).unwrap().id.clone());
        let mut query = Observe::within(LONG).read(Span::Unread(Span::MAX));
        query.events = 10;
        (tasks.observe(task.id(), query).await.unwrap(), task.output().await.unwrap())
    };

    let (read, _) = look("half read").await;
    assert_eq!((read.snapshot.exit_code, read.snapshot.key.as_deref()), (Some(3), Some("call-1")));
    assert_eq!((read.snapshot.reported, &*read.output.bytes), (true, &b"two\n"[..]));
    let (capped, tail) = look("capped").await;
    assert_eq!((capped.snapshot.output_len, capped.output.bytes.len()), (10_005, 512));
    assert!(tail.ends_with("123456789\nlast\n"));
    let (lost, output) = look("running").await;
    assert_eq!((lost.snapshot.status, &*output), (Status::Lost, "ready\n"));
    assert!(lost.events.iter().any(|event| event.text == "halfway"));
    assert_eq!(look("queued").await.1, "at last\n");
    assert_eq!(look("successor").await.0.snapshot.status, Status::Cancelled);

    let notices = told(&tasks, LONG).await;
    let of_lost = notices.iter().filter(|notice| notice.task.label == "running");
    let causes: Vec<_> = of_lost.map(|notice| &notice.cause).collect();
    assert!(matches!(causes[..], [Cause::Matched(_), Cause::Ended]), "{causes:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn newer_or_foreign_tables_are_refused_and_left_alone() {
    for (change, advice) in
        [("UPDATE tasks.format SET version = 2", "upgrade"), ("DROP TABLE tasks.format", "other")]
    {
        let url = fixture();
        sql(&url, change);
        let contents = "TABLE tasks.records; TABLE tasks.runners";
        let before = sql(&url, contents);
        let error = builder(&url, &ScriptProducer::new()).open().await.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
        assert_eq!(sql(&url, contents), before);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn processes_that_start_together_create_the_tables_once() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    try_join_all((0..8).map(|_| builder(&url, &scripts).open())).await.unwrap();
    assert_eq!(sql(&url, "TABLE tasks.format"), "1");
}
