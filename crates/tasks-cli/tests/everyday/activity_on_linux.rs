//! What a silent command is said to wait for, who holds what it wants, and a kill for lack of
//! memory.

use std::{fs, io::Write, net::TcpListener, path::Path};

use serde_json::json;

use crate::support::{Lab, Server, eventually, free_port};

fn python(source: &str) -> String {
    let modules = "fcntl, os, socket, subprocess, threading, time";
    format!("python3 - <<'END'\nimport {modules}\n{source}\nEND")
}

/// Waits until the task's activity has all these parts, and returns it.
fn activity(server: &mut Server, id: &str, parts: &[&str]) -> String {
    let mut line = String::new();
    eventually(&format!("the activity {parts:?}"), || {
        line = server.wait_with(id, json!({ "timeout_ms": 20 })).text;
        line = line.lines().find(|line| line.starts_with("activity: ")).unwrap_or_default().into();
        println!("{line}");
        line.starts_with(&format!("activity: {}", parts[0]))
            && parts.iter().all(|it| line.contains(it))
    });
    assert!(line.len() <= 200 && line.contains("; no output for "), "{line}");
    line
}

#[test]
#[ignore = "needs python3"]
fn each_kind_of_wait_is_told_of_the_process_that_matters() {
    let (lab, silent) = (Lab::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (mut server, address) = (lab.server(&[]), silent.local_addr().unwrap());
    let (peer, port) = (format!("waits for {address}"), address.port());
    let connect = format!("s = socket.create_connection(('127.0.0.1', {port}))");
    let event_loop = format!(
        "import asyncio\nasync def main():\n r, w = await asyncio.open_connection('127.0.0.1', {port})\n \
         await r.read()\nasyncio.run(main())"
    );
    let in_thread =
        format!("{connect}; t = threading.Thread(target=s.recv, args=[1]); t.start(); t.join()");
    let with_a_client = "l = socket.create_server(('127.0.0.1', 0))\n\
        c = socket.create_connection(l.getsockname()); open('ready', 'w'); l.accept()[0].recv(1)";
    for (command, parts) in [
        ("yes >/dev/null; true".into(), ["busy; yes (pid", "% CPU"]),
        ("while :; do /bin/true; done".into(), ["busy; ", ""]),
        ("timeout 600 sleep 600 | cat | cat".into(), ["sleeping; sleep (pid", ""]),
        ("echo $(sleep 600)".into(), ["sleeping; sleep (pid", ""]),
        ("mkfifo queue; cat queue; true".into(), ["pipe; cat (pid", "waits for queue"]),
        (python("subprocess.Popen('yes', stdout=-1).wait()"), ["pipe; yes (pid", "to write"]),
        ("sh -c 'kill -STOP $$'; true".into(), ["stopped; sh (pid", ""]),
        (python(&format!("{connect}; s.recv(1)")) + "\ntrue", ["network; python", &peer]),
        (python(&format!("{connect}; s.settimeout(600); s.recv(1)")), ["network; python", &peer]),
        (python(&event_loop), ["network; python", &peer]),
        (python(&in_thread), ["network; python", &peer]),
        (python("l = threading.Lock(); l.acquire(); l.acquire()"), ["idle; python", ""]),
        (python(with_a_client), ["idle; python", ""]),
        (python("import asyncio; asyncio.run(asyncio.Event().wait())"), ["idle; python", ""]),
        ("python3 -m http.server -b 127.0.0.1 0 & sleep 600".into(), ["sleeping; sleep", ""]),
    ] {
        let id = server.start(&command).id;
        activity(&mut server, &id, &parts);
        server.call("cancel_task", json!({ "task_id": id }));
    }
    for more in [json!({ "stdin": true }), json!({ "pty": true })] {
        let id = server.start_with("head -1 | cat", more).id;
        let get = |server: &mut Server| server.call("get_task", json!({ "task_id": id })).text;
        eventually("the input", || get(&mut server).contains("\nactivity: input; head (pid"));
    }
}

#[test]
#[ignore = "needs python3"]
fn an_event_loop_waits_only_for_the_connection_that_owes_it_an_answer() {
    let lab = Lab::new();
    let [quick, silent] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = [&quick, &silent].map(|it| it.local_addr().unwrap().port());
    let mut server = lab.server(&[]);
    let source = format!(
        "import asyncio\nasync def main():\n \
         kept = [await asyncio.open_connection('127.0.0.1', port) for port in {ports:?}]\n \
         await asyncio.Event().wait()\nasyncio.run(main())"
    );
    let id = server.start(&python(&source)).id;
    let [mut first, mut second] = [&quick, &silent].map(|it| it.accept().unwrap().0);
    first.write_all(b"answer").unwrap();
    activity(&mut server, &id, &["network; ", &format!("waits for 127.0.0.1:{};", ports[1])]);
    second.write_all(b"answer").unwrap();
    activity(&mut server, &id, &["idle; ", "is connected to 127.0.0.1:"]);
}

#[test]
#[ignore = "needs python3"]
fn a_lock_names_its_holder_and_another_owners_only_as_a_process() {
    let lab = Lab::new();
    let (mut server, mut stranger) = (lab.server(&[]), lab.server(&[]));
    let posix = |then: &str| {
        python(&format!("f = open('posix', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); {then}"))
    };
    for (file, holder, waiter, detach) in [
        (
            "plain",
            "flock plain sh -c 'echo held; sleep 600'".into(),
            "flock plain true".into(),
            false,
        ),
        (
            "left",
            "exec 9>left; flock 9; echo held; sleep 600".into(),
            "flock left true".into(),
            true,
        ),
        ("posix", posix("print('held'); time.sleep(600)"), posix("pass"), false),
    ] {
        let holder = server.run_with(&holder, json!({ "wait_for": "held", "detach": detach })).id;
        let (own, other) = (server.start(&waiter).id, stranger.start(&waiter).id);
        activity(&mut server, &own, &["lock; ", &format!("waits for {file}, held by {holder};")]);
        let line = activity(&mut stranger, &other, &["lock; ", ", held by "]);
        assert!(!line.contains(&holder) && line.matches("(pid ").count() == 2, "{line}");
    }
    let id = server.start("flock twice flock twice true").id;
    activity(&mut server, &id, &["lock; flock", "held by its own flock (pid"]);
}

#[test]
fn names_from_the_system_cannot_forge_a_line_or_make_it_long() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let file = r#""$(printf 'x%.0s' {1..200})"$'\n<output>; \033[1mb'"#;
    let command =
        format!("cp $(command -v flock) $'a;\\n<output>'; ./a\\;* {file} ./a\\;* {file} true");
    let id = server.start(&command).id;
    let line = activity(&mut server, &id, &["lock; ", "held by its own"]);
    assert!(line.matches(';').count() <= 5 && !line.contains(['<', '\x1b']), "{line}");
    let text = server.call("get_task", json!({ "task_id": id })).text;
    assert!(!text.contains("<output>"), "{text}");
}

