//! The records by which hooks find servers. A live server's record is never removed.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    conversation::{event, finished, hook, shown, write},
    support::{BINARY, Lab, Server},
};

fn records(lab: &Lab) -> Vec<PathBuf> {
    let files = fs::read_dir(lab.state.join("hosts/servers")).unwrap();
    let files = files.map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "json")).collect()
}

/// Runs everything that cleans up records.
fn clean_up(lab: &Lab) {
    drop(lab.server(&["--host", "claude"]));
    hook(lab, "claude", event("nobody", "Stop"));
    lab.cli(&["doctor"]);
}

#[test]
fn a_record_that_a_later_version_wrote_stays_until_its_server_is_dead() {
    let changes: [fn(&mut Value); 2] = [
        |record| record["host_name"] = "a-later-host".into(),
        |record| *record = json!({ "another": "shape" }),
    ];
    for change in changes {
        let lab = Lab::new();
        let mut server = lab.server(&[]);
        let path = records(&lab).remove(0);
        let mut record = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        change(&mut record);
        fs::write(&path, record.to_string()).unwrap();
        clean_up(&lab);
        assert_eq!(records(&lab), [path]);
        server.kill();
        clean_up(&lab);
        assert!(records(&lab).is_empty());
    }
}

#[test]
fn a_record_of_release_1_stays_though_its_process_cannot_be_seen() {
    let lab = Lab::new();
    let unseen = json!({ "pid": 2, "started": "never" });
    let record = json!({
        "server": unseen, "host": unseen, "name": "gemini",
        "wakes": false, "owner": "mcp-1", "alias": null, "named": [],
    });
    write(&lab, "state/hosts/servers/2.json", record.to_string());
    clean_up(&lab);
    assert_eq!(records(&lab).len(), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn servers_in_other_pid_namespaces_keep_their_records() {
    let lab = Lab::new();
    // Both get the same pid.
    let mut servers = ["one", "two"].map(|session| {
        let mut command = lab.program("bwrap");
        command.args("--dev-bind / / --unshare-pid --proc /proc --die-with-parent".split(' '));
        command.args([BINARY, "mcp", "--host", "claude"]).env("CLAUDE_CODE_SESSION_ID", session);
        let mut server = Server::spawn(command);
        server.initialize("2025-06-18", json!({}));
        server
    });
    clean_up(&lab);
    assert_eq!(records(&lab).len(), 2);
    let id = finished(&lab, &mut servers[1], json!({}));
    assert_eq!(hook(&lab, "claude", event("one", "Stop")), Value::Null);
    assert!(shown(&hook(&lab, "claude", event("two", "Stop"))).contains(&id));
}
