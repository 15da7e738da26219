//! Results fit what each host keeps of them.

use serde_json::json;

use crate::{
    conversation::{event, finished, hook, shown, with},
    support::Lab,
};

#[test]
fn pages_fit_the_host_and_neither_a_line_nor_a_notice_is_lost() {
    for (host, bytes, lines) in [
        ("codex", 11_800, usize::MAX),
        ("copilot", 20 << 10, usize::MAX),
        ("qwen", 25_000, usize::MAX),
        ("gemini", 40_000, usize::MAX),
        ("opencode", 50 << 10, 2_000),
    ] {
        let lab = Lab::new();
        let mut server = lab.server(&["--host", host]);
        let rows = server.run("seq 20000").id;
        let pending = finished(&lab, &mut server, json!({}));
        let (mut output, mut cursor) = (String::new(), 0);
        while !output.ends_with("\n20000\n") {
            let page = json!({ "task_id": rows, "cursor": cursor, "max_bytes": 65_536 });
            let page = server.call("read_output", page);
            assert!(page.text.len() <= bytes && page.text.lines().count() <= lines, "{host}");
            output += &page.output;
            cursor = page.field("next cursor").parse().unwrap();
        }
        assert!(output.lines().eq((1..=20_000).map(|row| row.to_string())), "{host}");
        assert_eq!(server.notices_of(&pending), ["completed"], "{host}");
    }
}

#[test]
fn the_setting_limits_results_in_a_host_that_has_no_adapter() {
    let lab = Lab::new();
    let mut server = lab.server(&["--max-result-bytes", "6000"]);
    let id = server.run("seq 20000").id;
    let page =
        server.call("read_output", json!({ "task_id": id, "cursor": 0, "max_bytes": 9_000 }));
    assert!((3_000..=6_000).contains(&page.text.len()), "{}", page.text.len());
}

#[test]
fn claude_code_is_told_to_show_every_tool_and_to_keep_the_largest_result() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "claude"]);
    let id = server.run("seq 20000").id;
    let page = json!({ "task_id": id, "cursor": 0, "max_bytes": 65_536 });
    let largest = server.call("read_output", page).text.len() as u64;
    assert!(largest > 65_000);
    for tool in server.request("tools/list", json!({}))["tools"].as_array().unwrap() {
        assert_eq!(tool["_meta"]["anthropic/alwaysLoad"], true);
        assert!(tool["_meta"]["anthropic/maxResultSizeChars"].as_u64() >= Some(largest));
    }
}

#[test]
fn a_notice_waits_where_gemini_cli_would_cut_it_off_its_own_tools_result() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "gemini"]);
    let id = finished(&lab, &mut server, json!({}));
    let after = |bytes: usize| {
        let response = json!({ "llmContent": "x".repeat(bytes) });
        hook(&lab, "gemini", with(event("s", "AfterTool"), "tool_response", response))
    };
    assert!(after(64 << 10).is_null());
    assert!(shown(&after(10 << 10)).contains(&id));
}
