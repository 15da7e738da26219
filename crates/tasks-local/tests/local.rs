//! The conformance suite, and what only this backend does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use tasks_core::{ErrorKind, Limits, Producers, Registry, Span, Start, TaskId, Tasks};
use tasks_local::{Builder, LocalRegistry};
use tasks_os::files::is_open_to_others;
use tasks_testkit::{Backend, Script, ScriptProducer};

const LONG: Duration = Duration::from_secs(60);

// ANCHOR: conformance
struct Local;

impl Backend for Local {
    type Registry = LocalRegistry;

    async fn create() -> Self {
        Self
    }

    async fn open(&self, producers: Producers, limits: Limits) -> LocalRegistry {
        LocalRegistry::builder(producers).limits(limits).build().unwrap()
    }
}

tasks_testkit::conformance!(Local);
// ANCHOR_END: conformance

fn builder() -> Builder {
    LocalRegistry::builder(Producers::new().with(ScriptProducer::new()).unwrap())
}

fn tasks(builder: Builder) -> Tasks {
    Tasks::new(Arc::new(builder.build().unwrap()), "me")
}

#[tokio::test]
async fn logs_are_private_and_go_with_the_registry() {
    let registry = Arc::new(builder().build().unwrap());
    let task = Tasks::new(registry.clone(), "me").start(Script::new().write("raw")).await.unwrap();
    let log = task.wait(LONG).await.unwrap().log_path.unwrap();
    let folder = log.parent().unwrap();
    assert!(!is_open_to_others(folder).unwrap());
    #[cfg(unix)] // Wine does not hand a folder's access list down to its files.
    assert!(!is_open_to_others(&log).unwrap());
    assert_eq!(std::fs::read(&log).unwrap(), b"raw");

    registry.shutdown().await.unwrap();
    drop((task, registry));
    assert!(!folder.exists());
}

#[tokio::test]
async fn an_id_that_is_taken_is_drawn_again() {
    let draws = AtomicU32::new(0);
    let ids = move |kind: &_| TaskId::new(kind, draws.fetch_add(1, Ordering::Relaxed) / 2);
    let tasks = tasks(builder().ids(ids));
    for id in ["script-000000", "script-000001"] {
        let task = tasks.start(Script::new()).await.unwrap();
        assert_eq!(task.wait(LONG).await.unwrap().id.as_str(), id);
    }
}

#[tokio::test]
async fn detach_is_refused_with_the_way_out() {
    let error = tasks(builder()).start(Script::new().detach()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("without detach"), "{error}");
}

#[tokio::test]
async fn a_deleted_log_reads_as_skipped_and_the_next_task_gets_one() {
    let tasks = tasks(builder());
    let first = tasks.start(Script::new().write("gone")).await.unwrap();
    let log = first.wait(LONG).await.unwrap().log_path.unwrap();
    std::fs::remove_file(&log).unwrap();
    #[cfg(unix)] // On Windows the folder holds an open lock.
    std::fs::remove_dir_all(log.parent().unwrap()).unwrap();
    let chunk = first.read(Span::Unread(99)).await.unwrap();
    assert_eq!((chunk.skipped, chunk.end()), (4, 4));

    let second = tasks.start(Script::new().write("kept")).await.unwrap();
    second.wait(LONG).await.unwrap();
    assert_eq!(second.output().await.unwrap(), "kept");
}

#[tokio::test]
async fn no_debug_form_shows_a_key() {
    let tasks = tasks(builder());
    let task = tasks.start(Script::new().key("s3cret")).await.unwrap();
    let end = task.wait(LONG).await.unwrap();
    let claimed = tasks.claim(Default::default()).await.unwrap();
    assert_eq!(end.key.as_deref(), Some("s3cret"));
    assert!(!format!("{task:?} {end:?} {claimed:?}").contains("s3cret"));
}
