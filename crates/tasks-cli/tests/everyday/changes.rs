//! An outcome names the files of its git work tree that changed while the command ran.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use serde_json::json;

use crate::support::{Lab, Server, alive, eventually, gate};

fn shell(lab: &Lab, script: &str) {
    assert!(lab.program("sh").args(["-ec", script]).status().unwrap().success(), "{script}");
}

/// A repository with one commit. All that it configures would leave the file `ran`.
fn repository() -> Lab {
    let lab = Lab::new();
    shell(
        &lab,
        "git init -q; mkdir src build; printf 'build/\ngo\n' >.gitignore; echo local >.git/info/exclude
         for name in a b c d; do echo one >src/$name; done; echo '* filter=f' >.gitattributes
         git add .; git -c user.name=dev -c user.email=dev@example.com commit -qm start
         for key in core.fsmonitor filter.f.clean; do git config $key 'touch ran'; done
         echo loose >loose; echo earlier >src/d; rm src/c",
    );
    lab
}

/// Starts a command in `src`, and returns once it has outlived the first look at the tree.
fn start(server: &mut Server, end: &str) -> String {
    let command = format!("echo x >../build/out; {}; {end}", gate("../go"));
    server.start_with(&command, json!({ "cwd": "src", "yield_ms": 2000 })).id
}

#[test]
#[ignore = "needs git"]
fn edited_added_and_deleted_files_are_named_and_ignored_ones_are_not() {
    let lab = repository();
    let mut server = lab.server(&[]);
    let id = start(&mut server, "exit 1");
    shell(&lab, "echo two >src/a; rm src/b loose; echo new >'src/n e\nw'; touch build/x local go");
    let notice = server.call("wait_for", json!({ "timeout_ms": 50_000 })).text;
    let line = r"loose, src/a, src/b, src/n e\nw";
    assert!(notice.contains(&format!("\nchanged since start: {line}\n")), "{notice}");
    assert_eq!(server.wait(&id).field("changed since start"), line);
    assert!(lab.cli(&["show", &id]).ok().contains(line) && !lab.dir.join("ran").exists());
}

#[test]
#[ignore = "needs git"]
fn the_files_that_count_are_those_of_git_in_the_tree_that_the_command_went_to() {
    let lab = repository();
    shell(
        &lab,
        "git init -q build/other; cd build/other; echo '*.gen' >.gitignore; touch kept.gen
         for tree in module foreign; do
           git init -q $tree; touch $tree/file; git -C $tree add .
           git -C $tree -c user.name=dev -c user.email=dev@example.com commit -qm start
         done
         git add -f kept.gen module 2>/dev/null",
    );
    let mut server = lab.server(&[]);
    let command = format!("cd other; {}", gate("../go"));
    let id = server.start_with(&command, json!({ "cwd": "build", "yield_ms": 2000 })).id;
    shell(
        &lab,
        "cd build/other; for file in kept.gen new.gen */file; do echo x >$file; done; touch ../go",
    );
    assert_eq!(server.wait(&id).field("changed since start"), "kept.gen, module/file");
}

#[test]
#[ignore = "needs git"]
fn many_files_are_counted_also_when_the_command_leaves_a_process_running() {
    let lab = repository();
    let mut server = lab.server(&[]);
    let id = start(&mut server, "sleep 600 &");
    shell(&lab, "for n in $(seq 100 199); do touch src/generated_$n; done; touch go");
    let line = server.wait(&id).field("changed since start");
    let (named, more) = line.strip_suffix(" more").unwrap().split_once(" and ").unwrap();
    assert_eq!(named.split(", ").count() + more.parse::<usize>().unwrap(), 100, "{line}");
}

#[test]
#[ignore = "needs git"]
fn what_changed_before_the_start_or_has_a_wrong_time_adds_no_line() {
    let lab = repository();
    let future = SystemTime::now() + Duration::from_secs(3600);
    fs::File::create(lab.dir.join("future")).unwrap().set_modified(future).unwrap();
    let mut server = lab.server(&[]);
    let id = start(&mut server, "true");
    shell(&lab, "git -c core.fsmonitor= -c filter.f.clean= add -A; touch go");
    let reply = server.wait(&id);
    assert!(reply.status == "completed" && !reply.text.contains("changed"), "{reply:?}");
}

#[test]
fn a_cancel_that_comes_while_the_tree_is_listed_leaves_the_outcome_alone() {
    let mut lab = Lab::new();
    let git = "#!/bin/sh\nif [ -e go ]; then echo $$ >pids; sleep 600; fi";
    shell(&lab, &format!("mkdir .git bin; echo '{git}' >bin/git; chmod +x bin/git"));
    let path = format!("{}/bin:{}", lab.dir.display(), lab.env["PATH"]);
    lab.env.insert("PATH".into(), path);
    let mut server = lab.server(&[]);
    let id = server.start(&gate("go")).id;
    lab.touch("go");
    let git = lab.pids(1);
    eventually("the command's end", || {
        !server.call("get_task", json!({ "task_id": id })).text.contains("processes:")
    });
    assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "completed");
    eventually("the end of a git that hangs", || alive(&git).is_empty());
}

#[test]
#[ignore = "needs git"]
fn a_command_that_was_awaited_or_cancelled_has_no_such_line() {
    let lab = repository();
    let mut server = lab.server(&[]);
    let awaited = server.run("sleep 1.1; echo two >src/a");
    let id = start(&mut server, "true");
    shell(&lab, "echo two >src/b");
    let cancelled = server.call("cancel_task", json!({ "task_id": id }));
    assert!(!(awaited.text + &cancelled.text).contains("changed"));
}
