//! Flags, variables and `config.toml`.

use serde_json::json;

use crate::{finished, support::Lab};

#[track_caller]
fn value(lab: &Lab, flags: &[&str], name: &str) -> String {
    let table = lab.cli(&[&["settings"], flags].concat()).ok();
    let row = table.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    row.unwrap().trim().to_owned()
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut lab = Lab::new();
    assert_eq!(value(&lab, &[], "max_tasks"), "64");
    lab.config("max_tasks = 1_000");
    lab.env.insert("TASKS_MAX_TASKS".into(), String::new());
    assert_eq!(value(&lab, &[], "max_tasks"), "1000");
    lab.env.insert("TASKS_MAX_TASKS".into(), "2".into());
    assert_eq!(value(&lab, &[], "max_tasks"), "2");
    assert_eq!(value(&lab, &["--max-tasks", "3"], "max_tasks"), "3");
}

#[test]
fn the_state_folder_does_not_depend_on_the_working_folder() {
    let mut lab = Lab::new();
    lab.env.remove("TASKS_HOME");
    for (file, home) in [
        ("", ".local/state/tasks"),
        ("home = '~/my tasks'", "my tasks"),
        ("home = 'state'", ".config/tasks/state"),
    ] {
        lab.config(file);
        assert_eq!(value(&lab, &[], "home"), lab.root.join(home).to_str().unwrap());
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let lab = Lab::new();
    let file = "keep_for = \"12h\"\n# notes\nshell = [\n  \"sh\",\n  \"-ec\",\n]\n[agents.a]\ncommand = \"a\"\n";
    lab.config(file);
    let plain = lab.cli(&["settings"]).ok();
    assert!(plain.contains("12h") && plain.contains("sh -ec"), "{plain}");
    lab.config(format!("\u{feff}{}", file.replace('\n', "\r\n")));
    assert_eq!(lab.cli(&["settings"]).ok(), plain);
}

#[test]
fn a_fault_in_the_file_names_its_line_and_no_secret() {
    let lab = Lab::new();
    for (file, line, words) in [
        ("max_task = 3", 3, "did you mean max_tasks"),
        ("max_tasks = -3", 3, "whole number"),
        ("max_tasks = 0", 3, "above zero"),
        ("max_tasks = [\"1\"]", 3, "not a list"),
        ("grace = 3", 3, "unit"),
        ("max_tasks =\u{a0}3", 3, "no-break space"),
        ("pool = “a”", 3, "straight quotes"),
        ("max_log_bytes = \"lots\"", 3, "256MiB"),
        ("pool = \"a\"\npool = \"b\"", 4, "duplicate"),
        ("database_url = \"postgres://me:hunter2@", 3, "string"),
        ("[http_tokens]\nalice = [\"hunter2\"]", 4, "http_tokens"),
        ("[agents.a]\nargs = []", 3, "command"),
        ("[agents.a]\ncommand = \"a\"\narg = []", 5, "agents.a: unknown field `arg`"),
        ("[servers.s]\ncommand = \"a\"\nurl = \"b\"", 3, "either"),
    ] {
        lab.config(format!("\u{feff}# settings\r\n\r\n{file}\r\n"));
        let error = lab.cli(&["ls"]).error();
        assert!(error.contains(&format!("config.toml, line {line}: ")), "{error}");
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
    lab.config(b"\xff\xfem\0");
    assert!(lab.cli(&["ls"]).error().contains("save the file as UTF-8"));
}

#[test]
fn a_bad_flag_or_variable_is_named() {
    let mut lab = Lab::new();
    assert!(lab.cli(&["ls", "--keep-for", "7"]).error().contains("--keep-for"));
    assert!(lab.cli(&["ls", "--config", "missing.toml"]).error().contains("missing.toml"));
    lab.env.insert("TASKS_MAX_TASKS".into(), "many".into());
    assert!(lab.cli(&["ls"]).error().contains("TASKS_MAX_TASKS"));
}

#[test]
fn secrets_are_not_listed() {
    let lab = Lab::new();
    lab.config(
        "database_url = 'postgres://me:hunter2@127.0.0.1:1/db'\n[http_tokens]\nalice = 'hunter2'",
    );
    let table = lab.cli(&["settings"]).ok();
    assert!(table.contains("alice") && !table.contains("hunter2"), "{table}");
}

#[test]
fn the_shell_and_the_sandbox_reach_a_detached_worker() {
    let lab = Lab::new();
    lab.config("sandbox = ['env', 'WRAPPED=in a box']");
    let id = finished(&lab, &["--shell", "sh", "--", "echo $0 $WRAPPED"]);
    assert!(lab.cli(&["logs", &id]).ok().ends_with("sh in a box\n"));
    assert!(!lab.cli(&["logs", &id]).ok().contains("bash"));
}

#[test]
fn limits_and_budgets_reach_the_tools() {
    let lab = Lab::new();
    lab.config("max_tasks = 1\noutput_lines = 10");
    let mut server = lab.server(&[]);
    let cut = server.run("seq 100");
    assert!(cut.output.lines().count() <= 11 && cut.output.ends_with("100\n"), "{cut:?}");
    server.start("sleep 600");
    assert!(server.refusal("start_task", json!({ "command": "true" })).contains("limit"));
}
