//! Servers and other quiet programs, which are ready or working but never asking.

use std::net::TcpStream;

use serde_json::json;

use crate::support::{Lab, Server, e2e_tool, eventually, free_port, gate};

#[track_caller]
fn assert_never_asks(server: &mut Server, ids: &[String]) {
    let wait = json!({ "task_ids": ids, "timeout_ms": 2000 });
    let reply = server.call("wait_for", wait);
    assert_eq!(
        reply.tasks.iter().filter(|it| it.status == "working").count(),
        ids.len(),
        "{reply:?}"
    );
    assert!(server.notices.is_empty(), "{:?}", server.notices);
}

#[test]
#[ignore = "needs python3"]
fn quiet_programs_are_not_asking() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let http = "python3 -m http.server --bind 127.0.0.1 0";
    let commands = ["printf 'downloading 50%% '; sleep 600", "sleep 600 | cat", http];
    let ids = commands.map(|command| server.start_with(command, json!({ "pty": true })).id);
    assert_never_asks(&mut server, &ids);
}

#[test]
#[ignore = "needs python3"]
fn a_silent_server_is_ready_when_its_port_opens() {
    let (lab, port) = (Lab::new(), free_port());
    let mut server = lab.server(&[]);
    let command =
        format!("{}; python3 -m http.server --bind 127.0.0.1 {port} &>/dev/null", gate("go"));
    let task = server.run_with(&command, json!({ "wait_for_port": port, "yield_ms": 300 }));
    assert!(!task.details.contains("matched"), "{task:?}");
    lab.touch("go");
    eventually("a notice", || server.notices_of(&task.id) == ["working"]);
    TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert!(server.wait_with(&task.id, json!({ "port": port })).details.contains("matched"));
}

#[test]
#[ignore = "needs vite"]
fn vite_stays_working_and_takes_its_key_shortcuts() {
    let (lab, vite) = (Lab::new(), e2e_tool("interactive/node_modules/.bin/vite"));
    let mut server = lab.server(&[]);
    let command = format!("{} --host 127.0.0.1 --port {}", vite.display(), free_port());
    let task = server.run_with(&command, json!({ "pty": true, "wait_for": "to show help" }));
    assert!(task.details.contains("matched"), "{task:?}");
    let ids = [task.id];
    assert_never_asks(&mut server, &ids);

    let help = json!({ "task_id": ids[0], "text": "h", "wait_for": "to quit", "yield_ms": 50_000 });
    assert!(server.call("send_input", help).details.contains("matched"));
    assert_never_asks(&mut server, &ids);
    let quit = json!({ "task_id": ids[0], "text": "q", "yield_ms": 50_000 });
    assert_eq!(server.call("send_input", quit).status, "completed");
}
