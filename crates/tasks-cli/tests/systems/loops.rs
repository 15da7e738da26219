//! Watches, polls, restarts and queues.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::{act, support::free_port};

crate::tests! {
    fn a_service_is_awaited_watched_and_restarted_on_its_port(lab) {
        let (mut server, port) = (lab.server(&[]), free_port());
        let more = json!({ "wait_for_listen": true, "watch": "done", "label": "api" });
        let old = server.run_with(&act(&["serve", &port.to_string()]), more);
        assert_eq!(old.field("listening"), format!("127.0.0.1:{port}"));
        let client = server.start_with(&act(&["exit", "0"]), json!({ "after": "api:ready" }));
        assert_eq!(server.wait(&client.id).status, "completed");

        let new = server.call("start_task", json!({ "restart": "api", "yield_ms": 50_000 }));
        assert_eq!(new.field("listening"), old.field("listening"));
        TcpStream::connect(("127.0.0.1", port)).unwrap();
        lab.touch("go");
        assert!(server.wait(&new.id).details.contains(r#"matched "done""#));
        assert!(server.notices_of(&old.id).is_empty());
    }

    fn another_port_than_the_awaited_one_is_told_once_and_is_no_match(lab) {
        let (mut server, taken) = (lab.server(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
        let (awaited, other) = (taken.local_addr().unwrap().port(), free_port());
        let command = act(&["serve", &other.to_string()]);
        let task = server.run_with(&command, json!({ "wait_for_port": awaited }));
        for reply in [&task, &server.wait_with(&task.id, json!({ "port": awaited }))] {
            assert_eq!(reply.field("listening"), format!("127.0.0.1:{other}"));
            assert!(!["matched", "timed out"].iter().any(|it| reply.details.contains(it)), "{reply:?}");
        }
        assert!(server.notices_of(&task.id).is_empty());
    }

    fn a_port_that_another_task_opens_is_no_match(lab) {
        let (mut server, port) = (lab.server(&[]), free_port());
        let watcher = server.start_with(&act(&["stay"]), json!({ "wait_for_port": port }));
        lab.pids(1);
        server.run_with(&act(&["serve", &port.to_string()]), json!({ "wait_for_port": port }));
        let reply = server.wait_with(&watcher.id, json!({ "port": port, "timeout_ms": 500 }));
        assert!(reply.details.contains("is taken") && !reply.details.contains("matched"), "{reply:?}");
    }

    fn a_poll_runs_until_its_output_matches(lab) {
        let more = json!({ "until": "success", "every_ms": 10 });
        let reply = lab.server(&[]).run_with(&act(&["third-time"]), more);
        assert_eq!((&*reply.status, &*reply.output), ("completed", "queued\nsuccess\n"));
    }

    fn a_killed_host_gives_up_its_turn_and_its_place(lab) {
        let (mut one, mut two) = (lab.server(&[]), lab.server(&[]));
        let queued = json!({ "queue": "build" });
        let holder = one.start_with(&act(&["stay"]), queued.clone());
        one.start_with(&act(&["stay"]), queued.clone());
        let waiting = two.start_with(&act(&["exit", "0"]), queued);
        assert_eq!(holder.status, "working");
        assert_eq!(waiting.details, "; waits in the queue build, at place 2");
        one.kill();
        assert_eq!(two.wait(&waiting.id).status, "completed");
    }

    fn a_later_server_restarts_a_lost_task_in_its_folder_once_it_has_its_env(mut lab) {
        let mut first = lab.server(&["--owner", "project"]);
        let (folder, env) = (lab.dir.clone(), json!(["Greeting=hunter2"]));
        let lost = first.start_with(&act(&["stay"]), json!({ "env": env })).id;
        first.kill();
        lab.dir = lab.root.clone();
        let mut later = lab.server(&["--owner", "project"]);
        let refusal = later.refusal("start_task", json!({ "restart": lost }));
        assert!(refusal.contains("give env again"), "{refusal}");
        let again = json!({ "restart": lost, "env": env, "command": act(&["show"]), "yield_ms": 50_000 });
        let shown: serde_json::Value = later.call("start_task", again).output.parse().unwrap();
        assert_eq!((&shown["folder"], &shown["greeting"]), (&json!(folder), &json!("hunter2")));
    }
}
