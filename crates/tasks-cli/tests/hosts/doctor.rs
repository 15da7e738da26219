//! `tasks doctor`.

use crate::{
    conversation::{lab_with_codex, read, write},
    support::{BINARY, Lab, Run},
};

/// The report's lines about `host`, with single spaces.
fn about(report: &str, host: &str) -> String {
    let section = report.split("\n\n").find(|section| section.starts_with(host)).unwrap();
    section.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn doctor_reports_the_machine_and_changes_nothing() {
    let lab = Lab::new();
    let report = lab.cli(&["doctor"]).ok();
    for fact in [lab.state.to_str().unwrap(), "containment", "bash -c", &lab.env["PATH"]] {
        assert!(report.contains(fact), "{fact} in {report}");
    }
    assert!(about(&report, "goose").contains("tasks setup goose"), "{report}");
    assert!(!lab.state.exists());
}

#[test]
fn doctor_tells_which_routes_are_live() {
    let lab = lab_with_codex(Some("true"));
    write(&lab, ".codex/config.toml", "[hooks.state.'/other.json:stop:0:0']\ntrusted_hash = 'x'\n");
    lab.cli(&["setup", "codex"]).ok();
    lab.cli(&["setup", "gemini", "--project"]).ok();
    let _server = lab.server(&["--host", "codex"]);
    let report = lab.cli(&["doctor"]).ok();
    let (codex, gemini) = (about(&report, "codex"), about(&report, "gemini"));
    assert!(codex.contains("live waking an idle model") && codex.contains("1 server"), "{codex}");
    assert!(codex.contains("off after any other tool: the hooks are not trusted"), "{codex}");
    assert!(gemini.contains("live after any other tool"), "{gemini}");
    assert!(gemini.contains("off waking an idle model"), "{gemini}");
}

#[test]
fn doctor_says_when_an_older_setup_should_be_run_again() {
    for host in ["claude", "codex", "gemini", "opencode"] {
        let lab = Lab::new();
        lab.set_up_as_release_1(host);
        let report = lab.cli(&["doctor", host]).ok();
        assert!(report.contains(&format!("run `tasks setup {host}` again")), "{report}");
        assert!(about(&report, host).contains("live with a task tool's result"), "{report}");
        lab.cli(&["setup", host]).ok();
        assert!(!lab.cli(&["doctor", host]).ok().contains("older setup"));
    }
}

#[test]
fn doctor_fails_on_what_would_stop_tasks() {
    let complaint = |lab: &Lab| {
        let run = lab.cli(&["doctor"]);
        assert_eq!(run.code, Some(1), "{}", run.stdout);
        run.stdout.lines().filter(|line| line.contains("FAULT")).collect::<String>()
    };
    let lab = Lab::new();
    lab.cli(&["setup", "claude"]).ok();
    write(&lab, ".claude.json", read(&lab, ".claude.json").replace(BINARY, "/gone/tasks"));
    assert!(complaint(&lab).contains("/gone/tasks"));

    let lab = Lab::new();
    lab.config("shell = [\"no-such-shell\", \"-c\"]");
    assert!(complaint(&lab).contains("no-such-shell"));

    let lab = Lab::new();
    std::fs::write(&lab.state, "a file").unwrap();
    assert!(complaint(&lab).contains("not a folder"));
}

#[test]
#[ignore = "needs unshare, and user namespaces"]
fn doctor_warns_of_a_state_folder_on_a_network_file_system() {
    let lab = Lab::new();
    assert!(!lab.cli(&["doctor"]).ok().contains("network file system"));
    // In a mount namespace of its own, the process reads a table that calls every mount NFS.
    let script = r#"sed 's/ - [^ ]* / - nfs4 /' /proc/$$/mountinfo >mounts
        mount --bind mounts /proc/$$/mountinfo && exec "$0" doctor"#;
    let mut unshare = lab.program("unshare");
    unshare.args(["--map-root-user", "--mount", "bash", "-c", script, BINARY]);
    let report = Run::of(unshare, "").ok();
    assert!(report.contains("WARNING: it is on a network file system (nfs4)"), "{report}");
}