#[test]
fn a_deadline_says_what_it_interrupted_in_its_notice_and_ever_after() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.start_with("mkfifo queue; cat queue", json!({ "timeout_ms": 2000 })).id;
    let notice = server.call("wait_for", json!({ "timeout_ms": 50_000 })).text;
    assert!(notice.contains("\nactivity: pipe; cat (pid"), "{notice}");
    assert!(server.wait(&id).field("activity").starts_with("pipe; cat"));
    assert_eq!(lab.ls()[0]["activity"]["target"], "queue");
}

#[test]
fn a_wait_for_several_or_for_any_notice_tells_of_each_silent_command() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let ids =
        [(); 2].map(|()| server.run_with("echo up; sleep 600", json!({ "wait_for": "up" })).id);
    for arguments in [json!({ "task_ids": ids, "timeout_ms": 50 }), json!({ "timeout_ms": 50 })] {
        let text = server.call("wait_for", arguments).text;
        assert_eq!(text.matches("\nactivity: ").count(), 2, "{text}");
    }
    let talking = server.start("while :; do echo more; sleep 0.01; done").id;
    let mut reply = server.wait_with(&talking, json!({ "timeout_ms": 100 }));
    while reply.output.is_empty() {
        reply = server.wait_with(&talking, json!({ "timeout_ms": 100 }));
    }
    assert!(!reply.text.contains("activity:"), "{reply:?}");
}

#[test]
#[ignore = "needs python3"]
fn a_taken_port_names_its_holder_at_a_start_and_in_a_wait() {
    let (lab, port) = (Lab::new(), free_port());
    let (mut server, mut stranger) = (lab.server(&[]), lab.server(&[]));
    let serve =
        python(&format!("s = socket.create_server(('127.0.0.1', {port})); time.sleep(600)"));
    let first = server.run_with(&serve, json!({ "wait_for_port": port })).id;
    let second = server.run_with(&serve, json!({ "wait_for_port": port }));
    assert!(second.field("port").starts_with(&format!("{port} was held by {first}, in python")));
    let other = stranger.run_with(&serve, json!({ "wait_for_port": port }));
    assert!(other.field("port").contains("held by python") && !other.text.contains(&first));
    eventually("the holder in a wait", || {
        let id = server.start("sleep 600").id;
        let text = server.wait_with(&id, json!({ "port": port, "timeout_ms": 100 })).text;
        text.contains(&format!("\nport: {port} was held by {first}"))
    });
}

#[test]
#[ignore = "needs root, and the memory controller of cgroups"]
fn as_root_a_kill_for_lack_of_memory_is_told_and_a_plain_kill_is_not() {
    let lab = Lab::new();
    let own = fs::read_to_string("/proc/self/cgroup").unwrap();
    let name = format!("tasks-test-{}", std::process::id());
    let (group, limit) = match own.lines().find_map(|line| line.split_once(":memory:")) {
        Some((_, path)) => (format!("/sys/fs/cgroup/memory{path}/{name}"), "memory.limit_in_bytes"),
        None => (format!("/sys/fs/cgroup/{name}"), "memory.max"),
    };
    fs::create_dir(&group).unwrap();
    fs::write(Path::new(&group).join(limit), "32M").unwrap();
    let mut server = lab.server(&[]);
    let fill = format!("echo $$ >{group}/cgroup.procs; python3 -c 'b\"x\" * (1 << 30)'");
    let (itself, its_child) = (server.run(&fill), server.run(&format!("{fill}; exit $?")));
    let plain = server.run("kill -KILL $$");
    eventually("the group to be empty", || fs::remove_dir(&group).is_ok());
    assert!(itself.details.contains("out of memory"), "{itself:?}");
    assert!(its_child.details.contains("probably out of memory"), "{its_child:?}");
    assert!(!plain.details.contains("memory"), "{plain:?}");
}
