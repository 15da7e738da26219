//! Nothing is left running, and a cancel asks first.

use serde_json::json;

use crate::{
    act,
    support::{alive, eventually},
};

crate::tests! {
    fn a_cancel_ends_a_daemon_and_all_that_ignores_it(lab) {
        lab.config("grace = '200ms'");
        let mut server = lab.server(&[]);
        for (round, pty) in [(1, false), (2, true)] {
            let id = server.start_with(&act(&["family", "stay"]), json!({ "pty": pty })).id;
            let pids = lab.pids(3 * round);
            assert_eq!(alive(&pids).len(), 3);
            let task = server.call("cancel_task", json!({ "task_id": id }));
            assert_eq!((&*task.status, alive(&pids)), ("cancelled", vec![]));
        }
    }

    fn a_killed_host_leaves_nothing(lab) {
        let mut server = lab.server(&[]);
        let id = server.start(&act(&["family", "stay"])).id;
        server.start_with(&act(&["family", "stay"]), json!({ "pty": true }));
        let pids = lab.pids(6);
        assert_eq!(alive(&pids).len(), 6);
        server.kill();
        eventually("the end of every process", || alive(&pids).is_empty());
        assert_eq!(lab.status(&id), "lost");
    }

    fn leftovers_are_counted_and_stay_cancellable(lab) {
        lab.config("grace = '200ms'");
        let mut server = lab.server(&[]);
        let id = server.start(&act(&["family", "exit"])).id;
        let pids = lab.pids(2);
        lab.touch("go");
        let task = server.wait(&id);
        assert!(task.status == "completed" && task.details.contains("2 still running"), "{task:?}");
        server.call("cancel_task", json!({ "task_id": id }));
        assert_eq!(alive(&pids), [0; 0]);
    }

    fn a_cancel_asks_before_it_kills(lab) {
        lab.config("grace = '50s'");
        let mut server = lab.server(&[]);
        let id = server.run_with(&act(&["tidy"]), json!({ "wait_for": "ready" })).id;
        let task = server.call("cancel_task", json!({ "task_id": id }));
        assert!(task.status == "cancelled" && task.output.contains("cleaned up"), "{task:?}");
    }
}
