//! `tasks status` and `notify_command`.

use serde_json::{Value, json};

use crate::{
    finished, start,
    support::{Lab, eventually},
};

#[test]
fn status_counts_all_tasks_or_an_owners_or_a_folders() {
    let mut lab = Lab::new();
    let status = |lab: &Lab, flags: &[&str]| lab.cli(&[&["status"], flags].concat()).ok();
    assert!(status(&lab, &[]) == "idle\n" && !lab.state.exists());
    let work = std::mem::replace(&mut lab.dir, lab.root.clone());
    start(&lab, &["--owner", "bob", "sleep 600"]);
    lab.dir = work;
    start(&lab, &["sleep 600"]);
    finished(&lab, &["true"]);
    let failed = finished(&lab, &["test -e fixed"]);
    start(&lab, &["--pty", "read -p 'Name? '"]);
    eventually("the question", || status(&lab, &[]) == "2 running, 1 asks, 1 failed\n");
    assert_eq!(status(&lab, &["--owner", "bob"]), "1 running\n");
    assert_eq!(status(&lab, &["--here"]), "1 running, 1 asks, 1 failed\n");
    assert_eq!(status(&lab, &["--since", "0s"]), "2 running, 1 asks\n");
    lab.touch("fixed");
    finished(&lab, &["--restart", &failed]);
    assert_eq!(status(&lab, &[]), "2 running, 1 asks\n");
}

#[test]
fn notify_command_gets_each_question_failure_and_loss_once_as_json() {
    let lab = Lab::new();
    lab.config("notify_command = 'cat >>alerts'");
    let alerts = |count: usize| -> Vec<Value> {
        eventually("an alert", || lab.read("alerts").matches('\n').count() >= count);
        lab.read("alerts").lines().map(|line| line.parse().unwrap()).collect()
    };
    let (mut server, _bystander) = (lab.server(&[]), lab.server(&[]));
    let label = "$(touch injected)'\"; touch injected";
    server.run("true");
    server.run_with("read -p 'Name? '", json!({ "pty": true, "label": label }));
    assert_eq!((&alerts(1)[0]["event"], &alerts(1)[0]["label"]), (&json!("asks"), &json!(label)));
    finished(&lab, &["exit 3"]);
    assert_eq!((&alerts(2)[1]["event"], &alerts(2)[1]["exit_code"]), (&json!("failed"), &json!(3)));
    server.kill();
    lab.ls();
    assert_eq!(alerts(3)[2]["status"], "lost");
    lab.cli(&["run", "exit 4"]);
    assert_eq!(Vec::from_iter(alerts(4)[3..].iter().map(|it| &it["exit_code"])), [4]);
    assert!(!lab.dir.join("injected").exists());
}

#[test]
fn a_notify_command_that_fails_is_a_warning() {
    let run = Lab::new().cli(&["run", "--notify-command", "no-such-program", "exit 4"]);
    assert!(run.code == Some(4) && run.stderr.contains("notify_command: exit code 127"), "{run:?}");
}
