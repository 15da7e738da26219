//! The same host on two backends.

use std::{sync::Arc, time::Duration};

use tasks_core::{BoxError, Producers, Registry, Status, Tasks};
use tasks_local::LocalRegistry;
use tasks_sqlite::SqliteRegistry;
use tasks_testkit::{Script, ScriptProducer};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let scratch = tempfile::tempdir()?;
    for state_folder in [None, Some(scratch.path())] {
        let producers = Producers::new().with(ScriptProducer::new())?;
        // ANCHOR: swap
        let registry: Arc<dyn Registry> = match state_folder {
            None => Arc::new(LocalRegistry::new(producers)?),
            Some(folder) => Arc::new(SqliteRegistry::open(folder, producers).await?),
        };
        let tasks = Tasks::new(registry, "conversation-1");
        // ANCHOR_END: swap
        let task = tasks.start(Script::new().write("hello\n")).await?;
        let end = task.wait(Duration::from_secs(60)).await?;
        println!("{} {}; durable: {}", end.id, end.status, tasks.capabilities().durable);
        assert_eq!(end.status, Status::Completed);
    }
    Ok(())
}

#[test]
fn it_runs() -> Result<(), BoxError> {
    main()
}
