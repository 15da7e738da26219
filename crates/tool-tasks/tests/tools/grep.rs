//! What `grep` gives besides its lines: their context, their cursors and their count.

use serde_json::json;

use crate::lab::{Lab, Reply, seq};

/// The cursors that head the groups.
fn cursors(reply: &Reply) -> Vec<usize> {
    let lists = reply.body.lines().filter_map(|line| line.strip_prefix("[at cursor "));
    lists.flat_map(|list| list.split([',', ' ', ']']).filter_map(|it| it.parse().ok())).collect()
}

fn cursor_of(line: u32) -> usize {
    seq(1..=line - 1).len()
}

#[tokio::test]
async fn groups_that_touch_are_one_and_each_has_its_cursor() {
    let lab = Lab::new();
    let id = lab.printed(seq(1..=9000)).await;
    let grep = "^(1|500|503|9000)$";
    let reply = lab.on("read_output", &id, json!({ "grep": grep, "context": 2 })).await;
    assert_eq!(reply.output, seq(1..=3) + &seq(498..=505) + &seq(8998..=9000));
    assert_eq!(cursors(&reply), [1, 498, 8998].map(cursor_of));
    assert!(reply.says("4 matching lines in all"), "{}", reply.text);

    let bare = lab.on("read_output", &id, json!({ "grep": grep })).await;
    assert_eq!(bare.text.matches("<output>").count(), 1);
    assert_eq!(cursors(&bare), [1, 500, 503, 9000].map(cursor_of));
}

#[tokio::test]
async fn all_matches_are_counted_and_paging_shows_each() {
    let lab = Lab::new();
    let id = lab.printed(seq(1..=9000)).await;
    let (mut cursor, mut seen) = (0, Vec::new());
    loop {
        let arguments = json!({ "grep": "50$", "context": 3, "cursor": cursor });
        let reply = lab.on("read_output", &id, arguments).await;
        assert!(reply.says(&format!("{} matching line", 90 - seen.len())), "{}", reply.text);
        assert!(reply.output.lines().count() <= 200);
        seen.extend(reply.output.lines().filter(|line| line.ends_with("50")).map(String::from));
        let Some(next) = reply.field("next cursor") else { break };
        cursor = next.parse().unwrap();
    }
    assert_eq!(seen, Vec::from_iter((0..90).map(|it| (it * 100 + 50).to_string())));
    let all = lab.on("read_output", &id, json!({ "grep": "." })).await;
    assert!(all.says("9000 matching lines in all") && all.output == seq(1..=200), "{}", all.text);
}

#[tokio::test]
async fn tail_lines_counts_matches_and_too_much_context_is_trimmed() {
    let lab = Lab::new();
    let id = lab.printed(seq(1..=900)).await;
    let last = json!({ "grep": "50$", "context": 1, "tail_lines": 2 });
    assert_eq!(lab.on("read_output", &id, last).await.output, seq(749..=751) + &seq(849..=851));
    let wide = json!({ "grep": "^450$", "context": 100, "max_lines": 8 });
    assert_eq!(lab.on("read_output", &id, wide).await.output, seq(448..=452));
}

#[tokio::test]
async fn context_is_clean_on_pipes_and_on_a_terminal() {
    let lab = Lab::new();
    for pty in [false, true] {
        let command =
            r"seq 300; printf '1%%\r9%%\r\n\033[1mneedle\033[0m\r\n'; seq 300; printf end";
        let task = lab.run(command, json!({ "pty": pty })).await;
        let grep = json!({ "grep": "needle|end", "context": 1 });
        let reply = lab.on("read_output", task.id(), grep).await;
        assert_eq!(reply.output, "9%\nneedle\n1\n300\nend\n", "{}", reply.text);
        let bare = lab.on("read_output", task.id(), json!({ "grep": "needle" })).await;
        let page = json!({ "cursor": cursors(&bare)[0], "max_lines": 1 });
        assert_eq!(lab.on("read_output", task.id(), page).await.output, "needle\n");
        let page = json!({ "cursor": cursors(&reply)[0], "max_lines": 2 });
        assert_eq!(lab.on("read_output", task.id(), page).await.output, "9%\nneedle\n");
    }
}
