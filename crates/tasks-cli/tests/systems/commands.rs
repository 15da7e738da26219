//! Commands on pipes, timers and subagents.

use std::fs;

use serde_json::{Value, json};

use crate::{
    act,
    support::{eventually, free_port},
    words,
};

crate::tests! {
    fn a_server_is_awaited_and_its_end_is_told_once(lab) {
        let (mut server, port) = (lab.server(&[]), free_port());
        let task = server.run_with(&act(&["serve", &port.to_string()]), json!({ "wait_for": "^ready$" }));
        assert!(task.status == "working" && task.details.contains("matched"), "{task:?}");
        let open = server.wait_with(&task.id, json!({ "port": port }));
        assert!(open.details.contains("matched"), "{open:?}");
        lab.touch("go");
        eventually("the notice", || !server.notices_of(&task.id).is_empty());
        assert_eq!(server.notices_of(&task.id), ["completed"]);
    }

    fn a_live_command_shows_what_it_runs_and_no_secret(lab) {
        let (mut server, port) = (lab.server(&[]), free_port());
        let command = act(&["serve", &port.to_string()]);
        let more = json!({ "wait_for": "ready", "label": "api", "env": ["KEY=hunter2"] });
        let id = server.run_with(&command, more).id;
        let task = server.call("get_task", json!({ "task_id": id }));
        assert_eq!((task.field("command"), task.field("cwd")), (command.clone(), lab.dir.display().to_string()));
        assert!(task.field("processes").contains("% CPU, ") && task.field("processes").contains(" MiB)"), "{task:?}");
        assert_eq!(task.field("listening"), format!("127.0.0.1:{port}"));

        let (text, object) = (lab.cli(&["show", &id]).ok(), lab.cli(&["show", "--json", &id]).ok());
        assert!(text.contains(&command) && text.contains("activity") && !object.contains("hunter2"), "{text}");
        let object: Value = object.parse().unwrap();
        assert_eq!((&object["command"], &object["listening"][0]), (&json!(command), &json!(task.field("listening"))));

        let second = server.run_with(&command, json!({ "wait_for_port": port }));
        assert!(second.field("port").contains(&id), "{second:?}");
    }

    fn silent_work_is_called_busy(lab) {
        let mut server = lab.server(&[]);
        let id = server.start(&act(&["spin"])).id;
        let wait = json!({ "timeout_ms": 50 });
        eventually("the activity", || server.wait_with(&id, wait.clone()).text.contains("activity: busy; systems"));
    }

    fn both_streams_and_the_exit_code_pass_through(lab) {
        let task = lab.server(&[]).run(&act(&["exit", "42"]));
        assert_eq!((&*task.status, &*task.output), ("failed", "to stdout\nto stderr\n"));
        assert!(task.details.contains("exit code 42"), "{task:?}");
        assert_eq!(lab.cli(&["run", &act(&["exit", "42"])]).code, Some(42));
    }

    fn words_a_folder_and_variables_arrive_unchanged(lab) {
        let given = ["a b", "it's", "$HOME", "a&b|c", "(<*>)", r"C:\x\\y", "é✓"];
        let command = words(&[&["show"], &given[..]].concat());
        let printed = lab.cli(&[&["run", "--"], &*Vec::from_iter(command.iter().map(|it| &**it))].concat()).ok();
        assert!(printed.contains(&json!(given).to_string()), "{printed}");

        let folder = lab.dir.join("é x");
        fs::create_dir(&folder).unwrap();
        let task = lab.server(&[]).run_with(&act(&["show"]), json!({ "cwd": "é x", "env": ["Greeting=hi ✓"] }));
        let shown: Value = task.output.parse().unwrap();
        assert_eq!((&shown["folder"], &shown["greeting"]), (&json!(folder), &json!("hi ✓")));
    }

    fn a_long_output_is_read_to_its_end_when_its_log_is_cut(lab) {
        lab.config("max_log_bytes = '256KiB'");
        let task = lab.server(&[]).run(&act(&["count", "200000"]));
        assert!(task.output.starts_with("line 1\n") && task.output.ends_with("line 200000\n"), "{task:?}");
    }

    fn input_larger_than_a_pipe_arrives_whole_before_its_end(lab) {
        let mut server = lab.server(&[]);
        let id = server.start_with(&act(&["measure"]), json!({ "stdin": true })).id;
        let input = json!({ "task_id": id, "text": "x".repeat(500_000), "enter": false, "eof": true });
        let output = server.call("send_input", input).output + &server.wait(&id).output;
        assert_eq!(output, "500000 bytes\n");
    }

    fn a_timer_fires(lab) {
        let mut server = lab.server(&[]);
        let id = server.call("start_task", json!({ "message": "stand up", "delay_ms": 300, "yield_ms": 0 })).id;
        assert_eq!(server.wait(&id).status, "completed");
    }

    fn a_subagent_answers(lab) {
        lab.config(format!("[agents.shouter]\ncommand = {}\nargs = ['act', 'agent']", json!(words(&[])[0])));
        let task = lab.server(&[]).call("start_task", json!({ "prompt": "hello", "yield_ms": 50_000 }));
        assert!(task.status == "completed" && task.text.contains("HELLO"), "{task:?}");
    }
}
