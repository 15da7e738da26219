//! What only Windows has, and what it lacks.

use std::fs;

use serde_json::json;
use tasks_os::shell::Dialect;

use crate::{act, words};

crate::tests! {
    fn pausing_and_most_signals_are_refused_with_the_way_out(lab) {
        let mut server = lab.server(&[]);
        let id = server.run_with(&act(&["tidy"]), json!({ "wait_for": "ready" })).id;
        for (signal, lack) in [("STOP", "cannot pause"), ("HUP", "has no signal HUP")] {
            let refusal = server.refusal("send_input", json!({ "task_id": id, "signal": signal }));
            assert!(refusal.contains(lack) && refusal.contains("TERM or KILL"), "{refusal}");
        }
        server.call("send_input", json!({ "task_id": id, "signal": "KILL" }));
        let task = server.wait(&id);
        assert!(task.details.contains("signal KILL"), "{task:?}");
    }

    fn cmd_is_named_to_the_model_and_gets_its_text_as_it_is(lab) {
        lab.config("shell = ['cmd']");
        let mut server = lab.server(&[]);
        assert!(server.request("tools/list", json!({})).to_string().contains("cmd.exe"));
        let task = server.run(r#"echo "a  b"&& exit 300"#);
        assert!(task.output == "\"a  b\"\n" && task.details.contains("exit code 300"), "{task:?}");
        assert_eq!(lab.cli(&["run", "exit 300"]).code, Some(300));
        assert!(server.refusal("start_task", json!({ "command": "echo a\necho b" })).contains("one line"));
    }

    fn a_variable_replaces_one_of_another_case_and_a_crash_is_named(mut lab) {
        lab.config("shell = ['cmd']");
        lab.env.insert("GREETING".into(), "old".into());
        let (mut server, act) = (lab.server(&[]), |role| Dialect::Cmd.join(&words(role)).unwrap());
        assert!(server.run_with(&act(&["show"]), json!({ "env": ["greeting=new"] })).output.contains("\"new\""));
        assert!(server.run(&act(&["exit", "-1073741819"])).text.contains("access violation (0xC0000005)"));
    }

    fn an_agent_that_is_a_batch_file_is_found_on_the_path(mut lab) {
        fs::write(lab.dir.join("shouter.cmd"), format!("@\"{}\" act %*\r\n", words(&[])[0])).unwrap();
        lab.env.insert("PATH".into(), lab.dir.display().to_string());
        lab.config("[agents.shouter]\ncommand = 'shouter'\nargs = ['agent']");
        let task = lab.server(&[]).call("start_task", json!({ "prompt": "hello", "yield_ms": 50_000 }));
        assert!(task.text.contains("HELLO"), "{task:?}");
    }

    fn a_sandbox_is_refused_and_not_ignored(lab) {
        lab.config("sandbox = ['cmd', '/c']");
        let task = lab.server(&[]).run("echo ran");
        assert!(task.status == "failed" && task.text.contains("sandbox on Windows"), "{task:?}");
    }

    fn goose_keeps_its_settings_in_the_roaming_folder(lab) {
        lab.cli(&["setup", "goose"]).ok();
        assert!(lab.root.join(r"AppData\Roaming\Block\goose\config\config.yaml").exists());
    }
}
