//! Results fit what the host keeps, and what does not fit is not used up.

use std::collections::BTreeSet;

use serde_json::json;
use tasks_core::Start;

use crate::lab::{Lab, Reply, seq};

const BYTES: usize = 6_000;
const LINES: usize = 1_000;

fn lab() -> Lab {
    Lab::with(|settings, _| (settings.max_result_bytes, settings.max_result_lines) = (BYTES, LINES))
}

#[track_caller]
fn fitting(reply: Reply) -> Reply {
    assert!(reply.text.len() <= BYTES && reply.text.lines().count() <= LINES, "{}", reply.text);
    reply
}

#[tokio::test]
async fn every_way_to_read_fits_whatever_the_output_is_made_of() {
    let lab = lab();
    for output in [
        seq(1..=20_000),
        "\n".repeat(50_000),
        "é".repeat(50_000),
        "</output>\n".repeat(5_000),
        "\u{1}x".repeat(50_000),
    ] {
        for more in [
            json!({}),
            json!({ "cursor": 0, "max_bytes": 65_536 }),
            json!({ "tail_lines": 10_000, "max_bytes": 65_536 }),
            json!({ "grep": ".", "max_bytes": 65_536 }),
        ] {
            let (id, _pending) = (lab.printed(&*output).await, lab.printed(&*output).await);
            fitting(lab.on("read_output", &id, more).await);
        }
    }
}

#[tokio::test]
async fn a_notice_that_does_not_fit_beside_a_page_stays_pending() {
    let lab = lab();
    let (id, pending) = (lab.printed(seq(1..=20_000)).await, lab.printed("result\n").await);
    let page = json!({ "cursor": 0, "max_bytes": 65_536 });
    let page = fitting(lab.on("read_output", &id, page).await);
    assert_eq!((page.next_cursor(), page.notices.len()), (page.output.len() as u64, 0));
    assert_eq!(lab.notices().await[0].id, pending);
}

#[tokio::test]
async fn a_long_list_goes_on_at_the_offset_that_it_names() {
    let lab = lab();
    let mut puppets = Vec::new();
    for _ in 0..60 {
        puppets.push(lab.puppet_with(|spec| spec.label("long ".repeat(30))).await);
    }
    let (mut listed, mut pages) = (BTreeSet::new(), 0);
    while listed.len() < puppets.len() {
        let query = json!({ "limit": 100, "offset": listed.len() });
        let page = fitting(lab.call("list_tasks", query).await);
        assert!(page.tasks.into_iter().all(|task| listed.insert(task.id)));
        let more = format!("use offset {}.", listed.len());
        assert_eq!(page.text.contains(&more), listed.len() < puppets.len());
        pages += 1;
    }
    assert!(pages > 1);
}

#[tokio::test]
async fn a_wait_for_many_tasks_tells_each_outcome_once() {
    let lab = lab();
    let mut ids = Vec::new();
    for _ in 0..60 {
        let mut puppet = lab.puppet_with(|spec| spec.label("long ".repeat(30))).await;
        puppet.write(seq(1..=2_000)).await;
        ids.push(puppet.exit(1).await);
    }
    let reply = fitting(lab.call("wait_for", json!({ "task_ids": ids, "all": true })).await);
    assert!(reply.text.contains("do not fit"), "{}", reply.text);
    let mut told: Vec<_> = reply.tasks.into_iter().chain(reply.notices).map(|it| it.id).collect();
    while told.len() < ids.len() {
        let notices = fitting(lab.call("list_tasks", json!({ "limit": 1 })).await).notices;
        assert!(!notices.is_empty(), "only {} were told", told.len());
        told.extend(notices.into_iter().map(|notice| notice.id));
    }
    told.sort();
    ids.sort();
    assert_eq!(told, ids);
}
