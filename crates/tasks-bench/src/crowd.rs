//! The binary among many: waiters, live tasks, servers, detached tasks and kept tasks.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tasks_os::inspect::{self, Process};

use crate::{
    client::Client,
    lab::{Lab, median, seconds, until},
    library,
    process::{mebibytes, tree, usage, working_in},
    report::{Report, Unit},
};

/// The share of a core, in percent, that these processes take once they are idle. It is measured
/// over a minute, which holds each kind of their periodic work.
fn idle_percent(pids: &[u32]) -> f64 {
    const SECONDS: u64 = 60;
    let cpu = || pids.iter().filter_map(|&pid| inspect::cpu_time(pid)).sum::<Duration>();
    sleep(Duration::from_secs(12));
    let before = cpu();
    sleep(Duration::from_secs(SECONDS));
    cpu().saturating_sub(before).as_secs_f64() * 100.0 / SECONDS as f64
}

/// A command, which is also its task's label.
fn sleeper(number: usize) -> String {
    format!("exec sleep {}", 600 + number)
}

fn is_sleeper(process: &Process) -> bool {
    process.name == "sleep"
}

pub(crate) fn waiters(lab: &Lab, report: &mut Report) -> Result<()> {
    let cost = |waiters: usize| {
        let mut client = Client::tasks(lab, &[])?;
        let idle = client.background("sleep 600")?;
        for number in 0..waiters {
            let wait = json!({ "task_ids": [idle], "pattern": format!("never {number};") });
            client.begin("wait_for", wait)?;
        }
        let run = json!({ "command": "true", "yield_ms": 50_000 });
        median(200, |_| {
            Ok(seconds(|| client.call("start_task", run.clone(), " completed"))?
                / lab.bare("true")?)
        })
    };
    let ratio = cost(1000)? / cost(10)?;
    report.goal("A task beside 1,000 waiters", Unit::Than("beside ten"), 2.0, ratio);
    Ok(())
}

/// A server with this many live tasks, and the seconds that starting them took.
fn with_sleepers(lab: &Lab, count: usize, detach: bool) -> Result<(Client, f64)> {
    let mut server = lab.command("bash");
    server.args(["-c", r#"ulimit -Sn 1024; exec "$0" mcp --max-tasks 1000"#]).arg(&lab.binary);
    let mut client = Client::start(&mut server)?;
    let mut start = |number| {
        let task = json!({ "command": sleeper(number), "yield_ms": 0, "detach": detach });
        client.call("start_task", task, " working").map(drop)
    };
    let time = seconds(|| (0..count).try_for_each(&mut start))?;
    Ok((client, time))
}

pub(crate) fn idle(lab: &Lab, report: &mut Report) -> Result<()> {
    const TASKS: usize = 1000;
    let time_for = |count| {
        let lab = Lab::new(lab.binary.clone(), None)?;
        let (mut client, time) = with_sleepers(&lab, count, false)?;
        client.shut_down().map(|()| time)
    };
    let ratio = median(7, |_| Ok(time_for(500)? / time_for(50)?))?;
    report.goal("Starting 500 live tasks", Unit::Than("starting 50"), 10.0, ratio);

    let (mut client, _) = with_sleepers(lab, TASKS, false)?;
    until("the tasks", || tree(client.pid()).iter().filter(|it| is_sleeper(it)).count() == TASKS)?;
    let ours = tree(client.pid()).into_iter().filter(|it| !is_sleeper(it));
    let ours: Vec<_> = ours.map(|it| it.pid).collect();
    report.goal("1,000 idle tasks: CPU", Unit::Percent, 0.5, idle_percent(&ours));
    let memory = ours.iter().map(|&pid| inspect::proportional_bytes(pid)).sum::<Option<u64>>();
    let memory = memory.context("cannot read the memory of a process")? as f64 / 1024.0;
    report.goal("1,000 idle tasks: memory for each", Unit::KiB, 300.0, memory / TASKS as f64);
    client.shut_down()
}

pub(crate) fn servers(lab: &Lab, report: &mut Report) -> Result<()> {
    let start = |_| Ok(with_sleepers(lab, 1, false)?.0);
    let mut clients = (0..50).map(start).collect::<Result<Vec<_>>>()?;
    let pids: Vec<_> = clients.iter().map(Client::pid).collect();
    report.goal("50 idle servers on one store", Unit::Percent, 0.5, idle_percent(&pids));
    clients.iter_mut().try_for_each(Client::shut_down)
}

pub(crate) fn detached(lab: &Lab, report: &mut Report) -> Result<()> {
    let (mut client, _) = with_sleepers(lab, 50, true)?;
    let ours = working_in(lab.dir()).into_iter().filter(|it| !is_sleeper(it));
    let pids: Vec<_> = ours.map(|it| it.pid).collect();
    ensure!(pids.len() > 50, "the workers were not found");
    report.goal("50 idle detached tasks", Unit::Percent, 0.5, idle_percent(&pids));
    for number in 0..50 {
        client.call("cancel_task", json!({ "task_id": sleeper(number) }), " cancelled")?;
    }
    client.shut_down()
}

pub(crate) fn listing(lab: &Lab, report: &mut Report) -> Result<()> {
    library::fill_state_folder(lab, 100, 1000)?;
    let mut ls = lab.command(&lab.binary).args(["ls", "--json"]).stdout(Stdio::piped()).spawn()?;
    let lines = BufReader::new(ls.stdout.take().context("no stdout")?).lines();
    let (mut tasks, mut peak) = (0, 0);
    for line in lines {
        if line? == "  {" {
            tasks += 1;
            // It waits for its reader, so it is still there.
            if tasks == 99_000 {
                peak = usage(ls.id())?.peak_bytes;
            }
        }
    }
    ensure!(ls.wait()?.success() && tasks == 100_000, "it listed {tasks} tasks");
    report.goal("`ls --json` of 100,000 tasks: peak memory", Unit::MiB, 24.0, mebibytes(peak));
    Ok(())
}
