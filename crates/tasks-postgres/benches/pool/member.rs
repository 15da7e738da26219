//! The processes of a fleet. `graphile.mts` does the same with graphile-worker.
//!
//! Each prints `ready`, and exits when its stdin closes. A worker then prints, for each task, the
//! microseconds since that was added. A front end reads lines of `OWNERS EACH PAUSE_MS CLAIMS`.
//! For each, every owner adds that many tasks one by one, and then it prints `added`.

use std::{
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::try_join_all;
use serde_json::json;
use tasks_core::{
    BoxError, Claim, Kind, Label, Limits, Notify, Outcome, Producer, ProducerInfo, Producers,
    Result, TaskContext, TaskSpec, Tasks, async_trait, backend::offload,
};
use tasks_postgres::{PostgresRegistry, Worker};
use tokio::time::sleep;

const KIND: Kind = Kind::from_static("nothing");

struct Nothing;

#[derive(serde::Deserialize)]
struct Args {
    added: u64,
}

#[async_trait]
impl Producer for Nothing {
    type Args = Args;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(KIND, "does nothing")
    }

    fn check(&self, _: &Args) -> Result<Label> {
        Ok(Label::new("nothing"))
    }

    async fn run(&self, args: Args, _: TaskContext) -> Result<Outcome, BoxError> {
        println!("{}", microseconds().saturating_sub(args.added));
        Ok(Outcome::success())
    }
}

fn microseconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

async fn open(url: &str) -> Result<PostgresRegistry> {
    let mut limits = Limits::default();
    // Adding does not wait for the workers, as in a job queue.
    limits.max_tasks = 100_000;
    let producers = Producers::new().with(Nothing)?;
    let registry = PostgresRegistry::builder(url, producers).limits(limits).open().await?;
    println!("ready");
    Ok(registry)
}

async fn next_line() -> Option<String> {
    offload(|| io::stdin().lines().next()?.ok()).await.ok()?
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn work(url: &str) -> Result<(), BoxError> {
    Ok(Worker::new(&open(url).await?).run(async { drop(next_line().await) }).await?)
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn add(url: &str) -> Result<(), BoxError> {
    let registry = Arc::new(open(url).await?);
    while let Some(line) = next_line().await {
        let numbers: Vec<u64> = line.split(' ').flat_map(str::parse).collect();
        let [owners, each, pause, claims] = numbers[..] else { return Err(line.into()) };
        let turns = (0..owners).map(async |owner| {
            let tasks = Tasks::new(registry.clone(), format!("owner {claims} {owner}"));
            for _ in 0..each {
                add_one(&tasks, claims == 1).await?;
                if pause > 0 {
                    sleep(Duration::from_millis(pause)).await;
                }
            }
            Result::<()>::Ok(())
        });
        try_join_all(turns).await?;
        println!("added");
    }
    Ok(())
}

/// One that `claims` also waits for the task's notice, and commits it.
async fn add_one(tasks: &Tasks, claims: bool) -> Result<()> {
    let mut spec = TaskSpec::new(KIND, json!({ "added": microseconds() }));
    spec.notify = Notify::Wake;
    tasks.start(spec).await?;
    if claims {
        let claimed = tasks.claim(Claim::within(Duration::from_secs(120))).await?;
        assert_eq!(claimed.notices().len(), 1);
        claimed.commit().await?;
    }
    Ok(())
}
