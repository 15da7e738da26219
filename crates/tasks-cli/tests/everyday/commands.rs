//! Commands as people write them, and what results say about them.

use std::fs;

use serde_json::json;

use crate::support::{Lab, alive, eventually, gate};

#[test]
fn a_deadline_that_stops_a_daemon_says_so() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let daemon = "nohup sleep 600 >/dev/null 2>&1 & echo $! >pids";
    let task = server.run_with(daemon, json!({ "timeout_ms": 3000 }));
    assert!(task.status == "completed" && !task.details.contains("deadline"), "{task:?}");
    let notice = server.call("wait_for", json!({ "timeout_ms": 50_000 })).notices.remove(0);
    assert!(notice.status == "completed" && notice.details.contains("deadline"), "{notice:?}");
    assert!(server.call("list_tasks", json!({})).details.contains("deadline"));
    assert!(alive(&lab.pids(1)).is_empty());
}

#[test]
fn the_shell_has_the_command_in_neither_its_arguments_nor_its_childrens_variables() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    for end in ["; echo needle", "\necho $(echo needle)"] {
        let output = server.run(&format!("ps -ww -o args= -p $$ >seen; env >>seen{end}")).output;
        let seen = lab.read("seen");
        assert!(
            output == "needle\n" && seen.contains("bash") && !seen.contains("needle"),
            "{seen}"
        );
    }
}

#[test]
fn a_command_means_what_it_would_to_bash_c() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    for command in [
        r#"echo "$0" $# 'a;b' "c\"d" e\ f {g,h} # comment"#,
        "f() { return 3; }; for n in 1 2; do echo $n; done | cat; f",
        "case a in a) [[ b =~ ^(b|c)$ ]] && ((1)) && echo yes;; esac &",
        "set -e; trap 'echo bye' EXIT; false; echo no",
        "cat <<'END'\n$HOME `x`\nEND\necho $LINENO",
        "echo $(echo a) `echo b` $((1 + 2)); cat <(echo c) - <<<d",
        "# only a comment",
        r"echo ends with \",
    ] {
        let mut bash = lab.program("bash");
        let expected = bash.args(["-c", command]).output().unwrap();
        let reply = server.run_with(command, json!({ "wait_for": "never" }));
        assert_eq!(reply.output.as_bytes(), expected.stdout, "{command}");
        let code = format!("exit code {};", expected.status.code().unwrap());
        assert!(reply.details.contains(&code), "{command}: {reply:?}");
    }
}

#[test]
fn a_last_command_that_dies_of_a_signal_is_told_as_that() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    assert!(server.run("sh -c 'kill -KILL $$'").details.starts_with("; signal KILL;"));
    let after_others = server.run("true\nsh -c 'kill -KILL $$'");
    assert!(after_others.details.starts_with("; exit code 137; signal KILL;"), "{after_others:?}");
    assert!(!server.run("exit 255").details.contains("signal"));
}

#[test]
fn a_filter_that_holds_output_back_is_named_when_a_wait_runs_out() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let started = server.start("(echo ERROR; sleep 600) | grep ERROR");
    assert!(!started.text.contains("buffers"), "{started:?}");
    let note = server.wait_with(&started.id, json!({ "timeout_ms": 50 })).field("note");
    assert!(note.contains("grep buffers") && note.contains("--line-buffered"), "{note}");
}

#[test]
fn a_bare_path_is_named_by_a_result_and_by_doctor() {
    let mut lab = Lab::new();
    let tools = lab.root.join("tools");
    fs::create_dir(&tools).unwrap();
    fs::write(lab.root.join(".profile"), "echo welcome; PATH=$HOME/tools:$PATH\n").unwrap();
    lab.env.insert("SHELL".into(), "/bin/sh".into());
    lab.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", tools.display()));
    assert!(!lab.server(&[]).run("greet").details.contains("PATH"));

    let full = lab.env.insert("PATH".into(), "/usr/bin:/bin".into()).unwrap();
    let mut server = lab.server(&["--host", "codex"]);
    let details = server.run("greet").details;
    assert!(details.contains("PATH") && details.contains("shell ="), "{details}");
    lab.env.insert("PATH".into(), full);
    let report = lab.cli(&["doctor", "codex"]).ok();
    let lacks = |server: &str| {
        report.lines().any(|line| line.contains(server) && line.contains(tools.to_str().unwrap()))
    };
    assert!(lacks("a running server lacks") && !lacks("started from here"), "{report}");
}

#[test]
fn the_servers_folder_may_be_deleted_or_moved_and_made_again() {
    for moved in [false, true] {
        let lab = Lab::new();
        let mut server = lab.server(&[]);
        if moved { fs::rename(&lab.dir, lab.root.join("old")) } else { fs::remove_dir(&lab.dir) }
            .unwrap();
        fs::create_dir(&lab.dir).unwrap();
        lab.touch("fresh");
        for detach in [false, true] {
            assert_eq!(server.run_with("ls", json!({ "detach": detach })).output, "fresh\n");
        }
    }
}

#[test]
fn a_folder_is_checked_once_the_predecessors_have_run() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let first = server.start(&format!("{}; mkdir made", gate("go"))).id;
    let [made, missing] = ["made", "missing"]
        .map(|cwd| server.start_with("pwd", json!({ "cwd": cwd, "after": [first] })).id);
    lab.touch("go");
    assert!(server.wait(&made).output.ends_with("/made\n"));
    let failed = server.wait(&missing);
    assert!(failed.status == "failed" && failed.details.contains("does not exist"), "{failed:?}");
}

#[test]
fn advice_on_waiting_is_given_once() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let advised =
        [1, 2].map(|n| server.start(&format!("sleep 60{n}")).text.contains("Nothing wakes you"));
    assert_eq!(advised, [true, false]);
}

#[test]
fn a_cancel_shows_a_short_tail_of_a_flood() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.start(&format!("{}; seq 5000; touch printed; sleep 600", gate("go"))).id;
    lab.touch("go");
    eventually("the flood", || lab.dir.join("printed").exists());
    let reply = server.call("cancel_task", json!({ "task_id": id }));
    assert!(reply.output.starts_with("4991\n") && reply.field("next cursor") == "0", "{reply:?}");
}
