//! What a command step is to its script.

use std::fs;

use serde_json::json;

use crate::{
    await_steps, steps_of,
    support::{BINARY, Lab, alive, eventually, gate},
};

#[test]
fn streams_and_the_exit_code_pass_through_and_the_log_has_both() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let step = r#"tasks step -- 'printf "a\0\377\r\n"; echo oops >&2; exit 7' >out 2>err"#;
    let script = server.run(&format!("{step}; echo code=$?"));
    assert_eq!((&*script.output, &*script.field("steps")), ("code=7\n", "1 failed"));
    assert_eq!(fs::read(lab.dir.join("out")).unwrap(), b"a\0\xff\r\n");
    assert_eq!(lab.read("err"), "oops\n");
    let step = &steps_of(&lab, &script.id)[0];
    assert_eq!((&step["exit_code"], &step["output_bytes"]), (&json!(7), &json!(10)));
    assert!(server.notices.is_empty());
}

#[test]
fn a_step_has_its_callers_variables_folder_and_input() {
    let lab = Lab::new();
    let script = r#"mkdir in; cd in; export WORD=hi
        echo typed | tasks step -- 'echo $WORD ${PWD##*/} $(cat)'
        tasks step -- printf '%s|' 'a b' '$WORD'
        tasks step -- cat <(echo more)"#;
    assert_eq!(lab.server(&[]).run(script).output, "hi in typed\na b|$WORD|more\n");
}

#[test]
fn much_output_passes_whole_and_a_reader_may_leave() {
    let lab = Lab::new();
    let script = "tasks step -- 'seq 900000' | cksum; seq 900000 | cksum
        tasks step -- yes | head -1; echo ${PIPESTATUS[0]}";
    let reply = lab.server(&[]).run(script);
    let lines: Vec<_> = reply.output.lines().collect();
    assert_eq!((lines[0], &lines[2..]), (lines[1], &["y", "141"][..]));
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_fails_the_step() {
    let reply = Lab::new().server(&[]).run("tasks step -- echo lost >/dev/full");
    assert!(reply.status == "failed" && reply.output.contains("could not be written"), "{reply:?}");
}

#[test]
fn the_servers_program_is_first_on_the_path_and_alone_in_its_folder() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let script =
        r#"ls -A "${PATH%%:*}"; [ "$(command -v tasks)" -ef "$OWN" ] && echo "${PATH#*:}""#;
    let env = json!({ "env": [format!("OWN={BINARY}"), "PATH=/usr/bin:/bin"] });
    assert_eq!(server.run_with(script, env).output, "tasks\n/usr/bin:/bin\n");
    assert_eq!(server.run("echo $PATH").output, lab.server(&[]).run("echo $PATH").output);
}

#[test]
fn a_ticket_ends_with_its_script_and_no_other_one_works() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let ticket = server.run("printf %s $TASKS_CHANNEL").output;
    let forged = format!("0:{}", ticket.trim().split_once(':').unwrap().1);
    for ticket in [ticket.trim(), &forged] {
        let reply = server.run(&format!("TASKS_CHANNEL={ticket} tasks step -- touch ran"));
        assert!(reply.status == "failed" && reply.output.contains("has ended"), "{reply:?}");
    }
    assert!(!lab.dir.join("ran").exists());
}

#[test]
fn steps_work_after_the_state_folder_is_cleaned_and_with_settings_that_are_now_broken() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    server.run("true");
    ["bin", "steps"].iter().for_each(|name| fs::remove_dir_all(lab.state.join(name)).unwrap());
    lab.config("max_tasks = ");
    assert_eq!(server.run("tasks step -- echo fine").output, "fine\n");
}

#[test]
fn a_detached_script_and_one_under_run_have_steps() {
    let lab = Lab::new();
    assert!(lab.cli(&["run", "--", "tasks step -- echo one"]).ok().contains("steps: 1 completed"));
    assert!(!lab.state.exists());
    let id = lab.cli(&["start", "--", "tasks step -- echo two"]).ok();
    lab.cli(&["wait", id.trim()]).ok();
    assert_eq!(steps_of(&lab, id.trim())[0]["status"], "completed");
}

#[test]
fn a_steps_question_is_its_scripts() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    for mode in ["pty", "stdin"] {
        let script = r#"tasks step --label ask -- 'printf "Name? "; read name; echo Hello, $name'"#;
        let asked = server.run_with(script, json!({ mode: true }));
        assert!(asked.status == "input_required" && asked.details.contains("Name?"), "{asked:?}");
        let to_step = server.refusal("send_input", json!({ "task_id": "ask", "text": "Ann" }));
        assert!(to_step.contains(&asked.id), "{to_step}");
        let answer = json!({ "task_id": asked.id, "text": "Ann", "yield_ms": 50_000 });
        assert!(server.call("send_input", answer).output.contains("Hello, Ann"));
    }
}

#[test]
fn what_a_step_leaves_running_is_its_scripts() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let daemon =
        format!("({}; echo late >&2; exec sleep 600) >/dev/null & echo $! >pids", gate("go"));
    let script = server.run(&format!("said=$(tasks step -- '{daemon}; echo early'); echo $said"));
    assert_eq!((&*script.status, &*script.output), ("completed", "early\n"));
    assert!(script.details.contains("still running"), "{script:?}");
    lab.touch("go");
    eventually("its output", || lab.cli(&["logs", &script.id]).ok().contains("late"));
    server.call("cancel_task", json!({ "task_id": script.id }));
    assert!(alive(&lab.pids(1)).is_empty());
}

#[test]
fn a_step_may_outlast_its_scripts_shell() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let script = server.run(&format!("tasks step -- '{}' &", gate("go")));
    await_steps(&mut server, &script.id, "1 working");
    lab.touch("go");
    await_steps(&mut server, &script.id, "1 completed");
}

#[test]
fn outside_a_task_a_step_has_no_parent_and_leaves_nothing() {
    let lab = Lab::new();
    let command = "sleep 600 & echo $! >pids; cat; tasks step -- echo inner >&2; exit 3";
    let run = lab.cli_with_input(&["step", "--key", "k", "--", command], "typed");
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (Some(3), "typed", "inner\n"));
    assert!(alive(&lab.pids(1)).is_empty());
    let [outer, inner] = &lab.ls()[..] else { panic!("{:?}", lab.ls()) };
    assert_eq!((&outer["parent"], &inner["parent"]), (&json!(null), &outer["id"]));
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let lab = Lab::new();
    for (words, cause) in [
        (&["step", "--", " "][..], "command is missing"),
        (&["step", "--key", "", "--", "true"], "a key has"),
        (&["step", "--queue", "a*b", "--", "true"], "cannot name a queue"),
        (&["agent", "hello"], "no agent is configured"),
    ] {
        assert!(lab.cli(words).error().contains(cause), "{words:?}");
    }
    assert!(lab.ls().is_empty());
}
