//! A failure's result and notice show the lines that explain it.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use tasks_core::TaskId;

use crate::lab::{Lab, Reply, seq};

const CAUSE: &str = "src/parse.c:88:14: error: token_t has no member named kind\n";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn progress(count: usize) -> String {
    lines(count, |number| format!("[{number}] building module_{number} ... done"))
}

fn buried(text: &str) -> String {
    progress(400) + text + &progress(400)
}

async fn failed(lab: &Lab, output: &str) -> TaskId {
    let mut task = lab.puppet().await;
    task.write(output).await;
    task.exit(1).await
}

async fn result_of(output: &str) -> Reply {
    let lab = Lab::new();
    lab.on("read_output", &failed(&lab, output).await, json!({})).await
}

/// The lines under the notice of a failure.
async fn quote_of(output: &str) -> Vec<String> {
    let lab = Lab::new();
    failed(&lab, output).await;
    let notice = lab.call("wait_for", json!({})).await.text;
    notice.lines().filter_map(|line| line.strip_prefix("  ")).map(String::from).collect()
}

/// The output again, with each gap filled from the log as its remark says.
fn with_gaps_filled(reply: &Reply, log: &str) -> String {
    let (mut text, mut is_output) = (String::new(), false);
    for line in reply.text.lines() {
        match line.strip_prefix("[gap of ") {
            _ if matches!(line, "<output>" | "</output>") => is_output = !is_output,
            _ if is_output => text += &format!("{line}\n"),
            Some(remark) => {
                let mut numbers = remark.split([' ', ':', ']']).filter_map(|it| it.parse().ok());
                let (size, cursor): (usize, _) = (numbers.next().unwrap(), numbers.next().unwrap());
                text += &log[cursor..cursor + size];
            }
            None => {}
        }
    }
    text
}

#[tokio::test]
async fn a_cause_stands_between_a_head_and_a_tail_and_the_gaps_are_exact() {
    let log = buried(CAUSE);
    let reply = result_of(&log).await;
    assert!(reply.text.contains(&format!("]\n<output>\n{CAUSE}</output>\n[gap")), "{}", reply.text);
    assert!(reply.output.starts_with("[0] ") && reply.output.ends_with("module_399 ... done\n"));
    assert_eq!(with_gaps_filled(&reply, &log), log);
}

#[tokio::test]
async fn a_success_and_a_failure_with_no_cause_keep_the_usual_ends() {
    let lab = Lab::new();
    let passed = lab.on("read_output", &lab.printed(buried(CAUSE)).await, json!({})).await;
    assert!(!passed.output.contains("error"));
    assert_eq!(result_of(&seq(1..=5000)).await.output, seq(1..=100) + &seq(4901..=5000));
}

#[tokio::test]
async fn many_kinds_of_cause_are_shown_with_their_locations_and_lead_the_notice() {
    let filler = progress(32_000);
    for cause in [
        "error[E0308]: mismatched types\n --> src/main.rs:4:9\n  |\n4 |     x = 1.5;\n",
        "thread 'main' panicked at src/sum.rs:3:5:\nassertion failed: total > 0\n",
        "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    g()\nKeyError: 'id'\n",
        "java.lang.IllegalStateException: closed\n\tat shop.Cart.add(Cart.java:12)\n",
        "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/app/main.go:7 +0x1d\n",
        "--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got 3, want 4\n",
        "./main.go:5:2: undefined: total\n",
        "Program.cs(7,13): error CS0103: The name 'x' does not exist\n",
        "not ok 7 adds\n# (in test file a.bats, line 4)\n",
        "main.o: in function `main': undefined reference to `frob'\n",
        "deploy.sh: line 9: rsinc: command not found\n",
        "run.sh: line 2:  4121 Segmentation fault      ./server\n",
        "CONFLICT (content): Merge conflict in a.txt\n",
        "  ✖ converts money\n    Expected: 3\n    Received: 4\n",
        "cargo:warning=zip.c:1:10: fatal error: z.h: No such file or directory\n",
        "OSError: [Errno 98] Address already in use\n",
        "E   assert 1 == 2\n",
        "AssertionError: status FAILED != PASSED\n",
        "app.rb:3:in `load': the config is bad (RuntimeError)\n",
        "make: *** No rule to make target 'a.o'.  Stop.\n",
        "{\"level\":\"fatal\",\"msg\":\"address in use\"}\n",
        "run.sh: line 2:  4121 Aborted                 (core dumped) ./server\n",
    ] {
        let log = buried(cause);
        assert!(result_of(&log).await.output.contains(cause), "{cause}");
        assert_eq!(quote_of(&log).await[0], cause.lines().next().unwrap());
        let long = filler.clone() + &log + &filler[..100_000];
        assert!(result_of(&long).await.output.contains(cause), "in a long log: {cause}");
    }
}

