//! Extreme text, resource limits and broken output streams cause an error at worst, never a panic.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    process::Stdio,
};

use serde_json::json;

use crate::{
    finished,
    screen::Screen,
    start,
    support::{BINARY, Lab, Run, Server, alive, eventually},
};

#[track_caller]
fn assert_no_panic(run: &Run) {
    assert!(matches!(run.code, Some(0..=2)) && !run.stderr.contains("panicked"), "{run:?}");
}

/// Runs shell text in which `$0` is the binary.
fn shell(lab: &Lab, text: &str) -> Run {
    let mut bash = lab.program("bash");
    bash.args(["-c", text, BINARY]);
    Run::of(bash, "")
}

#[test]
fn a_very_wide_owner_is_listed_whole_and_widens_no_other_row() {
    let lab = Lab::new();
    let owner = "日".repeat(300);
    let wide = finished(&lab, &["--owner", &owner, "--label", &owner.repeat(120), "--", "true"]);
    let narrow = finished(&lab, &["--", "true"]);
    let table = lab.cli(&["ls"]).ok();
    let row = |id| table.lines().find(|row| row.starts_with(id)).unwrap();
    assert!(row(&wide).contains(&owner) && row(&narrow).len() < 80);
    assert!(lab.cli(&["show", &wide]).ok().contains(&owner));
}

/// Cleaning turns a move of the cursor into spaces, so this owner is over 65,535 columns wide.
const OWNER_WITH_CURSOR_MOVES: &str = "a\x1b[65535Cb\x1b[65535Cc";

#[test]
fn an_owner_wider_than_a_format_width_can_be_is_listed() {
    let lab = Lab::new();
    let wide = finished(&lab, &["--owner", OWNER_WITH_CURSOR_MOVES, "--", "true"]);
    let narrow = finished(&lab, &["--", "true"]);
    let table = lab.cli(&["ls"]).ok();
    assert!(table.contains(&wide) && table.contains(&narrow));
}

#[test]
fn the_dashboard_bears_very_wide_text_and_unknown_keys() {
    let lab = Lab::new();
    let wide = "w".repeat(70_000);
    let command =
        r"head -c 30000 /dev/zero | tr '\0' '\t'; echo x; echo $((6 * 7)) left; sleep 600";
    let id = start(&lab, &["--owner", OWNER_WITH_CURSOR_MOVES, "--label", &wide, "--", command]);
    let mut screen = Screen::open(&lab, &["top"]);
    assert!(screen.shows("42 left").contains(&id));
    screen.press("\x1b[0;0R\x1b[<0;0;0M\x1b[M\0\0\0\x1b[99999999999~\x1b[1;0A\x1b[;u\x1b[1;5qc");
    screen.shows("y/n");
    screen.press("nq");
    assert_eq!(screen.exit_code(), Some(0));
}

#[test]
fn an_argument_or_variable_that_is_not_utf_8_is_refused_or_passed_on() {
    let (lab, bad) = (Lab::new(), OsStr::from_bytes(b"caf\xe9"));
    for args in [&["show"][..], &["ls", "--owner"], &["run", "--"], &["ls", "--config"], &[]] {
        let mut command = lab.command(args);
        command.arg(bad);
        Run::of(command, "").error();
    }
    for name in ["TASKS_OWNER", "TASKS_HOME", "TASKS_CONFIG", "HOME", "TZ", "TERM", "OTHER"] {
        for args in [&["doctor"][..], &["start", "--", "true"]] {
            let mut command = lab.command(args);
            command.env(name, bad);
            assert_no_panic(&Run::of(command, ""));
        }
    }
}

#[test]
fn too_few_descriptors_or_too_small_a_file_size_limit_is_an_error() {
    let lab = Lab::new();
    let limits = (4..24).map(|count| format!("-n {count}")).chain(["-f 0".into(), "-f 8".into()]);
    for limit in limits {
        for verb in ["ls", "run -- true", "start -- true", "mcp"] {
            assert_no_panic(&shell(&lab, &format!(r#"ulimit {limit}; exec "$0" {verb}"#)));
        }
    }
    assert!(shell(&lab, r#"ulimit -n 5; exec "$0" ls"#).error().contains("ulimit -n"));
}

#[test]
fn a_process_that_can_start_no_thread_says_so() {
    let mut lab = Lab::new();
    // No stack of this size can be mapped. Unlike `ulimit -u`, that holds for root too.
    lab.env.insert("RUST_MIN_STACK".into(), (1_u64 << 60).to_string());
    for args in [&["hook", "claude"][..], &["ls"], &["start", "true"], &["mcp"]] {
        let error = lab.cli(args).error();
        assert!(error.contains("no more threads") && !error.contains("panicked"), "{error}");
    }
}

#[test]
fn a_full_or_closed_stdout_or_stderr_causes_no_panic() {
    let lab = Lab::new();
    let id = finished(&lab, &["--", "echo hello"]);
    for redirection in [">/dev/full", ">&-", "2>/dev/full", "2>&-", ">/dev/full 2>&1"] {
        for verb in ["--help", "ls", "show none", &format!("logs {id}"), "run -- echo hi", "doctor"]
        {
            assert_no_panic(&shell(&lab, &format!(r#"exec "$0" {verb} {redirection}"#)));
        }
    }
    let mut ls = lab.command(&["ls"]);
    let output = ls.stdout(File::create("/dev/full").unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to stdout"));
}

/// A server that has logged far more than a pipe and its queue hold, and that pipe's unread end.
fn server_with_unread_stderr(lab: &Lab) -> (Server, io::PipeReader) {
    let (reader, writer) = io::pipe().unwrap();
    let mut command = lab.command(&["mcp", "--log", "debug"]);
    command.stderr(writer);
    let mut server = Server::spawn(command);
    server.initialize("2025-06-18", json!({}));
    for _ in 0..100 {
        let unknown_method = server.send(&"x".repeat(20_000), json!({}));
        server.response(unknown_method);
    }
    (server, reader)
}

#[test]
fn a_server_whose_stderr_nobody_reads_answers_and_exits() {
    let lab = Lab::new();
    let (mut server, _unread) = server_with_unread_stderr(&lab);
    assert_eq!(server.run("echo alive").output, "alive\n");
    server.close_stdin();
    assert!(server.exited().success());
}

#[test]
fn diagnostics_that_did_not_fit_are_counted() {
    let lab = Lab::new();
    let (server, mut stderr) = server_with_unread_stderr(&lab);
    let reading = std::thread::spawn(move || {
        let mut text = String::new();
        stderr.read_to_string(&mut text).map(|_| text)
    });
    drop(server);
    let text = reading.join().unwrap().unwrap();
    assert!(text.contains("message(s) dropped") && text.len() < 1 << 20, "{}", text.len());
}

#[test]
fn the_deadline_of_run_holds_while_nobody_reads_its_stdout() {
    let lab = Lab::new();
    let (_unread, writer) = io::pipe().unwrap();
    let budget = ["--output-bytes=1MiB", "--max-output-bytes=1MiB", "--output-lines=1000000"];
    let mut run = lab.command(&["run", "--deadline=2s", "--wait-for=^100000$"]);
    run.args(budget).args(["--", "echo $$ >pids; seq 100000; exec sleep 600"]);
    let mut run = run.stdin(Stdio::null()).stdout(writer).spawn().unwrap();
    let pids = lab.pids(1);
    eventually("the deadline", || alive(&pids).is_empty());
    assert_eq!(run.try_wait().unwrap(), None, "it should still be writing its first result");
    run.kill().unwrap();
    run.wait().unwrap();
}
