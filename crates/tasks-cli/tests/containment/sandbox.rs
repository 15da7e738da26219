//! Commands under bubblewrap.

use serde_json::json;

use crate::{
    SIX_KINDS_OF_CHILD,
    support::{Lab, Server, eventually},
};

/// Only the working folder is writable.
fn sandboxed(lab: &Lab) -> Server {
    let dir = lab.dir.display();
    let words =
        format!("bwrap --ro-bind / / --dev /dev --proc /proc --bind {dir} {dir} --unshare-all --");
    lab.config(format!("sandbox = {:?}", words.split(' ').collect::<Vec<_>>()));
    lab.server(&[])
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_writes_only_where_the_sandbox_lets_it() {
    let lab = Lab::new();
    let command = "echo $WORD >inside; echo $WORD >../outside || exit 9";
    let reply = sandboxed(&lab).run_with(command, json!({ "env": ["WORD=hi"] }));
    assert!(
        reply.details.contains("exit code 9") && reply.output.contains("Read-only"),
        "{reply:?}"
    );
    assert_eq!([lab.read("inside"), lab.read("../outside")], ["hi\n", ""]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn questions_and_ctrl_c_work_through_the_sandbox() {
    let lab = Lab::new();
    let mut server = sandboxed(&lab);
    for mode in ["pty", "stdin"] {
        let command = "trap 'echo caught; exit 42' INT; printf 'Name? '; cat";
        let task = server.run_with(command, json!({ mode: true }));
        assert_eq!(task.status, "input_required", "{task:?}");
        let interrupt = json!({ "task_id": task.id, "keys": ["ctrl-c"], "yield_ms": 50_000 });
        let reply = server.call("send_input", interrupt);
        assert!(
            reply.details.contains("exit code 42") && reply.output.contains("caught"),
            "{reply:?}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn nothing_in_the_sandbox_outlives_a_cancel_or_the_host() {
    let lab = Lab::new();
    let mut server = sandboxed(&lab);
    let command = format!("trap 'echo cleaned; exit' TERM; {SIX_KINDS_OF_CHILD} sleep 600 & wait");
    let id = server.start(&command).id;
    // The pids in the file are those of the sandbox's own namespace.
    lab.pids(6);
    assert!(server.call("cancel_task", json!({ "task_id": id })).output.contains("cleaned"));
    assert_eq!(lab.processes(), [server.pid()]);
    server.start(&command);
    lab.pids(12);
    server.kill();
    eventually("no survivors", || lab.processes().is_empty());
}
