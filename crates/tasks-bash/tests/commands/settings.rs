//! Arguments, the environment, and the producer's settings.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tasks_bash::{Bash, BashProducer};
use tasks_core::{Producer, Status};

use crate::fixture::*;

at_both_levels! {
    async fn folder_and_variables_apply(fixture) {
        fs::create_dir(fixture.dir.join("two words")).unwrap();
        let command = Bash::new(r#"echo "${PWD##*/} $KEY $PAGER $GIT_PAGER $TASKS_OWNER""#);
        let command = command.cwd("two words").env("KEY", "a=b").env("PAGER", "less");
        let command = command.env("TASKS_OWNER", "other").env("PATH", "/nowhere");
        assert_eq!(fixture.run(command).await.1, "two words a=b less cat tester\n");
    }

    async fn the_longest_command_and_a_large_environment_arrive(fixture) {
        let text = format!("echo ${{#A}} ${{#B}} #{}", "x".repeat((120 << 10) - 18));
        let command = Bash::new(text).env("A", "a".repeat(100_000)).env("B", "b".repeat(100_000));
        assert_eq!(fixture.run(command).await.1, "100000 100000\n");
        let (task, _) = fixture.run(Bash::new("true").env("A", "a".repeat(4 << 20))).await;
        assert!(task.detail.unwrap().contains("shorten"));
    }
}

#[tokio::test]
async fn bad_arguments_are_refused_by_name_and_start_nothing() {
    let fixture = Fixture::new(supervised().max_command_bytes(20));
    fixture.touch("file");
    for (command, expected) in [
        (Bash::new(" "), "command is missing"),
        (Bash::new("echo \0"), "command holds a NUL"),
        (Bash::new("x".repeat(21)), "21 bytes, over the limit of 20"),
        (Bash::new("true").cwd("gone"), "gone\" does not exist"),
        (Bash::new("true").cwd("file"), "is not a folder"),
        (Bash::new("true").cwd("a\0"), "cwd"),
        (Bash::new("true").env("A", "1").env("", "s3cret"), "env entry 2 must"),
        (Bash::new("true").env("A", "s3cret\0"), "env entry 1 holds a NUL"),
    ] {
        let refusal = fixture.refusal(command).await;
        assert!(refusal.contains(expected) && !refusal.contains("s3cret"), "{refusal}");
    }
    assert_eq!(fixture.tasks.list(Default::default()).await.unwrap().tasks, []);
}

#[tokio::test]
async fn the_same_command_in_the_same_real_folder_has_the_same_fingerprint() {
    let fixture = Fixture::new(supervised());
    std::os::unix::fs::symlink(&fixture.dir, fixture.dir.join("link")).unwrap();
    let print = |bash: Bash| fixture.producer.check(&bash).unwrap().fingerprint.unwrap();
    assert_eq!(print(Bash::new("make")), print(Bash::new("make").cwd("link/.")));
    assert_ne!(print(Bash::new("make")), print(Bash::new("make").cwd("/")));
    assert_ne!(print(Bash::new("make")), print(Bash::new("make test")));
}

#[tokio::test]
async fn a_remote_folder_is_checked_where_the_command_runs() {
    let (task, _) = Fixture::new(supervised().remote()).run(Bash::new("true").cwd("gone")).await;
    assert_eq!(task.status, Status::Failed);
    assert!(task.detail.unwrap().contains("does not exist"));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_removed_variable_is_in_neither_the_task_nor_its_supervisor() {
    let command = Bash::new("cat /proc/$$/environ /proc/$PPID/environ");
    let has_it = |output: String| output.split('\0').any(|it| it.starts_with("PATH="));
    assert!(has_it(Fixture::new(supervised()).run(command.clone()).await.1));
    assert!(!has_it(Fixture::new(supervised().remove_env("PATH")).run(command).await.1));
}

#[tokio::test]
async fn the_shell_and_default_variables_can_be_chosen() {
    let fixture = Fixture::new(supervised().shell(["sh", "-ec"]).env("WORD", "hi"));
    let (task, output) = fixture.run(Bash::new("echo $0 $WORD; false; echo on")).await;
    assert_eq!((task.exit_code, &*output), (Some(1), "sh hi\n"));
}

#[tokio::test]
async fn a_missing_shell_sandbox_or_supervisor_fails_the_task_and_runs_nothing() {
    for (producer, expected) in [
        (supervised().shell(["no-such-shell"]), "no-such-shell"),
        (supervised().sandbox(["no-such-sandbox"]), "no-such-sandbox"),
        (BashProducer::new().supervisor("/no/such/helper"), "/no/such/helper"),
        (BashProducer::new().supervisor("true"), "tasks_bash::init()"),
    ] {
        let fixture = Fixture::new(producer);
        let (task, _) = fixture.run(Bash::new("touch ran")).await;
        assert!(task.detail.as_ref().unwrap().contains(expected), "{task:?}");
        assert!(!fixture.dir.join("ran").exists());
    }
}

#[tokio::test]
async fn a_supervisor_is_asked_for_version_1_and_one_that_speaks_another_says_so() {
    let scratch = Fixture::new(supervised());
    // It stands for a pair of releases that differ, by changing the version that the host asks for.
    let script = format!(
        "#!/bin/sh\necho \"$1\" >\"$0.asked\"; exec '{}' --tasks-spawner-999",
        env!("CARGO_BIN_EXE_tasks-supervisor")
    );
    // A file that this process wrote could be held open by a child that another test is starting.
    let write = Bash::new(r#"echo "$SCRIPT" >helper; chmod +x helper"#).env("SCRIPT", script);
    scratch.run(write).await;
    let fixture = Fixture::new(BashProducer::new().supervisor(scratch.dir.join("helper")));
    let detail = fixture.run(Bash::new("touch ran")).await.0.detail.unwrap();
    assert!(detail.contains("another release") && detail.contains("install"), "{detail}");
    assert!(!fixture.dir.join("ran").exists());
    assert_eq!(fs::read(scratch.dir.join("helper.asked")).unwrap(), b"--tasks-spawner-1\n");
}

#[tokio::test]
async fn a_task_s_variables_are_set_inside_the_sandbox_only() {
    let wrapper = r#"echo "outside: ${KEY-unset}"; exec "$@""#;
    let fixture = Fixture::new(supervised().sandbox(["sh", "-c", wrapper, "wrapper"]));
    // A task's PATH does not choose the wrapper either.
    fs::write(fixture.dir.join("sh"), "#!/bin/sh\necho other\n").unwrap();
    fs::set_permissions(fixture.dir.join("sh"), fs::Permissions::from_mode(0o700)).unwrap();
    let path = format!("{}:/usr/bin:/bin", fixture.dir.display());
    let command = Bash::new(r#"echo "inside: $KEY ${!TASKS_CARRIED*}""#).env("KEY", "a 'b' $c");
    assert_eq!(
        fixture.run(command.env("PATH", path)).await.1,
        "outside: unset\ninside: a 'b' $c \n"
    );
}

#[tokio::test]
async fn tasks_get_the_original_limit_on_open_files() {
    setrlimit(Resource::Nofile, Rlimit { current: Some(900), ..getrlimit(Resource::Nofile) })
        .unwrap();
    assert!(tasks_bash::raise_open_file_limit().unwrap() > 900);
    for producer in [supervised(), BashProducer::new()] {
        assert_eq!(Fixture::new(producer).run(Bash::new("ulimit -Sn")).await.1, "900\n");
    }
}
