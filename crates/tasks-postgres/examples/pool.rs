//! A front end and a worker, which would as a rule be on different machines.

use std::{env, future::pending, sync::Arc, time::Duration};

use tasks_core::{BoxError, Producers, Tasks};
use tasks_postgres::{PostgresRegistry, Worker};
use tasks_testkit::{Script, ScriptProducer};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    run(&env::var("TASKS_DATABASE_URL")?).await
}

pub(crate) async fn run(url: &str) -> Result<(), BoxError> {
    let producers = Producers::new().with(ScriptProducer::new())?;

    let builder =
        PostgresRegistry::builder(url, producers.clone()).name("builder-1").open().await?;
    tokio::spawn(async move { Worker::new(&builder).slots(4).run(pending()).await });

    let front_end = PostgresRegistry::open(url, producers).await?;
    let tasks = Tasks::new(Arc::new(front_end), "conversation-1");
    let build = tasks.start(Script::new().write("built\n")).await?;
    let end = build.wait(Duration::from_secs(30)).await?;
    assert_eq!(end.worker.as_deref(), Some("builder-1"));
    assert_eq!(build.output().await?, "built\n");
    Ok(())
}