#[tokio::test]
async fn passing_tests_and_warnings_are_no_cause_whatever_their_words() {
    let noise = |name: usize| {
        let name = "abcdefghij".split_at(name % 10).1;
        format!(
            "test error_{name}::fails ... ok\n  ✓ throws Error: when {name} FAILED\n\
             t.py::test[Error: no {name}] PASSED\nok 3 cannot fail {name}\n--- PASS: TestError (0s)\n\
             a.c:1:2: warning: {name} failed: error: unused\ncc -Werror src/error.c\n\
             {{\"errors\":0}}\n   12 | throw Error: {name}\n0 errors, 0 failed"
        )
    };
    let log = lines(100, noise) + &buried(CAUSE);
    let reply = result_of(&log).await;
    assert_eq!(reply.text.matches("[gap of").count(), 2, "{}", reply.text);
    assert_eq!(quote_of(&log).await[0], CAUSE.trim_end());
}

#[tokio::test]
async fn what_passing_tests_log_comes_after_what_a_failing_one_says() {
    let passing = lines(200, |it| format!("Error: no cart, using an empty one\n  ✓ case {it}"));
    let log = format!("{passing}  ✕ adds tax\n    Received: 4\n{passing}");
    assert_eq!(quote_of(&log).await[..2], ["  ✕ adds tax", "    Received: 4"]);
}

#[tokio::test]
async fn a_distinct_error_is_shown_after_any_number_of_echoes() {
    let echoes = lines(500, |it| format!("f{it}.c:{it}:1: error: unknown type name 'size_{it}'"));
    let other = "z.c:1:1: error: expected a brace\n";
    let reply = result_of(&buried(&format!("{CAUSE}{echoes}{other}{echoes}"))).await;
    assert!(reply.output.contains(CAUSE) && reply.output.contains(other), "{}", reply.text);
}

#[tokio::test]
async fn what_a_runner_puts_before_every_line_changes_nothing() {
    let passing = lines(200, |it| format!("ok {it} - throws Error: bad case"));
    let cause = "not ok 7 - adds\nE   assert 1 == 2\n";
    for prefix in ["2031-01-02T03:04:05.678Z ", "api-1  | ", "#8 12.34 ", "web:test: ", "[web] "] {
        let prefixed =
            |text: &str| String::from_iter(text.lines().map(|it| format!("{prefix}{it}\n")));
        let quote = quote_of(&prefixed(&format!("{passing}{cause}{passing}"))).await;
        assert_eq!(quote[..2].join("\n") + "\n", prefixed(cause));
    }
}

#[tokio::test]
async fn an_indented_cause_brings_its_heading() {
    let warnings = lines(150, |it| format!("  {it}:1  warning  Unexpected any"));
    let log = buried(&format!("src/cart.ts\n{warnings}  900:3  error  No debugger\n{warnings}"));
    let output = result_of(&log).await.output;
    assert!(output.contains("src/cart.ts\n") && output.contains("No debugger"), "{output}");
}

#[tokio::test]
async fn a_line_unlike_all_others_is_shown_when_nothing_says_error() {
    let log =
        "cp: .env: No such file or directory\n".to_owned() + &buried("Quota reached, giving up\n");
    assert!(result_of(&log).await.output.contains("giving up"));
}

