//! Measures a pool on a throwaway cluster: `cargo bench -p tasks-postgres`.
//!
//! The front end and each worker have a thread and connections of their own, as processes would.
//! Tasks are scripts, so the figures are the registry's cost alone, without a process's.

#[path = "../tests/postgres/cluster.rs"]
mod cluster;

use std::{
    fs,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use cluster::{Cluster, sql};
use futures_util::future::try_join_all;
use tasks_core::{BoxError, Claim, Input, Producers, Status, Tasks};
use tasks_postgres::{PostgresRegistry, Worker};
use tasks_testkit::{Script, ScriptProducer};
use tokio::sync::watch;

const LONG: Duration = Duration::from_secs(120);
const WORKERS: usize = 3;
const SAMPLES: usize = 200;
const MIB: usize = 1 << 20;

type Measured = Result<String, BoxError>;

fn main() -> Result<(), BoxError> {
    let cluster = Cluster::start("");
    println!("PostgreSQL {}", sql(&cluster.url("postgres"), "SHOW server_version"));
    println!("{} cores, load average {}", thread::available_parallelism()?, proc("loadavg").trim());
    // The second round shows how much of the cost is waiting for the disk.
    for waits_for_disk in ["on", "off"] {
        println!("\nsynchronous_commit = {waits_for_disk}");
        let url = format!("{}?options=-csynchronous_commit={waits_for_disk}", cluster.database());
        let scripts = ScriptProducer::new();
        let producers = Producers::new().with(scripts.clone())?;
        thread::scope(|scope| {
            let running = watch::Sender::new(());
            for _ in 0..WORKERS {
                let (url, producers, running) = (&url, producers.clone(), running.subscribe());
                scope.spawn(move || work(url, producers, running).expect("a worker failed"));
            }
            measure(&url, producers, &scripts)
        })?;
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn work(
    url: &str,
    producers: Producers,
    mut running: watch::Receiver<()>,
) -> tasks_core::Result<()> {
    let registry = PostgresRegistry::open(url, producers).await?;
    Worker::new(&registry).run(async { running.changed().await.unwrap_or_default() }).await
}

#[tokio::main(flavor = "current_thread")]
async fn measure(
    url: &str,
    producers: Producers,
    scripts: &ScriptProducer,
) -> Result<(), BoxError> {
    let registry = Arc::new(PostgresRegistry::open(url, producers).await?);
    let owners = |name: &str, count: usize| -> Vec<_> {
        (0..count).map(|number| Tasks::new(registry.clone(), format!("{name}{number}"))).collect()
    };
    // Opens the connections, and has them prepare their statements.
    throughput(&owners("warm", 32), 10).await?;
    row("tasks, one at a time", throughput(&owners("one", 1), 500)).await?;
    row("tasks, 32 owners at once", throughput(&owners("many", 32), 100)).await?;
    row("outcome to claimed notice", wake_up(&owners("wake", 1)[0], scripts)).await?;
    row("printed line to waiter", line(&owners("line", 1)[0], scripts)).await?;
    row("input, there and back", input(&owners("input", 1)[0])).await?;
    row("output, one task", output(&owners("loud", 1), 128 * MIB)).await?;
    row("output, 8 tasks", output(&owners("louder", 8), 16 * MIB)).await
}

/// Prints a figure, and how busy the whole machine was meanwhile.
async fn row(name: &str, figure: impl Future<Output = Measured>) -> Result<(), BoxError> {
    let ticks = || {
        let ticks: Vec<f64> =
            proc("stat").split_whitespace().skip(1).take(8).flat_map(str::parse).collect();
        (ticks.iter().skip(3).take(2).sum::<f64>(), ticks.iter().sum::<f64>())
    };
    let (before, figure, after) = (ticks(), figure.await?, ticks());
    let busy = 100.0 * (1.0 - (after.0 - before.0) / (after.1 - before.1));
    println!("  {name:28}{figure:36}CPUs {busy:3.0}% busy");
    Ok(())
}

fn proc(name: &str) -> String {
    fs::read_to_string(format!("/proc/{name}")).unwrap_or_default()
}

/// Each owner starts a task, is told of its outcome, commits that, and starts the next.
async fn throughput(owners: &[Tasks], each: usize) -> Measured {
    let began = Instant::now();
    let turns = owners.iter().map(async |tasks| {
        for _ in 0..each {
            tasks.start(Script::new().write("done\n")).await?;
            let claimed = tasks.claim(Claim::within(LONG)).await?;
            assert_eq!(claimed.notices()[0].status, Status::Completed);
            claimed.commit().await?;
        }
        tasks_core::Result::<()>::Ok(())
    });
    try_join_all(turns).await?;
    Ok(format!("{:.0} a second", (owners.len() * each) as f64 / began.elapsed().as_secs_f64()))
}

async fn wake_up(tasks: &Tasks, scripts: &ScriptProducer) -> Measured {
    percentiles(async |gate| {
        let task = tasks.start(Script::new().write("up\n").gate(gate)).await?;
        task.wait_for("up", LONG).await?;
        let (claimed, delay) = after_gate(scripts, gate, tasks.claim(Claim::within(LONG))).await;
        claimed?.commit().await?;
        Ok(delay)
    })
    .await
}

async fn line(tasks: &Tasks, scripts: &ScriptProducer) -> Measured {
    percentiles(async |gate| {
        let task =
            tasks.start(Script::new().write("up\n").gate(gate).write("now\n").idle()).await?;
        task.wait_for("up", LONG).await?;
        let (found, delay) = after_gate(scripts, gate, task.wait_for("now", LONG)).await;
        found?.ok_or("the line never came")?;
        task.cancel().await?;
        Ok(delay)
    })
    .await
}

async fn input(tasks: &Tasks) -> Measured {
    let reads = (0..SAMPLES).fold(Script::new().write("up\n"), |script, _| script.read());
    let task = tasks.start(reads.idle()).await?;
    task.wait_for("up", LONG).await?;
    let figure = percentiles(async |text| {
        let began = Instant::now();
        task.send(Input::line(text)).await?;
        task.wait_for("got", LONG).await?.ok_or("no response")?;
        Ok(began.elapsed())
    });
    let figure = figure.await;
    task.cancel().await?;
    figure
}

async fn output(owners: &[Tasks], each: usize) -> Measured {
    let (began, line) = (Instant::now(), "x".repeat(63) + "\n");
    let floods = owners.iter().map(async |tasks| {
        tasks.start(Script::new().repeat(&line, each / line.len())).await?.wait(LONG).await
    });
    let logged: u64 = try_join_all(floods).await?.iter().map(|task| task.output_len).sum();
    Ok(format!("{:.0} MiB/s", logged as f64 / MIB as f64 / began.elapsed().as_secs_f64()))
}

/// Lets a wait settle, opens the gate, and times the rest of the wait.
async fn after_gate<T>(
    scripts: &ScriptProducer,
    gate: &str,
    wait: impl Future<Output = T>,
) -> (T, Duration) {
    let (value, opened) = tokio::join!(wait, async {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let opened = Instant::now();
        scripts.open(gate);
        opened
    });
    (value, opened.elapsed())
}

/// Hands `sample` a new name each time.
async fn percentiles(sample: impl AsyncFn(&str) -> Result<Duration, BoxError>) -> Measured {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        times.push(sample(&fastrand::u64(..).to_string()).await?);
    }
    times.sort();
    Ok(format!("median {:.1?}, p99 {:.1?}", times[SAMPLES / 2], times[SAMPLES * 99 / 100 - 1]))
}
