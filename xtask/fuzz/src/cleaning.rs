//! Whatever a task prints, a result holds no control byte and no forged tag, and paging ends.
#![no_main]

use std::sync::{Arc, LazyLock};

use serde_json::json;
use tasks_core::{Adopted, Kind, Outcome, Producers, Tasks};
use tokio::runtime::{Builder, Runtime};
use tool_tasks::{DenyAll, Tools};

static HOST: LazyLock<(Runtime, Tools)> = LazyLock::new(|| {
    let registry = Arc::new(tasks_local::LocalRegistry::new(Producers::new()).unwrap());
    let tools = Tools::new(Tasks::new(registry, "fuzz"), DenyAll);
    (Builder::new_current_thread().enable_all().build().unwrap(), tools)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&budget, raw)) = input.split_first() else { return };
    assert_printable(&tool_tasks::text::clean(raw));
    // The whole path costs a file, so most inputs skip it.
    if budget < 32 {
        HOST.0.block_on(read(&HOST.1, raw.to_vec(), 1 + usize::from(budget) * 16));
    }
});

fn assert_printable(text: &str) {
    assert!(!text.chars().any(|c| c.is_control() && !matches!(c, '\n' | '\t')), "{text:?}");
}

async fn read(tools: &Tools, raw: Vec<u8>, max_bytes: usize) {
    let len = raw.len();
    let work = Adopted::new(Kind::BASH, "fuzz", |cx| async move {
        cx.write(raw).await;
        Ok(Outcome::success())
    });
    let task = tools.tasks().adopt(work).await.unwrap();
    task.wait(std::time::Duration::MAX).await.unwrap();
    let call = async |field: &str, value| {
        let arguments = json!({ "task_id": task.id(), "max_bytes": max_bytes, field: value });
        let text = tools.call("read_output", arguments).await.text().to_owned();
        assert_printable(&text);
        // A result that was cut has two blocks, with the gap between them.
        let blocks = 1 + usize::from(text.contains("</output>\n[gap of "));
        assert!(text.matches("</output>").count() <= blocks, "{text}");
        assert!(!text.contains("<task-notices>"), "{text}");
        text
    };
    call("max_lines", json!(4)).await;
    call("tail_lines", json!(3)).await;
    call("grep", json!("a")).await;
    let mut cursor = 0;
    for _ in 0..20 {
        let page = call("cursor", json!(cursor)).await;
        let next = page.lines().find_map(|line| line.strip_prefix("next cursor: ")).unwrap();
        let next: usize = next.parse().unwrap();
        if next == len {
            return;
        }
        assert!(cursor < next && next < len, "{page}");
        cursor = next;
    }
}
