//! Steps and worktrees under a sandbox.

use serde_json::json;

use crate::{lab_with, support::Lab, worktrees::repository};

/// A server's flag for bubblewrap, with a read-only system and these further words.
fn bubblewrap(more: &str) -> String {
    format!("--sandbox=bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all {more} --")
}

fn writable(lab: &Lab) -> String {
    bubblewrap(&format!("--bind {0} {0}", lab.dir.display()))
}

#[test]
fn steps_and_git_run_inside_the_sandbox_and_only_once_each() {
    let lab = repository(r#"sandbox = ['sh', '-c', 'export DEPTH=x$DEPTH; exec "$@"', 'sh']"#);
    std::fs::write(lab.dir.join(".git/info/attributes"), "notes filter=depth").unwrap();
    let mut git = lab.program("git");
    assert!(git.args(["config", "filter.depth.smudge", "echo $DEPTH"]).status().unwrap().success());
    let script = "cat notes; tasks step -- 'echo $DEPTH'; tasks agent 'say $DEPTH'";
    assert_eq!(lab.server(&[]).run_with(script, json!({ "worktree": true })).output, "x\nx\nx\n");
    assert_eq!(lab.cli(&["step", "--", "echo $DEPTH"]).ok(), "x\n");
}

#[test]
fn a_script_does_not_choose_where_its_agents_sandbox_starts() {
    let lab = lab_with("sandbox = ['env']");
    let script =
        "mkdir in; ln -s .. out; (cd in; tasks agent 'say fine'); cd out; tasks agent 'say wide'";
    let output = lab.server(&[]).run(script).output;
    assert!(
        output.starts_with("fine\ntasks: under a sandbox, an agent must work within"),
        "{output}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_step_writes_only_where_its_script_may_and_can_be_stopped_there() {
    let lab = lab_with("");
    let script = "tasks step -- 'touch inside ../outside'; tasks agent 'touch agent ../outside'
        tasks step --deadline 200ms -- 'sleep 600; true'; echo code=$?";
    let reply = lab.server(&[&writable(&lab)]).run(script);
    assert!(reply.output.ends_with("code=143\n"), "{reply:?}");
    assert_eq!(
        ["inside", "agent", "../outside"].map(|it| lab.dir.join(it).exists()),
        [true, true, false]
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_step_says_that_the_sandbox_hides_the_channel() {
    let lab = lab_with("");
    for hidden in [lab.state.join("steps"), lab.state.clone()] {
        let flag = bubblewrap(&format!("--tmpfs {}", hidden.display()));
        let reply = lab.server(&[&flag]).run("tasks step -- echo ran");
        assert!(reply.status == "failed" && reply.text.contains("sandbox"), "{reply:?}");
    }
    assert_eq!(lab.ls().len(), 2);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_worktree_is_refused_where_the_sandbox_lets_git_write_nothing() {
    let (lab, start) =
        (repository(""), json!({ "command": "touch new", "worktree": true, "yield_ms": 50_000 }));
    let refusal = lab.server(&[&bubblewrap("")]).refusal("start_task", start.clone());
    assert!(refusal.contains("Read-only") && !lab.dir.join(".tasks").exists(), "{refusal}");
    assert!(
        lab.server(&[&writable(&lab)])
            .call("start_task", start)
            .field("worktree")
            .ends_with("1 file changed")
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_step_is_stopped_in_a_sandbox_that_shows_the_machines_processes() {
    let lab = lab_with("");
    let mut server = lab.server(&["--sandbox=bwrap --ro-bind / / --dev /dev --unshare-pid --"]);
    let script = "sleep 600 & tasks step --deadline 200ms -- 'sleep 600; true'; echo $?; kill $! && echo spared";
    assert!(server.run(script).output.ends_with("143\nspared\n"));
}
