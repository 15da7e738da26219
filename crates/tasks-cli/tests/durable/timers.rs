//! Timers through the tools, and across restarts.

use std::{thread, time::Duration};

use serde_json::json;

use crate::{
    PROJECT,
    support::{Lab, Server, eventually},
};

#[test]
fn a_timer_delivers_its_message() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let started =
        server.call("start_task", json!({ "delay_ms": 200, "message": "check the deploy" }));
    assert!(started.id.starts_with("timer-"), "{started:?}");
    assert_eq!(server.wait(&started.id).status, "completed");
    assert_eq!(lab.cli(&["logs", &started.id]).ok(), "check the deploy\n");
}

#[test]
fn a_local_time_is_stated_back_with_its_zone_and_a_past_one_is_refused() {
    let mut lab = Lab::new();
    lab.env.insert("TZ".into(), "IST-5:30".into());
    let mut server = lab.server(&[]);
    let started = server.call("start_task", json!({ "at": "2999-01-01 09:00" }));
    assert!(started.details.contains("2999-01-01T09:00:00+05:30"), "{started:?}");
    assert!(server.refusal("start_task", json!({ "at": "2001-01-01T00:00:00Z" })).contains("past"));
    assert!(server.refusal("start_task", json!({ "cron": "61 * * * *" })).contains("cron"));
}

#[test]
#[ignore = "needs tzdata"]
fn a_named_zone_is_followed() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    for timer in [
        json!({ "at": "2999-01-01T09:00[Asia/Tokyo]" }),
        json!({ "cron": "TZ=Asia/Tokyo 0 9 * * *" }),
    ] {
        let started = server.call("start_task", timer);
        assert!(started.details.contains("T09:00:00+09:00[Asia/Tokyo]"), "{started:?}");
    }
}

#[test]
fn an_overdue_timer_fires_once_when_its_owner_returns() {
    let goodbye = |server: &mut Server| {
        server.close_stdin();
        server.exited();
    };
    for leave in [Server::kill, goodbye] {
        let lab = Lab::new();
        let mut server = lab.server(PROJECT);
        let timer = json!({ "delay_ms": 2_000, "every_ms": 3_600_000, "message": "stand up" });
        let id = server.call("start_task", timer).id;
        leave(&mut server);
        thread::sleep(Duration::from_secs(2));
        assert!(["pending", "working"].contains(&lab.status(&id).as_str()));

        let mut again = lab.server(PROJECT);
        let woken = again.call("wait_for", json!({ "timeout_ms": 50_000 }));
        assert!(woken.text.contains("stand up"), "{woken:?}");
        assert_eq!(again.call("get_task", json!({ "task_id": id })).status, "working");
        let events = lab.cli(&["show", "--json", &id]).ok();
        assert_eq!(events.matches("\"tick\"").count(), 1, "{events}");
    }
}

#[test]
fn a_resumed_timer_keeps_its_moment_and_its_pause() {
    let lab = Lab::new();
    let mut server = lab.server(PROJECT);
    let [running, paused] =
        [(); 2].map(|()| server.call("start_task", json!({ "delay_ms": 3_600_000 })).id);
    server.call("send_input", json!({ "task_id": paused, "signal": "STOP", "yield_ms": 0 }));
    let due = || lab.ls().into_iter().find(|task| task["id"] == *running).unwrap()["detail"].take();
    let before = due();
    server.kill();
    thread::sleep(Duration::from_secs(1));

    let mut again = lab.server(PROJECT);
    again.call("list_tasks", json!({}));
    eventually("the resume", || {
        lab.status(&running) == "working" && lab.status(&paused) == "paused"
    });
    assert_eq!(due(), before);
    lab.cli(&["send", &paused, "--signal", "CONT"]).ok();
    assert_eq!(lab.status(&paused), "working");
}

#[test]
fn a_person_can_cancel_a_timer_whose_owner_is_away() {
    let lab = Lab::new();
    let mut server = lab.server(PROJECT);
    let id = server.call("start_task", json!({ "cron": "@yearly" })).id;
    server.kill();
    lab.cli(&["cancel", &id]).ok();
    assert_eq!(lab.server(PROJECT).notices_of(&id), ["cancelled"]);
}

#[test]
fn a_timer_does_not_wait_for_an_owner_that_was_made_up() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.call("start_task", json!({ "cron": "@yearly" })).id;
    server.kill();
    assert_eq!(lab.status(&id), "lost");
}

#[test]
fn an_unknown_tz_refuses_only_timers_in_local_time() {
    let mut lab = Lab::new();
    lab.env.insert("TZ".into(), "Mars/Olympus".into());
    let mut server = lab.server(&[]);
    for local in [json!({ "cron": "0 9 * * *" }), json!({ "at": "2999-01-01 09:00" })] {
        let refusal = server.refusal("start_task", local);
        assert!(refusal.contains(r#"TZ="Mars/Olympus" is an unknown time zone"#), "{refusal}");
    }
    for timer in [json!({ "cron": "TZ=UTC 0 9 * * *" }), json!({ "delay_ms": 600_000 })] {
        assert!(server.call("start_task", timer).text.contains("[UTC]"));
    }
}
