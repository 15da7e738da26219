//! Measures of the libraries, in this process. Each checks that a cost does not grow with a size.

use std::{hint::black_box, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use serde_json::json;
use tasks_bash::{Bash, BashProducer};
use tasks_core::{Limits, ListQuery, Notify, Producers, Registry, Start, Tasks, scan::Scanner};
use tasks_local::LocalRegistry;
use tasks_sqlite::SqliteRegistry;
use tasks_testkit::{Script, ScriptProducer};
use tokio::runtime::Runtime;
use tool_tasks::{AllowAll, Tools};

use crate::{
    lab::{Lab, median, quantile, seconds},
    report::{Report, Unit},
};

const TASK_TIMEOUT: Duration = Duration::from_secs(120);

fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// A registry in memory, or on SQLite in a folder of this name.
async fn open(lab: &Lab, folder: Option<&str>, limits: Limits) -> Result<Arc<dyn Registry>> {
    let producers = Producers::new().with(BashProducer::new())?.with(ScriptProducer::new())?;
    Ok(match folder.map(|name| lab.dir().join(name)) {
        None => Arc::new(LocalRegistry::builder(producers).limits(limits).build()?),
        Some(path) => {
            Arc::new(SqliteRegistry::builder(path, producers).limits(limits).open().await?)
        }
    })
}

pub(crate) fn large_host(lab: &Lab, report: &mut Report) -> Result<()> {
    let runtime = runtime()?;
    let tasks = Tasks::new(runtime.block_on(open(lab, Some("host"), Limits::default()))?, "me");
    let run = async || Ok(tasks.start(Bash::new("true")).await?.wait(TASK_TIMEOUT).await?);
    let cost = || median(60, |_| seconds(|| runtime.block_on(run())));
    let ratio = median(5, |_| {
        let small = cost()?;
        let ballast = black_box(vec![1_u8; 2 << 30]);
        let large = cost()?;
        drop(black_box(ballast));
        Ok(large / small)
    })?;
    report.goal("Starting a task from a 2 GB host", Unit::Than("a small host"), 1.2, ratio);
    Ok(())
}

pub(crate) fn many_kept(lab: &Lab, report: &mut Report) -> Result<()> {
    let runtime = runtime()?;
    for (backend, folders) in [("in memory", [None; 2]), ("on SQLite", [Some("few"), Some("many")])]
    {
        // Both stores are full, so in both each new task pushes an old one out.
        let few = runtime.block_on(filled(lab, folders[0], 1, 100))?;
        let many = runtime.block_on(filled(lab, folders[1], 100, 1000))?;
        let mut ratios = [const { Vec::new() }; 3];
        for _ in 0..500 {
            let (few, many) = (costs(&runtime, &few)?, costs(&runtime, &many)?);
            (0..3).for_each(|index| ratios[index].push(many[index] / few[index]));
        }
        for (call, ratios) in ["start", "get", "list"].into_iter().zip(ratios) {
            let measure = format!("100,000 tasks kept {backend}: {call}");
            report.goal(measure, Unit::Than("with 100"), 1.5, quantile(ratios, 0.5));
        }
    }
    Ok(())
}

/// Gives each of `owners` owners the `each` finished tasks that it may keep, and returns the last.
async fn filled(lab: &Lab, folder: Option<&str>, owners: usize, each: usize) -> Result<Tasks> {
    let mut limits = Limits::default();
    limits.keep_per_owner = each;
    let registry = open(lab, folder, limits).await?;
    for owner in 1..=owners {
        let tasks = Tasks::new(Arc::clone(&registry), owner.to_string());
        for _ in 0..each {
            tasks.start(Script::new().notify(Notify::Never)).await?.wait(TASK_TIMEOUT).await?;
        }
    }
    Ok(Tasks::new(registry, owners.to_string()))
}

/// The same, in the folder that the binary uses.
pub(crate) fn fill_state_folder(lab: &Lab, owners: usize, each: usize) -> Result<()> {
    runtime()?.block_on(filled(lab, Some("state"), owners, each)).map(drop)
}

fn costs(runtime: &Runtime, tasks: &Tasks) -> Result<[f64; 3]> {
    let run = async || {
        Ok(tasks.start(Script::new().notify(Notify::Never)).await?.wait(TASK_TIMEOUT).await?)
    };
    let start = seconds(|| runtime.block_on(run()))?;
    let page = || Ok(runtime.block_on(tasks.list(ListQuery::default()))?.tasks);
    let old = tasks.handle(page()?.remove(49).id);
    Ok([start, seconds(|| Ok(runtime.block_on(old.snapshot())?))?, seconds(page)?])
}

pub(crate) fn tail(lab: &Lab, report: &mut Report) -> Result<()> {
    let runtime = runtime()?;
    let tasks = Tasks::new(runtime.block_on(open(lab, Some("tail"), Limits::default()))?, "me");
    let log = |bytes: usize| {
        let script = Script::new().repeat(format!("{:63}\n", "a line of the log"), bytes / 64);
        runtime.block_on(async { tasks.start(script).await?.wait(TASK_TIMEOUT).await })
    };
    let (small, large) = (log(1 << 10)?, log(256 << 20)?);
    let tools = Tools::new(tasks.clone(), AllowAll);
    let read = |id: &tasks_core::TaskId| {
        let result =
            runtime.block_on(tools.call("read_output", json!({ "task_id": id, "tail_lines": 10 })));
        ensure!(result.text().matches("a line").count() == 10, "{}", result.text());
        Ok(runtime.block_on(result.commit())?)
    };
    let ratio = median(500, |_| Ok(seconds(|| read(&large.id))? / seconds(|| read(&small.id))?))?;
    report.goal("Reading the tail of a 256 MiB log", Unit::Than("a 1 KiB log"), 2.0, ratio);
    Ok(())
}

pub(crate) fn unicode(_: &Lab, report: &mut Report) -> Result<()> {
    // The last three occur in every line but for their word boundaries, which is the hard case.
    let patterns = [
        "ready in",
        "FATAL|panicked",
        r"(?i)\berror\b",
        r"\w+ \d{4,}$",
        r"\b\w+\b=\d",
        r"[^ ]+\.rs:\d+",
        r"\build\b",
        r"\b\w{3}ing\b:",
        r"\b[a-z]{12}\b",
    ];
    let log = |word: &str| {
        format!("compiling a {word} of the build; recompiling: internationalisation\n")
            .repeat(100_000)
    };
    let (ascii, accented) = (log("piece"), log("pièce"));
    let mut worst = 0.0_f64;
    for pattern in patterns {
        let scan = |log: &str| {
            let mut scanner = Scanner::new(pattern.into(), 0);
            scanner.pattern().is_regex();
            seconds(|| {
                ensure!(scanner.feed(log.as_bytes()).is_none(), "{pattern} matched");
                Ok(())
            })
        };
        worst = worst.max(median(3, |_| Ok(scan(&accented)? / scan(&ascii)?))?);
    }
    report.goal("The worst of nine patterns on non-ASCII text", Unit::Than("ASCII"), 10.0, worst);
    Ok(())
}