#[tokio::test]
async fn a_cause_is_found_in_megabytes_at_any_offset_and_past_the_cap() {
    let filler = progress(80_000);
    let in_colour = CAUSE.replace("error", "\x1b[31merror\x1b[0m");
    let across_reads = filler[..(1 << 20) - 22].to_owned() + "\n";
    for before in [&filler, &across_reads] {
        assert!(result_of(&format!("{before}{in_colour}{filler}")).await.output.contains(CAUSE));
    }
    let lab = Lab::with(|_, limits| limits.max_log_bytes = 2 << 20);
    let id = failed(&lab, &format!("{filler}{filler}{}", buried(CAUSE))).await;
    let reply = lab.on("read_output", &id, json!({})).await;
    assert!(reply.output.contains(CAUSE) && reply.body.contains("for good"), "{}", reply.text);
}

#[tokio::test]
async fn a_cause_at_the_end_of_a_very_long_line_is_shown() {
    for filler in [String::new(), progress(32_000)] {
        let line = format!("{} {CAUSE}", ".".repeat(30_000));
        let reply = result_of(&format!("{filler}{}{filler}", buried(&line))).await;
        assert!(reply.output.contains(CAUSE) && reply.text.len() < 9000, "{}", reply.text);
    }
}

#[tokio::test]
async fn a_cause_that_an_earlier_result_left_out_is_shown_with_the_outcome() {
    for tool in ["read_output", "wait_for"] {
        let lab = Lab::new();
        let mut task = lab.puppet().await;
        task.write(buried(CAUSE)).await;
        assert!(!lab.on("read_output", &task.id, json!({})).await.output.contains(CAUSE));
        let id = task.exit(1).await;
        let about = if tool == "read_output" { json!({ "task_id": id }) } else { json!({}) };
        assert!(lab.call(tool, about).await.text.contains(CAUSE), "{tool}");
        assert!(lab.on("read_output", &id, json!({})).await.says("no new output"));
    }
}

#[tokio::test]
async fn many_harmless_errors_in_a_long_log_do_not_hide_a_later_one() {
    let word =
        |number: usize| String::from_iter(number.to_string().bytes().map(|it| char::from(it + 49)));
    let logged = lines(200, |it| format!("ValueError: {} rejected\ntest_{it} ... ok", word(it)));
    let filler = progress(32_000);
    let alike = CAUSE.replace("parse", "lex");
    let output = result_of(&format!("{logged}{filler}{CAUSE}{filler}{alike}{filler}")).await.output;
    assert!(output.contains(CAUSE) && output.contains(&alike));
}

#[tokio::test]
async fn a_cause_is_found_on_a_terminal() {
    let lab = Lab::new();
    std::fs::write(lab.folder.path().join("log"), buried(CAUSE)).unwrap();
    let reply = lab.run("cat log; exit 1", json!({ "pty": true })).await;
    assert!(reply.output.contains(CAUSE), "{}", reply.text);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lines_are_unchanged_in_order_and_within_the_budget(
        parts in prop::collection::vec(select(vec![
            "a.c:1:2: error: é", "E   assert 1", "FAIL x", "  ✓ y", "", "    at f (a.js:1)", "note: z",
            "cannot go", "____ t ____", "one", "two words", "KeyError: three", "b.c:7: error: q r s",
        ]), 300..900),
        bytes in 300..9000usize,
    ) {
        let log = parts.join("\n") + "\n";
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (reply, quote) = runtime.block_on(async {
            let (lab, budget) = (Lab::new(), json!({ "max_bytes": bytes, "max_lines": 200 }));
            (lab.on("read_output", &failed(&lab, &log).await, budget).await, quote_of(&log).await)
        });
        prop_assert_eq!(with_gaps_filled(&reply, &log), log);
        prop_assert!(reply.output.len() <= bytes && reply.output.lines().count() <= 200);
        prop_assert!(reply.text.len() <= bytes + 400, "{}", reply.text);
        prop_assert!(quote.concat().len() <= 1024 && quote.len() <= 21);
    }
}
