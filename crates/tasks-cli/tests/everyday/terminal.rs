//! The text of a terminal, and what is typed into it.

use serde_json::json;

use crate::support::{Lab, eventually};

fn on_terminal(command: &str) -> String {
    Lab::new().server(&[]).run_with(command, json!({ "pty": true })).output
}

#[test]
fn a_spinner_wider_than_the_terminal_erases_only_itself() {
    let frame = r"printf 'building %0150d\r\033[K\033[A\033[K' $n";
    let command =
        format!("echo error 1; echo error 2; for n in 1 2 3; do {frame}; done; echo built");
    assert_eq!(on_terminal(&command), "error 1\nerror 2\nbuilt\n");
}

#[test]
fn a_status_bar_stays_out_of_the_lines_however_long_the_log() {
    let step = r"printf '\0337\033[40;0f[bar %d ....................]\0338step %d\n' $n $n";
    let end = r"printf '\0337\033[40;0f\033[K\0338'";
    let output =
        on_terminal(&format!(r"printf '\033[0;39r'; for n in $(seq 5000); do {step}; done; {end}"));
    let steps = (1..=100).chain(4901..=5000).map(|number| format!("step {number}\n"));
    assert_eq!(output, String::from_iter(steps));
}

#[test]
fn text_is_drawn_at_the_size_that_the_terminal_had() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = r"read -s; echo kept; printf '%030d\r\033[K\033[A\033[K'; echo end";
    let id = server.run_with(command, json!({ "pty": true })).id;
    let input = json!({ "task_id": id, "cols": 20, "enter": true, "yield_ms": 50_000 });
    assert_eq!(server.call("send_input", input).output, "kept\nend\n");
}

#[test]
fn pages_and_searches_give_each_line_once_in_its_last_form() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = r"for n in $(seq 45); do printf 'a%d old\nb%d\n\033[2A\033[Ka%d\n\n' $n $n $n; done; printf %0300d 7";
    let id = server.run_with(command, json!({ "pty": true })).id;
    let mut pages = |mut read: serde_json::Value| {
        let (mut text, mut cursor) = (String::new(), 0);
        loop {
            (read["task_id"], read["cursor"]) = (id.clone().into(), cursor.into());
            let page = server.call("read_output", read.clone());
            text += &page.output;
            if page.output.is_empty() || !page.body.contains("next cursor") {
                return text;
            }
            cursor = page.field("next cursor").parse::<u64>().unwrap();
        }
    };
    let mut lines: Vec<_> = (1..=45).flat_map(|n| [format!("a{n}"), format!("b{n}")]).collect();
    lines.sort();
    for read in [json!({ "max_bytes": 25 }), json!({ "grep": "^[ab]", "max_lines": 7 })] {
        let text = pages(read.clone());
        let (mut short, long): (Vec<_>, Vec<_>) =
            text.lines().partition(|it| it.starts_with(['a', 'b']));
        short.sort_unstable();
        assert_eq!(short, lines);
        assert!(read.get("grep").is_some() || long.concat() == format!("{:0300}", 7), "{text}");
    }
}

#[test]
fn ascii_in_utf16_is_readable_and_matches() {
    for pty in [false, true] {
        let more = json!({ "pty": pty, "wait_for": "^ok$" });
        let reply = Lab::new().server(&[]).run_with(r"printf 'o\0k\0\r\0\n\0'", more);
        assert!(reply.output == "ok\n" && reply.details.contains("matched"), "{reply:?}");
    }
}

#[test]
fn text_enter_and_keys_each_come_in_a_read_of_their_own() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let reads =
        "for n in 1 2 3 4; do sleep 0.05; dd bs=99 count=1 2>/dev/null | wc -c >>sizes; done";
    let id = server
        .run_with(
            &format!("stty raw -echo; echo go; {reads}"),
            json!({ "pty": true, "wait_for": "go" }),
        )
        .id;
    server.call(
        "send_input",
        json!({ "task_id": id, "text": "name", "keys": ["down", "tab"], "yield_ms": 0 }),
    );
    eventually("the end", || lab.status(&id) == "completed");
    assert_eq!(lab.read("sizes").split_whitespace().collect::<Vec<_>>(), ["4", "1", "3", "1"]);
}

#[test]
fn a_block_that_is_typed_into_bash_keeps_its_tabs() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.run_with("bash --norc", json!({ "pty": true })).id;
    let text = "cat >Makefile <<'END'\nall:\n\ttrue\nEND\necho WRITTEN";
    server.call(
        "send_input",
        json!({ "task_id": id, "text": text, "wait_for": "WRITTEN", "yield_ms": 50_000 }),
    );
    assert_eq!(lab.read("Makefile"), "all:\n\ttrue\n");
}
