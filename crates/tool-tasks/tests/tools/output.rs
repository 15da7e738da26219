//! What the model reads is small, and complete on request.

use serde_json::json;

use crate::lab::{Lab, Reply, seq};

#[tokio::test]
async fn only_a_plain_read_moves_the_models_position() {
    let lab = Lab::new();
    let mut task = lab.puppet().await;
    task.write("one\n").await;
    assert_eq!(lab.on("read_output", &task.id, json!({})).await.output, "one\n");
    assert!(lab.on("read_output", &task.id, json!({})).await.says("no new output"));
    task.write("two\n").await;
    for (arguments, output) in [
        (json!({ "tail_lines": 1, "cursor": 0 }), "two\n"),
        (json!({ "cursor": 0 }), "one\ntwo\n"),
        (json!({ "grep": "o" }), "one\ntwo\n"),
        (json!({ "tail_lines": 0, "grep": "", "max_bytes": 0, "screen": false }), "two\n"),
        (json!({}), ""),
    ] {
        assert_eq!(lab.on("read_output", &task.id, arguments).await.output, output);
    }
    let outcome = Reply::committed(lab.tools.outcome(&task.exit(0).await).await).await;
    assert_eq!(outcome.output, "one\ntwo\n");
}

#[tokio::test]
async fn long_output_gives_both_ends_and_the_place_of_the_gap() {
    let lab = Lab::new();
    let id = lab.printed(seq(1..=50_000)).await;
    let reply = lab.on("read_output", &id, json!({})).await;
    assert_eq!(reply.output, seq(1..=100) + &seq(49_901..=50_000));
    assert!(reply.body.contains(&format!("gap of {} bytes", seq(101..=49_900).len())));
    assert_eq!(std::fs::read_to_string(reply.field("log").unwrap()).unwrap(), seq(1..=50_000));
    let page = lab.on("read_output", &id, json!({ "cursor": reply.next_cursor() })).await;
    assert_eq!(page.output, seq(101..=300));
    assert_eq!(lab.on("read_output", &id, json!({})).await.output, "");
}

#[tokio::test]
async fn output_that_just_fits_is_not_cut() {
    let lab = Lab::new();
    for text in [seq(1..=200), format!("{}\n", "x".repeat(8191))] {
        let reply = lab.on("read_output", &lab.printed(text.clone()).await, json!({})).await;
        assert_eq!((reply.field("log"), &reply.output), (None, &text));
    }
}

#[tokio::test]
async fn a_model_can_ask_for_more() {
    let lab = Lab::new();
    let id = lab.printed(seq(1..=5000)).await;
    for (arguments, output) in [
        (json!({ "cursor": 0, "max_bytes": 65_536 }), seq(1..=5000)),
        (json!({ "cursor": 0, "max_lines": 1000 }), seq(1..=1000)),
        (json!({ "tail_lines": 1000 }), seq(4001..=5000)),
        (json!({ "max_lines": 1 }), seq(5000..=5000)),
    ] {
        assert_eq!(lab.on("read_output", &id, arguments).await.output, output);
    }
    let cut = lab.on("read_output", &id, json!({ "tail_lines": 9, "max_bytes": 10 })).await;
    assert!(cut.output == "4999\n5000\n" && cut.field("log").is_some());
}

#[tokio::test]
async fn grep_searches_the_whole_log_and_pages() {
    let lab = Lab::new();
    let log = format!("{0}\x1b[31merror\x1b[0m: boom\r\n{0}error: unfinished", seq(1..=200_000));
    let id = lab.printed(log).await;
    let grep = async |arguments| lab.on("read_output", &id, arguments).await;
    assert_eq!(grep(json!({ "grep": "^error" })).await.output, "error: boom\nerror: unfinished\n");
    assert_eq!(grep(json!({ "grep": "^777", "tail_lines": 2 })).await.output, "77798\n77799\n");
    assert!(grep(json!({ "grep": "absent" })).await.body.contains("no such lines"));
    let first = grep(json!({ "grep": "7$", "max_lines": 2 })).await;
    let second = grep(json!({ "grep": "7$", "max_lines": 2, "cursor": first.next_cursor() })).await;
    assert_eq!(first.output + &second.output, "7\n17\n27\n37\n");
}

#[tokio::test]
async fn one_giant_line_is_cut_between_characters() {
    let lab = Lab::new();
    let id = lab.printed(format!("<{}>\n", "€".repeat(500_000))).await;
    for arguments in [json!({ "cursor": 2 }), json!({ "tail_lines": 1 }), json!({})] {
        let output = lab.on("read_output", &id, arguments).await.output;
        assert!((8000..=8192).contains(&output.len()) && !output.contains('\u{fffd}'));
    }
}

#[tokio::test]
async fn a_giant_line_between_short_ones_is_begun() {
    let lab = Lab::new();
    let id = lab.printed(format!("200 OK\n[{}]\ndone\n", "1,".repeat(50_000))).await;
    let output = lab.on("read_output", &id, json!({})).await.output;
    assert!(output.starts_with("200 OK\n[1,1,") && output.ends_with("\ndone\n"), "{output}");
}

#[tokio::test]
async fn a_progress_bar_is_one_line_however_long_it_ran() {
    let lab = Lab::new();
    for steps in [10_000, 100_000] {
        let bar: String =
            (1..=steps).map(|n| format!("\r\x1b[K\x1b[32m{n}/{steps}\x1b[0m")).collect();
        for (before, after) in [("", ""), ("start\n", "done\n")] {
            let id = lab.printed(format!("{before}{bar}\n{after}")).await;
            let reply = lab.on("read_output", &id, json!({})).await;
            assert_eq!(reply.output, format!("{before}{steps}/{steps}\n{after}"));
        }
    }
}

#[tokio::test]
async fn binary_bytes_never_reach_the_model() {
    let lab = Lab::new();
    let mut bytes = vec![0; 100_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let reply = lab.on("read_output", &lab.printed(bytes).await, json!({})).await;
    assert!(!reply.output.is_empty() && reply.output.len() <= 8192);
    assert!(!reply.text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')));
}

#[tokio::test]
async fn a_capped_log_keeps_both_ends_and_says_what_is_skipped() {
    let lab = Lab::with(|_, limits| limits.max_log_bytes = 4096);
    let id = lab.printed(seq(1..=50_000)).await;
    for arguments in [json!({}), json!({ "cursor": 5000 }), json!({ "grep": "^(1|50000)$" })] {
        let reply = lab.on("read_output", &id, arguments).await;
        assert!(reply.body.contains("skipped"), "{}", reply.text);
    }
    let (mut text, mut cursor) = (String::new(), 0);
    while cursor < seq(1..=50_000).len() as u64 {
        let page = lab.on("read_output", &id, json!({ "cursor": cursor })).await;
        assert!(page.next_cursor() > cursor);
        (text, cursor) = (text + &page.output, page.next_cursor());
    }
    assert!(text.starts_with("1\n2\n") && text.ends_with("49999\n50000\n"));
}

#[tokio::test]
async fn a_deleted_log_is_said_to_be_gone() {
    let lab = Lab::new();
    let id = lab.printed("lost\n").await;
    std::fs::remove_file(lab.on("get_task", &id, json!({})).await.field("log").unwrap()).unwrap();
    for arguments in [json!({ "tail_lines": 1 }), json!({ "grep": "lost" }), json!({})] {
        assert!(lab.on("read_output", &id, arguments).await.body.contains("skipped"));
    }
}
