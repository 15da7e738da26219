//! Tasks in git worktrees of their own.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::json;

use crate::{
    get, lab_with, restart,
    support::{Lab, Reply, Run, Server},
};

#[track_caller]
fn sh(lab: &Lab, script: &str) -> String {
    let mut bash = lab.program("bash");
    bash.args(["-ec", script]);
    Run::of(bash, "").ok()
}

/// A lab whose folder is a repository with the files `notes` and `src/lib`.
pub(crate) fn repository(settings: &str) -> Lab {
    let lab = lab_with(settings);
    fs::write(lab.root.join(".gitconfig"), "[user]\nname = dev\nemail = dev@example.com").unwrap();
    sh(
        &lab,
        "git init -qb main; mkdir src; echo old | tee notes src/lib; git add .; git commit -qm a",
    );
    lab
}

fn run(server: &mut Server, command: &str) -> Reply {
    server.run_with(command, json!({ "worktree": true }))
}

/// The three parts of the `worktree:` line.
fn kept(reply: &Reply) -> [String; 3] {
    let parts: Vec<_> = reply.field("worktree").split("; ").map(String::from).collect();
    parts.try_into().unwrap()
}

/// The repository's worktrees, its branches and what its status shows, ignored files included.
fn state(lab: &Lab) -> String {
    sh(lab, "git worktree list; git branch; git status --short --ignored; ls -A")
}

