//! Several processes on one store: detached tasks, and the commands for people.

use serde_json::json;
use tasks_os::files::is_open_to_others;

use crate::{
    act,
    support::{alive, free_port},
};

crate::tests! {
    fn a_detached_task_outlives_its_killed_host(lab) {
        let mut server = lab.server(&[]);
        let more = json!({ "detach": true, "wait_for": "ready" });
        let id = server.run_with(&act(&["serve", &free_port().to_string()]), more).id;
        server.kill();
        assert_eq!(lab.status(&id), "working");
        lab.touch("go");
        lab.cli(&["wait", &id]).ok();
        assert_eq!(Vec::from_iter(lab.cli(&["logs", &id]).ok().lines()), ["ready", "done"]);
    }

    fn a_person_sends_input_to_a_task_of_another_process(lab) {
        let mut server = lab.server(&[]);
        let id = server.start_with(&act(&["greet"]), json!({ "stdin": true })).id;
        for answer in ["Ann", "Cork"] {
            lab.cli(&["send", &id, answer]).ok();
        }
        lab.cli(&["wait", &id]).ok();
        assert!(lab.cli(&["logs", &id]).ok().contains("Hello, Ann of Cork"));
    }

    fn a_person_starts_and_cancels_a_task_however_long_the_state_folders_path_is(mut lab) {
        let state = lab.root.join("a long name ".repeat(9).trim_end());
        lab.env.insert("TASKS_HOME".into(), state.display().to_string());
        lab.config("grace = '200ms'");
        let id = lab.cli(&["start", &act(&["family", "stay"])]).ok();
        let pids = lab.pids(3);
        lab.cli(&["cancel", id.trim()]).ok();
        assert_eq!((&*lab.status(id.trim()), alive(&pids)), ("cancelled", vec![]));
    }

    fn the_state_folder_is_private_and_doctor_finds_no_fault(lab) {
        lab.cli(&["ls"]).ok();
        assert!(!is_open_to_others(&lab.state).unwrap());
        let report = lab.cli(&["doctor"]).ok();
        assert!(report.contains("no process outlives its task or its host"), "{report}");
    }
}
