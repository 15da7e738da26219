//! Flags, variables and `config.toml`.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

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

#[test]
fn a_setting_below_a_table_is_an_error_that_says_where_to_move_it() {
    let lab = Lab::new();
    let lines = [
        "keep_for = '2d'",
        "keep_for = '2 dayz'",
        "max_tasks = 8",
        "host_sandbox = true",
        "shell = ['zsh', '-c']",
        "sandbox = 'bwrap --ro-bind / / --'",
        "home = '/var/lib/Tasks2/state'",
        "home = 'state/of/my/tasks'",
        "pool = 'gpu-workers-eu-west-1'",
        "remove_env = 'AWS_SECRET_ACCESS_KEY'",
        "http_allowed_hosts = 'tasks.internal.example.com'",
        "database_url = 'postgres://me:hunter2Xk29fJq8Lm3aa@127.0.0.1:1/db'",
    ];
    for (before, table) in [
        ("[http_tokens]\nann = 'hunter2'", "[http_tokens]"),
        ("[agents.a]\ncommand = 'a'", "[agents.a]"),
        ("[servers.s]\ncommand = 'a'\n[servers.s.env]", "[servers.s.env]"),
        ("[agents]", "[agents]"),
    ] {
        for line in lines {
            lab.config(format!("{before}\n\n{line}\n"));
            let (error, name) = (lab.cli(&["settings"]).error(), line.split(' ').next().unwrap());
            let place = format!("line {}: {name} is a setting", before.lines().count() + 2);
            assert!(error.contains(&place) && error.contains(table), "{error}");
            assert!(error.contains("top of the file") && !error.contains("hunter2"), "{error}");
        }
    }
}

#[test]
fn no_settings_example_becomes_a_token() {
    let lab = Lab::new();
    let settings: Value = serde_json::from_str(include_str!("../release_1/settings.json")).unwrap();
    for (name, setting) in settings.as_object().unwrap() {
        lab.config(format!("[http_tokens]\n{name} = {}", setting["example"]));
        assert!(lab.cli(&["settings"]).error().contains("is a setting"), "{name}");
    }
}

#[test]
fn a_principal_an_agent_or_a_variable_may_share_a_settings_name() {
    let lab = Lab::new();
    for (name, token) in [
        ("pool", "0123456789abcdef0123456789abcdef"),
        ("home", "q3Zr/8kLx0+Vb7TnWm2/Hs9YdPfA4cJe"),
        ("shell", "f47ac10b-58cc-4372-a567-0e02b2c3d479"),
        ("log", "a-token-that-is-long-enough!"),
    ] {
        lab.config(format!("[http_tokens]\n{name} = '{token}'"));
        assert_eq!(value(&lab, &[], "http_tokens"), name);
        assert_eq!(lab.cli(&["settings"]).stderr, "");
    }
    lab.config("[agents.shell]\ncommand = 'a'\nenv = { log = 'x' }\n[agents.b]\ncommand = 'b'\nenv.home = 'y'");
    assert_eq!(value(&lab, &[], "agents"), "b,shell");
}

#[test]
fn a_short_token_gets_a_warning_that_does_not_show_it() {
    let mut lab = Lab::new();
    lab.config("[http_tokens]\nann = 'hunter2'\nhunter2hunter2hunter2 = 'bob'");
    lab.env.insert("TASKS_HTTP_TOKEN".into(), "hunter2!".into());
    for verb in ["settings", "doctor"] {
        let run = lab.cli(&[verb]);
        let warnings = if verb == "doctor" { run.ok() } else { run.stderr };
        assert_eq!(warnings.matches("is short").count(), 3, "{warnings}");
        assert!(warnings.contains("\"ann\"") && !warnings.contains("hunter2"), "{warnings}");
    }
}

#[test]
fn a_value_of_the_wrong_type_is_not_quoted() {
    let lab = Lab::new();
    for line in ["env = 'KEY=hunter2'", "args = \"--key \\\"hunter2\"", "env = { KEY = 4242 }"] {
        lab.config(format!("[agents.a]\ncommand = 'a'\n{line}"));
        let error = lab.cli(&["ls"]).error();
        let (_, cause) = error.split_once("line 3: agents.a").expect(&error);
        assert!(cause.contains("expected") && !cause.contains(['2', '"']), "{error}");
    }
}

#[test]
fn a_dangling_link_in_place_of_the_file_or_its_folder_is_an_error() {
    for link in [".config/tasks/config.toml", ".config/tasks", ".config"] {
        let lab = Lab::new();
        let link = lab.root.join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink("dotfiles/gone", &link).unwrap();
        let error = lab.cli(&["ls"]).error();
        assert!(error.contains(&format!("{} is a link to \"dotfiles/gone\"", link.display())));
    }
}

#[test]
fn doctor_lists_each_wrong_setting_runs_its_other_checks_and_removes_no_task() {
    let lab = Lab::new();
    let id = finished(&lab, &["--", "true"]);
    lab.config("max_task = 3\ngrace = 3\nshell = 'no-such-shell'\nkeep_for = '1ms'");
    let run = lab.cli(&["doctor"]);
    assert_eq!(run.code, Some(1));
    for finding in
        ["line 1", "line 2", "no-such-shell", lab.state.to_str().unwrap(), "SQLite", "codex"]
    {
        assert!(run.stdout.contains(finding), "{finding} in {}", run.stdout);
    }
    lab.config("");
    assert_eq!(lab.status(&id), "completed");
}
