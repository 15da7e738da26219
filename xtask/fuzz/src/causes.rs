//! Whatever a failed task has printed, its notice and its result keep to their budgets, a plain
//! error before it is shown, and the result's gaps are exactly what it leaves out.
#![no_main]

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde_json::json;
use tasks_core::{Adopted, Kind, Limits, Outcome, Producers, Tasks};
use tasks_local::LocalRegistry;
use tokio::runtime::{Builder, Runtime};
use tool_tasks::{DenyAll, Tools};

const CAUSE: &str = "src/parse.c:88:14: error: token_t has no member named kind\n";
/// With less than this, a result may have no room for the cause.
const ROOMY_BUDGET: usize = 4 << 10;
/// Few, so that a short log is over budget, which makes for quick runs.
const MAX_LINES: usize = 48;

static HOST: LazyLock<(Runtime, Tools)> = LazyLock::new(|| {
    let mut limits = Limits::default();
    limits.keep_per_owner = 2;
    let registry = LocalRegistry::builder(Producers::new()).limits(limits).build().unwrap();
    let tools = Tools::new(Tasks::new(Arc::new(registry), "fuzz"), DenyAll);
    (Builder::new_current_thread().enable_all().build().unwrap(), tools)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[budget, shape], text)) = input.split_first_chunk() else { return };
    let is_plain = shape % 2 == 0;
    let mut text = text.repeat(1 + usize::from(shape / 2 % 4));
    // Plain text is shown byte for byte, so a result can be held against the log.
    text.retain(|byte| !is_plain || matches!(byte, b'\n' | b' '..=b';' | b'='..=b'~'));
    // A log of over 1 MiB is searched in another way. It is slow, so few inputs get one.
    let routine = b"compiling one more module of the project\n";
    let routine = routine.repeat(if shape == 254 { 10_000 } else { 25 });
    let log = [&routine, CAUSE.as_bytes(), &routine, &text, b"\n", &routine].concat();

    let max_bytes = 1 + usize::from(budget) * 32;
    let (notice, result, output) = HOST.0.block_on(fail_with(&HOST.1, log.clone(), max_bytes));
    for text in [&notice, &result] {
        assert!(!text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')), "{text:?}");
    }
    // The quote has 1 KiB and 20 lines, and the rest is the notice's own words.
    assert!(notice.len() < 1300 && notice.lines().count() < 26, "{notice}");
    assert_eq!(notice.matches("</task-notices>").count(), 1, "{notice}");
    assert!(output.len() <= max_bytes.max(256) && output.lines().count() <= MAX_LINES, "{result}");
    assert!(max_bytes < ROOMY_BUDGET || output.contains(CAUSE), "{result}");
    if is_plain {
        assert_accounts_for(&result, &log);
    }
});

/// The notice of a task that prints `log` and fails, its result, and the output in that result.
async fn fail_with(tools: &Tools, log: Vec<u8>, max_bytes: usize) -> (String, String, String) {
    let work = Adopted::new(Kind::BASH, "fuzz", |cx| async move {
        cx.write(log).await;
        Ok(Outcome::exited(1))
    });
    let task = tools.tasks().adopt(work).await.unwrap();
    task.wait(Duration::MAX).await.unwrap();
    let message = tools.inbox().take().await.unwrap().unwrap();
    let notice = message.text().to_owned();
    message.commit().await.unwrap();
    let arguments = json!({ "task_id": task.id(), "max_bytes": max_bytes, "max_lines": MAX_LINES });
    let result = tools.call("read_output", arguments).await;
    (notice, result.text().to_owned(), result.reports()[0].output.clone())
}

/// The result's output is the log without the gaps that the result names.
fn assert_accounts_for(result: &str, log: &[u8]) {
    let (mut shown, mut expected, mut cursor) = (String::new(), Vec::new(), 0);
    for part in result.split("<output>\n") {
        // The first part has only the lines before any output.
        let (output, remarks) = part.split_once("</output>").unwrap_or(("", part));
        shown += output;
        for gap in remarks.lines().filter_map(|line| line.strip_prefix("[gap of ")) {
            let mut numbers = gap.split([' ', ':', ']']).flat_map(str::parse::<usize>);
            let (bytes, start) = (numbers.next().unwrap(), numbers.next().unwrap());
            assert!(cursor <= start && start + bytes <= log.len(), "{result}");
            expected.extend(&log[cursor..start]);
            cursor = start + bytes;
        }
    }
    expected.extend(&log[cursor..]);
    // A line that is cut gets a line end, and one that imitates a task's line is indented.
    let visible = |text: &str| text.replace([' ', '\n'], "");
    assert_eq!(visible(&shown), visible(str::from_utf8(&expected).unwrap()), "{result}");
}
