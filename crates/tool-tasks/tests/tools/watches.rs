//! A watch that repeats, as the model hears of it.

use serde_json::json;
use tasks_bash::Bash;
use tasks_core::{Cause, Observe, Span, Start};

use crate::lab::{GATE, HANG_TIMEOUT, Lab};

#[tokio::test]
async fn a_notice_has_the_latest_distinct_lines_and_none_of_the_output_between() {
    let lab = Lab::new();
    let mut task = lab.puppet_with(|spec| spec.watch_every("E\\d")).await;
    task.write("E1\nE2\nE3\nE4\nnoise\nE5\nE6\nE4\n").await;
    lab.has_news(&task.id).await;
    let text = lab.call("wait_for", json!({})).await.text;
    assert!(text.contains(r#"matched "E\d" 7 times"#), "{text}");
    assert!(
        text.ends_with("a job\n  E2\n  E3\n  E5\n  E6\n  E4 [2 times]\n</task-notices>"),
        "{text}"
    );
}

#[tokio::test]
async fn a_terminal_counts_a_line_after_a_clearing_but_not_when_it_is_painted_again() {
    let paints = [
        (r"\033cbuilt\n", 3),
        (r"\033[2J\033[3J\033[Hbuilt\n", 3),
        (r"built\n", 3),
        (r"\033[Hbuilt\033[K\nframe $n\n", 1),
        (r"\rbuilt $n\033[K\n\033[A", 3),
    ];
    for (paint, count) in paints {
        let lab = Lab::new();
        // The window's title, which no pattern sees, tells the test that a round has been printed.
        let round = format!(r#"printf "{paint}\033]0;round $n\007"; {GATE}; rm go"#);
        let command = Bash::new(format!("for n in 1 2 3; do {round}; done")).cwd(lab.folder.path());
        let task = lab.tasks.start(command.pty().watch_every("built")).await.unwrap();
        let mut query = Observe::within(HANG_TIMEOUT).read(Span::Last(1000));
        query.until_output = Some(0);
        for round in ["round 1", "round 2", "round 3"] {
            loop {
                let output = lab.tasks.observe(task.id(), query.clone()).await.unwrap().output;
                query.until_output = Some(output.end());
                if String::from_utf8_lossy(&output.bytes).contains(round) {
                    break;
                }
            }
            lab.touch("go");
        }
        let seen = lab.tasks.observe(task.id(), Observe::within(HANG_TIMEOUT)).await.unwrap();
        let counted = seen.notices.iter().map(|notice| match &notice.cause {
            Cause::Watched(matches) => matches.count,
            _ => 0,
        });
        assert_eq!(counted.sum::<u64>(), count, "{paint}");
    }
}

#[tokio::test]
async fn it_rests_until_a_call_names_the_task() {
    let lab = Lab::with(|_, limits| limits.max_watch_notices = 1);
    let mut task = lab.puppet_with(|spec| spec.watch_every("built")).await;
    task.write("built 1\n").await;
    assert!(lab.call("wait_for", json!({})).await.text.contains("this watch now rests"));
    task.write("built 2\n").await;
    lab.has_news(&task.id).await;
    let listed = lab.call("list_tasks", json!({})).await;
    assert!(listed.says("its watch rests") && listed.notices.is_empty(), "{}", listed.text);

    let asked = lab.on("get_task", &task.id, json!({})).await;
    assert!(
        asked.says("its watch resumes") && asked.field("matching line") == Some("built 2"),
        "{}",
        asked.text
    );
    task.write("built 3\n").await;
    assert!(lab.call("wait_for", json!({})).await.text.contains("built 3"));
}

#[tokio::test]
async fn a_match_is_told_once_by_a_wait_or_by_the_watch() {
    let lab = Lab::new();
    let mut task = lab.puppet_with(|spec| spec.watch_every("built")).await;
    task.write("built 1\n").await;
    assert!(lab.on("wait_for", &task.id, json!({ "pattern": "built" })).await.says("matched"));
    task.write("built 2\n").await;
    let text = lab.call("wait_for", json!({})).await.text;
    assert!(text.contains("built 2") && !text.contains("built 1"), "{text}");
    assert!(
        lab.on("wait_for", &task.id, json!({ "pattern": "built", "timeout_ms": 1 }))
            .await
            .says("timed out")
    );
}

#[tokio::test]
async fn on_a_pipe_too_a_cleared_screen_ends_a_line() {
    let lab = Lab::new();
    let mut task = lab.puppet_with(|spec| spec.watch_every("^built")).await;
    task.write("working\x1bcbuilt\x1b[2J\x1b[Hbuilt\x1bcbuilt\n").await;
    assert!(lab.call("wait_for", json!({})).await.text.contains("built [3 times]"));
}

#[tokio::test]
async fn two_watches_for_one_pattern_send_one_notice() {
    let lab = Lab::new();
    let mut task = lab.puppet_with(|spec| spec.watch("built").watch_every("built")).await;
    task.write("built\n").await;
    task.exit(0).await;
    assert_eq!(lab.notices().await.iter().filter(|it| it.details.contains("matched")).count(), 1);
}

#[tokio::test]
async fn the_last_notice_says_so_though_the_one_before_is_still_on_its_way() {
    let lab = Lab::with(|_, limits| limits.max_watch_notices = 2);
    let mut task = lab.puppet_with(|spec| spec.watch_every("built")).await;
    task.write("built 1\n").await;
    let first = lab.tools.call("wait_for", json!({})).await;
    task.write("built 2\n").await;
    let second = lab.call("wait_for", json!({})).await;
    assert!(!first.text().contains("rests") && second.text.contains("rests"), "{}", second.text);
}
