//! What one task's waiter, input and output cost, through a front end and a worker.
//!
//! The two have a thread and connections each, as processes would. Tasks are scripts, so the
//! figures are the registry's cost alone, without a process's.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use tasks_core::{BoxError, Claim, Input, Producers, Tasks};
use tasks_postgres::{PostgresRegistry, Worker};
use tasks_testkit::{Script, ScriptProducer};
use tokio::sync::watch;

use crate::median;

const LONG: Duration = Duration::from_secs(120);
const SAMPLES: usize = 200;
const MIB: usize = 1 << 20;

type Measured = Result<String, BoxError>;

pub(crate) fn measure(url: &str) -> Result<(), BoxError> {
    let scripts = ScriptProducer::new();
    let producers = Producers::new().with(scripts.clone())?;
    thread::scope(|scope| {
        let (running, its_producers) = (watch::Sender::new(()), producers.clone());
        let until_done = running.subscribe();
        scope.spawn(move || work(url, its_producers, until_done).expect("the worker failed"));
        print_rows(url, producers, &scripts)
    })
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
async fn print_rows(
    url: &str,
    producers: Producers,
    scripts: &ScriptProducer,
) -> Result<(), BoxError> {
    let registry = Arc::new(PostgresRegistry::open(url, producers).await?);
    let owners = |name: &str, count: usize| -> Vec<_> {
        (0..count).map(|number| Tasks::new(registry.clone(), format!("{name}{number}"))).collect()
    };
    let me = &owners("me", 1)[0];
    println!("\n| Measure | tasks |\n|---|--:|");
    println!("| An outcome to its claimed notice | {} |", wake_up(me, scripts).await?);
    println!("| A printed line to its waiter | {} |", line(me, scripts).await?);
    println!("| Input, and its response | {} |", input(me).await?);
    println!("| Output of one task | {} |", output(&owners("loud", 1), 128 * MIB).await?);
    println!("| Output of 8 tasks | {} |", output(&owners("louder", 8), 16 * MIB).await?);
    Ok(())
}

async fn wake_up(tasks: &Tasks, scripts: &ScriptProducer) -> Measured {
    typical(async |gate| {
        let task = tasks.start(Script::new().write("up\n").gate(gate)).await?;
        task.wait_for("up", LONG).await?;
        let (claimed, delay) = after_gate(scripts, gate, tasks.claim(Claim::within(LONG))).await;
        claimed?.commit().await?;
        Ok(delay)
    })
    .await
}

async fn line(tasks: &Tasks, scripts: &ScriptProducer) -> Measured {
    typical(async |gate| {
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
    let figure = typical(async |text| {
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

/// The median. It hands `sample` a new name each time.
async fn typical(sample: impl AsyncFn(&str) -> Result<Duration, BoxError>) -> Measured {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        times.push(sample(&fastrand::u64(..).to_string()).await?.as_secs_f64());
    }
    Ok(format!("{:.1} ms", median(times) * 1000.0))
}
