//! A script's steps.

use serde_json::json;

use crate::{act, support::alive};

crate::tests! {
    fn a_step_passes_its_output_on_and_a_restart_gives_its_stdout_again(lab) {
        let mut server = lab.server(&[]);
        let first = server.run(&format!("tasks step --key k -- {}", act(&["exit", "0"])));
        assert_eq!((&*first.status, &*first.field("steps")), ("completed", "1 completed"));
        assert!(first.output.contains("to stdout") && first.output.contains("to stderr"), "{first:?}");
        let again = server.call("start_task", json!({ "restart": first.id, "yield_ms": 50_000 }));
        assert_eq!(again.output, "to stdout\n");
    }

    fn a_steps_exit_code_is_its_callers_with_or_without_a_script(lab) {
        let reply = lab.server(&[]).run(&format!("tasks step -- {}", act(&["exit", "3"])));
        assert!(reply.details.contains("exit code 3") && reply.field("steps") == "1 failed", "{reply:?}");
        let alone = lab.cli(&["step", "--", &act(&["exit", "3"])]);
        assert_eq!((alone.code, alone.stdout.trim(), alone.stderr.trim()), (Some(3), "to stdout", "to stderr"));
    }

    fn a_cancel_of_a_step_or_of_its_script_ends_the_steps_processes(lab) {
        let mut server = lab.server(&["--grace", "200ms"]);
        for (count, target) in [(1, "step"), (2, "script")] {
            let script = format!("tasks step --label step -- {}", act(&["stay"]));
            let id = server.start_with(&script, json!({ "label": "script" })).id;
            let pids = lab.pids(count);
            assert_eq!(server.call("cancel_task", json!({ "task_id": target })).status, "cancelled");
            assert!(alive(&pids).is_empty());
            assert_eq!(server.wait(&id).field("steps"), "1 cancelled");
        }
    }
}
