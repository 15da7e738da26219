//! The binary under load: in and beside a flood, and with many tasks.

use std::{thread::sleep, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tasks_os::inspect::{self, Process};

use crate::{
    client::Client,
    comparison::PLAIN,
    lab::{Lab, median, quantile, seconds, until},
    process::tree,
    report::{Report, Unit},
};

pub(crate) fn busy(lab: &Lab, report: &mut Report) -> Result<()> {
    // Taken before the flood, which would slow it down and flatter the ratio.
    let bare = median(200, |_| lab.bare("true"))?;
    let mut client = Client::tasks(lab, &[])?;
    let quiet = client.background("echo quiet; sleep 600")?;
    let flood = json!({ "command": "yes 'a line of a flood'", "wait_for": "FATAL", "yield_ms": 0 });
    client.call("start_task", flood, " working")?;
    let call = |round: usize| {
        sleep(Duration::from_millis(2));
        let (tool, arguments) = match round % 2 {
            0 => ("get_task", json!({ "task_id": quiet })),
            _ => ("read_output", json!({ "task_id": quiet, "tail_lines": 5 })),
        };
        seconds(|| client.call(tool, arguments, " working"))
    };
    let p99 = quantile((0..2000).map(call).collect::<Result<_>>()?, 0.99);
    report.goal("A call on one task while another floods, p99", Unit::Spawns, 5.0, p99 / bare);
    client.shut_down()
}

pub(crate) fn cause(lab: &Lab, report: &mut Report) -> Result<()> {
    const CAUSE: &str = "main.c:3:1: error: lost brace";
    let half = format!("yes '{PLAIN}' | head -c 512M");
    let flood = format!("{{ {half}; echo; echo '{CAUSE}'; {half}; }}");
    let ratio = median(11, |_| {
        // A fresh folder for each side, so that neither pays for writing the other's file to disk.
        let fresh = || Lab::new(lab.binary.clone(), None);
        let baseline = fresh()?.bare(&format!("{flood} | cat >baseline"))?;
        let lab = fresh()?;
        let mut client = Client::tasks(&lab, &["--max-log-bytes", "2GiB"])?;
        let start = json!({ "command": format!("{flood}; exit 1"), "yield_ms": 50_000 });
        let time = seconds(|| client.call("start_task", start, CAUSE))?;
        client.shut_down()?;
        Ok(time / baseline)
    })?;
    report.goal("1 GiB of output, and the cause in its middle", Unit::Cats, 1.5, ratio);
    Ok(())
}

pub(crate) fn idle(lab: &Lab, report: &mut Report) -> Result<()> {
    const TASKS: usize = 1000;
    let mut server = lab.command("bash");
    server.args(["-c", r#"ulimit -Sn 1024; exec "$0" mcp --max-tasks 1000"#]).arg(&lab.binary);
    let mut client = Client::start(&mut server)?;
    for number in 0..TASKS {
        client.background(&format!("exec sleep {}", 600 + number))?;
    }
    let is_sleeper = |it: &Process| it.name == "sleep";
    until("the tasks", || tree(client.pid()).iter().filter(|it| is_sleeper(it)).count() == TASKS)?;
    // Wait for idle threads to exit.
    sleep(Duration::from_secs(12));

    let ours: Vec<_> = tree(client.pid()).into_iter().filter(|it| !is_sleeper(it)).collect();
    let cpu =
        || ours.iter().filter_map(|it| inspect::cpu_time(it.pid)).sum::<Duration>().as_secs_f64();
    let before = cpu();
    sleep(Duration::from_secs(10));
    report.goal("1,000 idle tasks: CPU", Unit::Percent, 0.5, (cpu() - before) * 10.0);
    let memory = ours.iter().map(|it| inspect::proportional_bytes(it.pid)).sum::<Option<u64>>();
    let memory = memory.context("cannot read the memory of a process")? as f64 / 1024.0;
    report.goal("1,000 idle tasks: memory for each", Unit::KiB, 300.0, memory / TASKS as f64);
    client.shut_down()
}
