//! A conversation on a terminal.

use serde_json::json;
use tasks_os::shell::default_shell;

use crate::act;

crate::tests! {
    fn each_question_is_told_and_answered(lab) {
        let mut server = lab.server(&[]);
        let task = server.run_with(&act(&["greet"]), json!({ "pty": true }));
        assert!(task.status == "input_required" && task.details.contains("asks \"Your name?\""), "{task:?}");
        assert!(task.output.contains("terminal: true"), "{task:?}");
        let mut answer = |text| server.call("send_input", json!({ "task_id": task.id, "text": text, "yield_ms": 50_000 }));
        let next = answer("Zoë");
        assert!(next.details.contains("asks \"Your town?\""), "{next:?}");
        let last = answer("Oslo");
        assert!(last.status == "completed" && last.output.contains("Hello, Zoë of Oslo"), "{last:?}");
    }

    fn ctrl_c_interrupts_on_a_terminal_and_on_pipes(lab) {
        let mut server = lab.server(&[]);
        for pty in [true, false] {
            let id = server.run_with(&act(&["tidy"]), json!({ "pty": pty, "wait_for": "ready" })).id;
            let keys = json!({ "task_id": id, "keys": ["ctrl-c"], "wait_for": "after 130", "yield_ms": 50_000 });
            if cfg!(windows) && !pty && default_shell()[0] == "bash" {
                assert!(server.refusal("send_input", keys).contains("only to a task that has pty"));
                continue;
            }
            let task = server.call("send_input", keys);
            assert!(task.output.contains("cleaned up after 130"), "{pty} {task:?}");
        }
    }

    fn the_last_output_comes_before_the_outcome(lab) {
        let task = lab.server(&[]).run_with(&act(&["count", "300"]), json!({ "pty": true }));
        assert!(task.status == "completed" && task.output.trim_end().ends_with("line 300"), "{task:?}");
    }
}
