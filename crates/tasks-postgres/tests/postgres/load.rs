//! Many owners at once: shared commits, and hints that reach only those whom they concern.

use futures_util::future::{join_all, poll_fn};
use tasks_core::ListQuery;
use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Client, NoTls};

use super::*;

async fn owners(builder: Builder, count: usize) -> Vec<Tasks> {
    let registry = Arc::new(builder.open().await.unwrap());
    (0..count).map(|number| Tasks::new(registry.clone(), format!("owner {number}"))).collect()
}

/// A connection of the test's own, and the payloads of the hints that it hears.
async fn connect(url: &str) -> (Client, mpsc::UnboundedReceiver<String>) {
    let (client, mut connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    let (heard, hints) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
            if let AsyncMessage::Notification(hint) = message {
                let _ = heard.send(hint.payload().to_owned());
            }
        }
    });
    (client, hints)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn starts_that_come_together_share_commits_and_keep_their_owners_apart() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let owners = owners(builder(&url, &scripts), 32).await;
    join_all(owners.iter().map(|tasks| tasks.list(ListQuery::default()))).await;
    let started = join_all(owners.iter().map(|tasks| tasks.start(Script::new()))).await;
    let commits: usize = sql(&url, "SELECT count(*) FROM tasks.commits").parse().unwrap();
    assert!(commits <= 2, "{commits}");

    let ids: Vec<_> = started.into_iter().map(|task| task.unwrap().id().clone()).collect();
    let looks = owners.iter().zip(&ids).map(async |(tasks, own)| {
        let neighbour = ids.iter().find(|id| *id != own).unwrap();
        let [own, other] = [own, neighbour].map(|id| tasks.handle(id.clone()));
        let (own, other) = tokio::join!(own.snapshot(), other.snapshot());
        own.is_ok_and(|task| task.owner == *tasks.owner()) && other.is_err()
    });
    assert_eq!(join_all(looks).await, [true; 32]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn owners_that_stay_locked_hold_up_no_other() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let owners = owners(builder(&url, &scripts).lease(NO_POLL).connections(2), 5).await;
    let (holder, _) = connect(&url).await;
    let lock = "BEGIN; SELECT pg_advisory_xact_lock(x'7461736b'::integer, hashtext('owner ' || n))
                FROM generate_series(1, 4) n";
    holder.batch_execute(lock).await.unwrap();
    let free = async {
        for _ in 0..3 {
            owners[0].start(Script::new()).await.unwrap();
        }
        assert_eq!(sql(&url, "SELECT DISTINCT owner FROM tasks.records"), "owner 0");
        holder.batch_execute("ROLLBACK").await.unwrap();
    };
    let locked = owners[1..].iter().cycle().take(8).map(|tasks| tasks.start(Script::new()));
    assert!(tokio::join!(join_all(locked), free).0.iter().all(Result::is_ok));
    assert_eq!(sql(&url, "SELECT count(*) FROM tasks.records"), "11");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_read_that_the_database_refuses_fails_no_other() {
    let registry = Arc::new(isolated(&SHARED.database(), Producers::new()).open().await.unwrap());
    let owners = ["a\0", "b"].map(|owner| Tasks::new(registry.clone(), owner));
    let pages = join_all(owners.iter().map(|tasks| tasks.list(ListQuery::default()))).await;
    assert!(pages[0].is_err() && pages[1].is_ok());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_id_that_another_owner_has_is_drawn_again_and_costs_the_batch_nothing() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let owners = owners(builder(&url, &scripts), 3).await;
    join_all(owners.iter().map(|tasks| tasks.list(ListQuery::default()))).await;
    // Ids come from this thread's generator.
    fastrand::seed(7);
    let first = owners[0].start(Script::new()).await.unwrap();
    fastrand::seed(7);
    let (second, third) =
        tokio::join!(owners[1].start(Script::new()), owners[2].start(Script::new()));
    assert!([second, third].into_iter().all(|task| task.unwrap().id() != first.id()));
    assert_eq!(first.snapshot().await.unwrap().owner, *owners[0].owner());
    assert_eq!(sql(&url, "SELECT count(DISTINCT owner) FROM tasks.records"), "3");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_channel_of_every_process_is_used_only_beside_release_1() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let tasks = front_end(builder(&url, &scripts)).await;
    let (old, mut hints) = connect(&url).await;
    old.batch_execute("LISTEN tasks").await.unwrap();
    tasks.start(Script::new()).await.unwrap();
    old.batch_execute("NOTIFY tasks, 'nothing before this'").await.unwrap();
    assert_eq!(hints.recv().await.unwrap(), "nothing before this");

    let register = "INSERT INTO tasks.runners VALUES ('0123456789abcdef', now() + '1 hour')";
    old.batch_execute(register).await.unwrap();
    tasks.start(Script::new()).await.unwrap();
    old.batch_execute("NOTIFY tasks, 'end'").await.unwrap();
    let mut heard = Vec::new();
    while let Some(hint) = hints.recv().await.filter(|hint| hint != "end") {
        heard.push(hint);
    }
    assert!(
        ["owner me", "queue"].iter().all(|it| heard.iter().any(|hint| hint == it)),
        "{heard:?}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_hint_of_release_1_wakes_a_worker() {
    let (url, scripts) = (SHARED.database(), ScriptProducer::new());
    let tasks = front_end(builder(&url, &scripts).lease(NO_POLL).pool("elsewhere")).await;
    worker(builder(&url, &scripts).lease(NO_POLL), 1).await;
    let task = tasks.start(Script::new()).await.unwrap();
    assert_eq!(task.wait(BRIEF).await.unwrap().status, Status::Pending);
    sql(&url, "UPDATE tasks.records SET pool = 'default'; NOTIFY tasks, 'queue'");
    assert_eq!(outcome(&task).await, Status::Completed);
}
