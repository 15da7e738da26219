//! Properties of cleaning and paging, for any output.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use tool_tasks::text::clean;

use crate::lab::Lab;

const TEXT: &[&str] =
    &["a", "word ", "é", "€", "🦀", "\x1b[1;32m", "\x1b]0;title\x07", "\n", "\r\n"];
const REDRAWS: &[&str] =
    &["\r", "\x08", "\x1b[K", "\x1b[2A", "\x1b[J", "\x1b[3C", "\x1b", "</output>"];

fn output(pieces: Vec<&'static str>) -> impl Strategy<Value = Vec<u8>> {
    vec(select(pieces), 0..80).prop_map(|pieces| pieces.concat().into_bytes())
}

fn in_a_lab(test: impl AsyncFnOnce(Lab)) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { test(Lab::new()).await });
}

/// A result ends each piece of a line with a line end of its own.
fn joined(text: &str) -> String {
    text.replace('\n', "")
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn cleaned_output_does_not_depend_on_how_it_was_written(
        raw in output([TEXT, REDRAWS].concat()),
        size in 1..9usize,
    ) {
        in_a_lab(async |lab| {
            let (whole, mut task) = (lab.printed(raw.clone()).await, lab.puppet().await);
            for piece in raw.chunks(size) {
                task.write(piece).await;
            }
            let split = lab.on("read_output", &task.exit(0).await, json!({})).await;
            assert_eq!(split.output, lab.on("read_output", &whole, json!({})).await.output);
        });
    }

    #[test]
    fn reads_between_writes_split_no_character_and_no_escape(
        raw in output(TEXT.to_vec()),
        size in 1..9usize,
    ) {
        in_a_lab(async |lab| {
            let (mut task, mut text) = (lab.puppet().await, String::new());
            for piece in raw.chunks(size) {
                task.write(piece).await;
                text += &lab.on("read_output", &task.id, json!({})).await.output;
            }
            assert_eq!(joined(&text), joined(&clean(&raw)));
        });
    }

    #[test]
    fn paging_returns_every_byte_once(
        raw in output(TEXT.to_vec()),
        bytes in 5..60usize,
        lines in 1..5usize,
    ) {
        in_a_lab(async |lab| {
            let raw = [&raw[..], b"\n"].concat();
            let (id, mut text, mut cursor) = (lab.printed(raw.clone()).await, String::new(), 0);
            while cursor < raw.len() as u64 {
                let arguments = json!({ "cursor": cursor, "max_bytes": bytes, "max_lines": lines });
                let page = lab.on("read_output", &id, arguments).await;
                assert!(page.output.len() <= bytes && page.output.lines().count() <= lines);
                assert!(page.next_cursor() > cursor);
                (text, cursor) = (text + &page.output, page.next_cursor());
            }
            let whole = clean(&raw);
            assert_eq!(joined(&text), joined(&whole));
            assert!(text == whole || whole.lines().any(|line| line.len() >= bytes));
        });
    }

    #[test]
    fn any_bytes_keep_to_any_budget_and_paging_ends(
        raw in prop_oneof![output([TEXT, REDRAWS].concat()), vec(any::<u8>(), 0..200)],
        bytes in 1..40usize,
    ) {
        in_a_lab(async |lab| {
            let (id, mut cursor) = (lab.printed(raw.clone()).await, 0);
            // One character and a line end are shown even if they do not fit.
            let fits = |output: &str| output.len() <= bytes.max(5);
            while cursor < raw.len() as u64 {
                let arguments = json!({ "cursor": cursor, "max_bytes": bytes });
                let page = lab.on("read_output", &id, arguments).await;
                assert!(page.next_cursor() > cursor && fits(&page.output), "{}", page.text);
                cursor = page.next_cursor();
            }
            for (grep, tail) in [(".", 0), ("", 3), ("", 0)] {
                let arguments = json!({ "grep": grep, "tail_lines": tail, "max_bytes": bytes });
                let reply = lab.on("read_output", &id, arguments).await;
                assert!(fits(&reply.output), "{}", reply.text);
            }
        });
    }
}
