//! The binary at work: in and beside a flood, and as a hook.

use std::{
    fs::{self, File},
    thread::sleep,
    time::Duration,
};

use anyhow::Result;
use serde_json::json;

use crate::{
    client::Client,
    comparison::PLAIN,
    lab::{Lab, finish, median, quantile, seconds},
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

pub(crate) fn hook(lab: &Lab, report: &mut Report) -> Result<()> {
    let mut client = Client::tasks(lab, &["--host", "codex", "--owner", "mine"])?;
    client.background("sleep 600")?;
    let event = lab.dir().join("event");
    fs::write(
        &event,
        json!({ "session_id": "mine", "hook_event_name": "PostToolUse" }).to_string(),
    )?;
    let ratio = median(400, |_| {
        let mut hook = lab.command(&lab.binary);
        hook.args(["hook", "codex"]).stdin(File::open(&event)?);
        Ok(seconds(|| finish(&mut hook))? / lab.bare("true")?)
    })?;
    report.goal("A hook with nothing to say", Unit::Spawns, 1.5, ratio);
    client.shut_down()
}
