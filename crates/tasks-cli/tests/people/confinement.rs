//! What a task's environment holds, and what `tasks` can reach from inside one.

use serde_json::json;

use crate::{
    start,
    support::{BINARY, Lab},
};

#[test]
fn inside_a_task_only_its_owners_tasks_exist() {
    let lab = Lab::new();
    let other = start(&lab, &["--owner", "bob", "--", "sleep 600"]);
    let mut server = lab.server(&["--owner", "alice"]);
    let said = server.run(&format!("'{BINARY}' start -- true")).output;
    let (remark, inner) = said.split_once('\n').unwrap();
    assert!(remark.contains("stopped along with that task"), "{said}");
    let listed = server.run(&format!("'{BINARY}' ls")).output;
    assert!(listed.contains(inner.trim()) && !listed.contains(&other), "{listed}");
    assert_eq!(server.run(&format!("'{BINARY}' cancel {other}")).status, "failed");
    assert_eq!(lab.status(&other), "working");
}

#[test]
fn no_verb_reaches_another_owner() {
    let mut lab = Lab::new();
    let other = start(&lab, &["--owner", "bob", "--stdin", "--", "cat"]);
    lab.env.insert("TASKS_OWNER".into(), "alice".into());
    for args in [&["show"][..], &["logs"], &["wait"], &["send", "--eof"], &["attach"], &["cancel"]]
    {
        assert!(lab.cli(&[args, &[&other]].concat()).error().contains("there is no task"));
    }
    for args in [&["gc"][..], &["ls", "--owner=bob"], &["start", "--owner=bob", "true"]] {
        assert!(lab.cli(args).error().contains("TASKS_OWNER"), "{args:?}");
    }
}

#[test]
fn secrets_and_named_variables_are_kept_from_tasks() {
    let mut lab = Lab::new();
    lab.config("[servers.web]\nurl = \"http://127.0.0.1:1/mcp\"\ntoken_env = \"WEB_TOKEN\"\n");
    for name in ["TASKS_HTTP_TOKEN", "WEB_TOKEN", "API_KEY"] {
        lab.env.insert(name.into(), "hunter2-hunter2-hunter2".into());
    }
    lab.env.insert("KEPT".into(), "yes".into());
    let mut server = lab.server(&["--remove-env", "API_KEY"]);
    let mut seen =
        [false, true].map(|it| server.run_with("env", json!({ "detach": it })).output).to_vec();
    lab.env.insert("TASKS_DATABASE_URL".into(), "postgres://me:hunter2@127.0.0.1:1/db".into());
    seen.push(lab.cli(&["run", "--remove-env", "API_KEY", "--", "env"]).ok());
    for env in seen {
        assert!(env.contains("KEPT=yes") && !env.contains("hunter2"), "{env}");
    }
}
