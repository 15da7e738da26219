//! Which of libpq's variables reach tasks.

use super::*;
use crate::cluster::PASSWORD;

const SHOW: &str = r#"echo "[$PGPASSWORD] [$PGUSER]""#;

/// What `SHOW` prints in a task of a worker.
fn on_a_worker(lab: &Lab) -> String {
    let _worker = Worker::start(lab, &[]);
    let mut server = lab.server(&[]);
    let id = server.start(SHOW).id;
    server.wait(&id);
    lab.cli(&["logs", &id]).ok()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tasks_do_not_inherit_the_password_that_the_registry_uses() {
    let mut lab = lab_on(&SHARED, "20s");
    let url = lab.env["TASKS_DATABASE_URL"].replace(&format!("tasks:{PASSWORD}@"), "");
    let variables = [("TASKS_DATABASE_URL", &*url), ("PGUSER", "tasks"), ("PGPASSWORD", PASSWORD)];
    lab.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(on_a_worker(&lab), "[] [tasks]\n");
    assert_eq!(lab.cli(&["step", "--", SHOW]).ok(), "[] [tasks]\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tasks_inherit_a_password_that_the_url_overrides() {
    let mut lab = lab_on(&SHARED, "20s");
    lab.env.insert("PGPASSWORD".into(), "theirs".into());
    assert_eq!(on_a_worker(&lab), "[theirs] []\n");
}

#[test]
fn tasks_inherit_the_password_when_there_is_no_database() {
    let mut lab = Lab::new();
    lab.env.insert("PGPASSWORD".into(), "theirs".into());
    assert_eq!(lab.cli(&["step", "--", SHOW]).ok(), "[theirs] []\n");
}