#[test]
fn a_worktree_with_no_work_leaves_no_trace_and_runs_no_hook() {
    let lab = repository("");
    for name in ["post-checkout", "reference-transaction", "post-index-change"] {
        let hook = lab.dir.join(".git/hooks").join(name);
        fs::write(&hook, format!("#!/bin/sh\ntouch {}/hooked", lab.root.display())).unwrap();
        fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (before, mut server) = (state(&lab), lab.server(&[]));
    let _ = fs::remove_file(lab.root.join("hooked"));
    let reply = server.run_with("cat lib; echo $PWD", json!({ "worktree": true, "cwd": "src" }));
    assert_eq!(
        reply.output,
        format!("old\n{}/.tasks/worktrees/{}/src\n", lab.dir.display(), reply.id)
    );
    assert!(!reply.body.contains("worktree") && !lab.root.join("hooked").exists(), "{reply:?}");
    assert_eq!(state(&lab), before);
}

#[test]
fn every_kind_of_work_is_kept_and_counted_whatever_the_outcome_and_gc() {
    let lab = repository("");
    sh(&lab, "git config status.showUntrackedFiles no");
    let (mut server, mut folders) = (lab.server(&[]), Vec::new());
    for (command, branch, count) in [
        ("echo new >notes; exit 1", None, "1 file changed"),
        ("mkdir a; touch a/b a/c", None, "2 files changed"),
        (
            "git mv notes moved; git commit -qm b; echo new >moved; rm src/lib",
            None,
            "3 files changed",
        ),
        ("git commit -q --allow-empty -m b", None, "0 files changed"),
        ("git switch -qc mine; git rm -q notes; git commit -qm b", Some("mine"), "1 file changed"),
        ("git rm -q notes; git commit -qm b; git switch -qd main", None, "1 file changed"),
        (
            "git commit -q --allow-empty -m b; git switch -qc two; git rm -q notes; git commit -qm c",
            Some("two"),
            "1 file changed",
        ),
        (
            "git switch -qc left; git rm -q notes; git commit -qm d; git switch -q -",
            Some("left"),
            "1 file changed",
        ),
        (
            "mkdir in; echo '*' >in/.gitignore; git worktree add -qd in/other",
            None,
            "0 files changed",
        ),
        ("echo new >notes; rm .git", None, "changes not counted"),
    ] {
        let reply = run(&mut server, command);
        let branch = format!("branch {}", branch.unwrap_or(&format!("tasks-{}", reply.id)));
        assert_eq!(kept(&reply)[1..], [&branch, count], "{command}");
        folders.push(kept(&reply)[0].clone());
    }
    lab.cli(&["gc", "--older-than", "0"]).ok();
    assert!(lab.ls().is_empty() && folders.iter().all(|folder| Path::new(folder).exists()));
    assert_eq!(sh(&lab, "git status --short -uall; cat notes"), "old\n");
}

#[test]
fn uncommitted_changes_are_left_behind_and_that_is_said() {
    let lab = repository("");
    sh(&lab, "echo mine >notes; touch draft");
    let reply = run(&mut lab.server(&[]), "cat notes; ls");
    assert_eq!(reply.output, "old\nnotes\nsrc\n");
    assert!(reply.field("note").starts_with("uncommitted changes to 2 files were left behind"));
    assert_eq!(lab.read("notes"), "mine\n");
}

#[test]
fn a_start_that_can_have_no_worktree_is_refused() {
    let lab = lab_with("");
    let mut server = lab.server(&[]);
    let mut refusal = |cwd: &str| {
        let [command, agent] = ["command", "prompt"].map(|field| {
            server.refusal("start_task", json!({ field: "true", "worktree": true, "cwd": cwd }))
        });
        assert_eq!(command, agent);
        command
    };
    assert!(refusal(".").contains("not a git repository"));
    sh(&lab, "git init -q; mkdir new");
    assert!(refusal(".").contains("no commit yet"));
    sh(&lab, "git -c user.name=dev -c user.email=dev@example.com commit -q --allow-empty -m a");
    assert!(refusal("new").contains("no commit has the task's folder"));
    assert!(lab.ls().is_empty());
}

#[test]
fn work_is_kept_after_a_cancel_and_named_after_a_killed_host() {
    let lab = repository("");
    let mut server = lab.server(&["--owner", "me"]);
    let options = json!({ "worktree": true, "wait_for": "edited" });
    let mut start = || server.run_with("touch new; echo edited; sleep 600", options.clone()).id;
    let (cancelled, lost) = (start(), start());
    assert_eq!(
        kept(&server.call("cancel_task", json!({ "task_id": cancelled })))[2],
        "1 file changed"
    );
    server.kill();
    let [folder, _, count] = kept(&get(&mut lab.server(&["--owner", "me"]), &lost));
    assert!(count == "changes not counted" && Path::new(&folder).join("new").exists());
}

#[test]
fn an_outcome_counts_the_changes_while_leftovers_run() {
    let lab = repository("");
    assert_eq!(kept(&run(&mut lab.server(&[]), "touch new; sleep 600 &"))[2], "1 file changed");
}

#[test]
fn a_restart_gets_a_new_worktree_in_which_its_steps_run_again() {
    let lab = repository("");
    let mut server = lab.server(&[]);
    let first = run(&mut server, "tasks step --key k -- 'echo more >>notes'; cat notes");
    let second = restart(&mut server, &first.id);
    assert_eq!(second.output, "old\nmore\n");
    assert_eq!(
        Path::new(&kept(&first)[0]).with_file_name(&second.id),
        Path::new(&kept(&second)[0])
    );
}

#[test]
fn agents_edit_side_by_side_and_a_replay_names_the_worktree_again() {
    let lab = repository("");
    let mut server = lab.server(&[]);
    let script = "seq 6 | xargs -P6 -I@ tasks agent --key @ --worktree 'echo @ >notes' 2>&1 | sort";
    let first = server.run(script);
    let folders =
        first.output.lines().map(|line| line["worktree: ".len()..].split(';').next().unwrap());
    let mut notes: Vec<_> = folders.map(|folder| lab.read(&format!("{folder}/notes"))).collect();
    notes.sort();
    assert_eq!((&*notes.concat(), &*lab.read("notes")), ("1\n2\n3\n4\n5\n6\n", "old\n"));
    assert!(first.field("worktrees kept").starts_with("6,"), "{first:?}");
    assert_eq!(get(&mut server, &first.id).body.matches("; 1 file changed\n").count(), 6);
    let second = restart(&mut server, &first.id);
    assert_eq!(second.output, first.output);
    fs::remove_dir_all(lab.dir.join(".tasks")).unwrap();
    assert_eq!(
        restart(&mut server, &second.id).output.matches("has since been removed").count(),
        6
    );
}

#[test]
fn a_worktree_made_inside_another_outlasts_that_one() {
    let lab = repository("");
    let reply = run(&mut lab.server(&[]), "tasks step -- tasks agent --worktree 'echo new >notes'");
    assert!(reply.field("worktrees kept").starts_with("1,"), "{reply:?}");
    let folder = reply.output["worktree: ".len()..].split(';').next().unwrap();
    assert!(!reply.body.contains("worktree:"), "{reply:?}");
    assert_eq!(lab.read(&format!("{folder}/notes")), "new\n");
}

#[test]
fn a_cancel_during_the_checkout_leaves_no_trace() {
    let lab = repository("");
    sh(&lab, "echo 'notes filter=slow' >.git/info/attributes");
    sh(&lab, "git config filter.slow.smudge 'echo $$ >>$HOME/work/pids; sleep 600'; touch pids");
    let (before, mut server) = (state(&lab), lab.server(&[]));
    let id = server.start_with("touch ran", json!({ "worktree": true })).id;
    lab.pids(1);
    let reply = server.call("cancel_task", json!({ "task_id": id }));
    assert!(reply.details.contains("during the checkout"), "{reply:?}");
    assert_eq!(state(&lab), before);
}

#[test]
fn a_branch_that_the_task_only_switches_to_is_not_its_work() {
    let lab = repository("");
    sh(&lab, "git switch -qc release; touch a b; git add .; git commit -qm b; git switch -q main");
    let (before, mut server) = (state(&lab), lab.server(&[]));
    assert!(!run(&mut server, "git switch -q release").body.contains("worktree"));
    assert_eq!(state(&lab), before);
    let reply = run(&mut server, "git rm -q notes; git commit -qm c; git switch -q release");
    assert_eq!(kept(&reply)[1..], [&format!("branch tasks-{}", reply.id), "1 file changed"]);
}
