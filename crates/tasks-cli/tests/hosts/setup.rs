//! `tasks setup`, on files as people keep them.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use serde_json::{Value, json};

use crate::{
    conversation::{read, write},
    support::{BINARY, Lab},
};

const HOSTS: [&str; 7] = ["claude", "codex", "gemini", "opencode", "goose", "qwen", "copilot"];

const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";
const GOOSE: &str = ".config/goose/config.yaml";

const TOML: &str = "# mine\nmodel = 'x'  # why\n\n[mcp_servers.other]\ncommand = \"other\"\n\n\
    # about the terminal\n[tui]\ntheme = \"dark\"\n# the end\n";
const YAML: &str = "# mine\nextensions:\n    developer:  # why\n        args:\n        - one\n\n\
    # about the mode\nGOOSE_MODE: approve\n";
const JSON: &str = r#"// mine
{
	"mcpServers": {
		"other": { "command": "other" } /* why */
	},
	"hooks": {
		"Stop": [
			{ "hooks": [{ "type": "command", "command": "other hook claude" }] }
		]
	},
	"size": 1.0e3,
	"cut": "half \ud83d and \uD83D"
}
"#;

/// A file of the user's for each host.
const FILES: [(&str, &str, &str); 10] = [
    ("qwen", ".qwen/settings.json", JSON),
    ("copilot", ".copilot/mcp-config.json", JSON),
    ("claude", ".claude.json", JSON),
    ("claude", ".claude/settings.json", JSON),
    ("codex", CODEX, TOML),
    ("codex", CODEX, "model = 'x'\n# the end\n"),
    ("gemini", GEMINI, JSON),
    ("opencode", ".config/opencode/opencode.jsonc", JSON),
    ("goose", GOOSE, YAML),
    ("goose", GOOSE, "---\nGOOSE_MODE: approve\n"),
];

fn data(lab: &Lab, path: &str) -> Value {
    serde_json::from_str(&read(lab, path)).unwrap()
}

fn files_under(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|it| {
            if it.is_dir() { files_under(&it) } else { vec![fs::read_to_string(it).unwrap()] }
        })
        .collect()
}

#[test]
fn setup_can_be_repeated_and_undone_to_the_byte() {
    for (host, path, text) in FILES {
        for original in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let lab = Lab::new();
            write(&lab, path, &original);
            lab.cli(&["setup", host]).ok();
            let installed = read(&lab, path);
            assert!(installed.contains(BINARY), "{installed}");
            assert_eq!(installed.starts_with('\u{feff}'), original.contains('\r'));
            assert_eq!(installed.replace("\r\n", "").contains('\n'), !original.contains('\r'));
            assert!(!lab.cli(&["setup", host]).ok().contains("Added"));
            assert_eq!(read(&lab, path), installed);
            lab.cli(&["setup", host, "--remove"]).ok();
            assert_eq!(read(&lab, path), original, "from {installed}");
        }
    }
}

#[test]
fn every_host_can_be_set_up_for_one_project() {
    for host in HOSTS {
        let lab = Lab::new();
        lab.cli(&["setup", host, "--project"]).ok();
        let files = files_under(&lab.dir);
        assert_eq!(files_under(&lab.root).len(), files.len(), "{host} wrote outside the project");
        let text = files.concat();
        assert!(text.contains("\"--host\"") && text.contains("hook"), "{text}");
        for consent in ["approv", "trust", "permission"] {
            assert!(!text.contains(consent), "{text}");
        }
        lab.cli(&["setup", host, "--project", lab.dir.to_str().unwrap(), "--remove"]).ok();
        assert!(!files_under(&lab.dir).concat().contains("tasks"), "{host}");
    }
}

#[test]
fn a_dry_run_and_a_needless_removal_write_nothing() {
    let lab = Lab::new();
    for host in HOSTS {
        assert!(lab.cli(&["setup", host, "--dry-run"]).ok().contains(BINARY));
        lab.cli(&["setup", host, "--remove"]).ok();
    }
    assert!(files_under(&lab.root).is_empty());
    lab.cli(&["setup", "gemini"]).ok();
    assert!(lab.cli(&["setup", "gemini", "--remove", "--dry-run"]).ok().contains("Would remove"));
    assert!(read(&lab, GEMINI).contains(BINARY));
}

#[test]
fn a_file_that_cannot_be_edited_is_left_with_a_snippet_to_paste() {
    for (host, path, text, cause) in [
        ("codex", CODEX, b"model = \n".as_slice(), "not valid TOML"),
        ("codex", CODEX, b"mcp_servers = 3\n", "not a table"),
        ("codex", CODEX, b"[mcp_servers.tasks]\ncommand = 'todo'\n", "another program"),
        ("gemini", GEMINI, b"{\"a\": 1 \"b\": 2}", "not valid JSON"),
        ("gemini", GEMINI, b"[]", "named settings"),
        ("gemini", GEMINI, b"{\"hooks\": {\"AfterTool\": 1}}", "not a list"),
        ("gemini", GEMINI, b"\xff\xfe{\0}\0", "UTF-8"),
        ("goose", GOOSE, b"a: [", "not valid YAML"),
        ("goose", GOOSE, b"extensions: {a: {b: 1}}\n", "cannot be edited safely"),
        ("opencode", ".config/opencode/plugins/tasks.ts", b"// mine", "not a file of ours"),
    ] {
        let lab = Lab::new();
        write(&lab, path, text);
        let run = lab.cli(&["setup", host]);
        assert_eq!(run.code, Some(1), "{cause}");
        assert!([path, cause, BINARY].iter().all(|it| run.stderr.contains(it)), "{}", run.stderr);
        lab.cli(&["setup", host, "--remove"]);
        assert_eq!(fs::read(lab.root.join(path)).unwrap(), text);
    }
}

#[test]
fn a_linked_file_keeps_its_link_and_permissions() {
    let lab = Lab::new();
    let real = lab.root.join("dotfiles/gemini.json");
    write(&lab, "dotfiles/gemini.json", "{}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(lab.root.join(".gemini")).unwrap();
    symlink("../dotfiles/gemini.json", lab.root.join(GEMINI)).unwrap();
    lab.cli(&["setup", "gemini"]).ok();
    assert!(lab.root.join(GEMINI).is_symlink() && read(&lab, GEMINI).contains(BINARY));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    fs::set_permissions(&real, fs::Permissions::from_mode(0o440)).unwrap();
    assert!(lab.cli(&["setup", "gemini", "--remove"]).stderr.contains("read-only"));
}

#[test]
fn an_older_entry_is_updated_and_keeps_what_the_user_added() {
    let lab = Lab::new();
    let entry = "[mcp_servers.tasks]\ncommand = '/old/tasks' # why\nargs = ['mcp', '--max-tasks', '9']\n\
        env_vars = ['MINE']\n\n[mcp_servers.tasks.env]\nA = 'b'\n";
    write(&lab, CODEX, entry);
    let handlers =
        json!([{ "command": "mine" }, { "command": "/old/tasks hook codex", "timeout": 9 }]);
    write(
        &lab,
        ".codex/hooks.json",
        json!({ "hooks": { "Stop": [{ "hooks": handlers }] } }).to_string(),
    );
    lab.cli(&["setup", "codex"]).ok();

    let text = read(&lab, CODEX);
    let entry = &toml_edit::de::from_str::<Value>(&text).unwrap()["mcp_servers"]["tasks"];
    assert!(entry["command"] == BINARY && entry["env"]["A"] == "b" && text.contains("# why"));
    assert_eq!(
        entry["args"],
        json!(["mcp", "--max-tasks", "9", "--host", "codex", "--host-sandbox", "follow"])
    );
    assert_eq!(entry["env_vars"][0], "MINE");
    let ours = json!({ "command": format!("{BINARY} hook codex"), "timeout": 9 });
    let stop = &data(&lab, ".codex/hooks.json")["hooks"]["Stop"];
    assert_eq!(*stop, json!([{ "hooks": [{ "command": "mine" }, ours] }]));

    lab.cli(&["setup", "codex", "--remove"]).ok();
    assert_eq!(read(&lab, CODEX), "");
    let kept = json!({ "hooks": { "Stop": [{ "hooks": [{ "command": "mine" }] }] } });
    assert_eq!(data(&lab, ".codex/hooks.json"), kept);
}

#[test]
fn other_ways_to_write_the_table_of_servers_are_edited_too() {
    for (host, path, text) in [
        ("codex", CODEX, "mcp_servers = { other = { command = 'other' } }\n"),
        ("codex", CODEX, "mcp_servers.other.command = 'other'"),
        ("codex", CODEX, "[mcp_servers]\n# other\n"),
        ("goose", GOOSE, "extensions: {} # other"),
        ("goose", GOOSE, "\"extensions\":\nother: 1"),
        ("gemini", GEMINI, "{\"mcpServers\": null, \"other\": [1,],}"),
        ("gemini", GEMINI, "// other\n"),
    ] {
        let lab = Lab::new();
        write(&lab, path, text);
        lab.cli(&["setup", host]).ok();
        assert!(read(&lab, path).contains(BINARY), "{text}");
        lab.cli(&["setup", host, "--remove"]).ok();
        let left = read(&lab, path);
        assert!(left.contains("other") && !left.contains("tasks"), "{left}");
    }
}

#[test]
fn codex_users_are_warned_and_get_their_variables() {
    let mut lab = Lab::new();
    lab.env.insert("CODEX_HOME".into(), lab.root.join("moved").display().to_string());
    assert!(lab.cli(&["setup", "codex"]).ok().contains("outside Codex's sandbox"));
    let text = read(&lab, "moved/config.toml");
    for name in ["TASKS_HOME", "CODEX_HOME", "XDG_RUNTIME_DIR", "CARGO_HOME", "SSH_AUTH_SOCK"] {
        assert!(text.contains(name), "{text}");
    }
}

#[test]
fn claude_code_gets_its_documented_settings() {
    let lab = Lab::new();
    lab.cli(&["setup", "claude"]).ok();
    let server = json!({ "type": "stdio", "command": BINARY, "args": ["mcp", "--host", "claude"] });
    assert_eq!(data(&lab, ".claude.json"), json!({ "mcpServers": { "tasks": server } }));
    let hooks = &data(&lab, ".claude/settings.json")["hooks"];
    let command = format!("{BINARY} hook claude");
    let hook = json!({ "type": "command", "command": command, "timeout": 15 });
    assert_eq!(hooks["Stop"][0], json!({ "hooks": [hook] }));
    assert_eq!(hooks["PreToolUse"][0], json!({ "matcher": "mcp__tasks__.*", "hooks": [hook] }));
    for event in ["Stop", "PreToolUse", "UserPromptSubmit", "SessionStart"] {
        let waiter = &hooks[event][1]["hooks"][0];
        assert!(waiter["command"] == format!("{command} --wait") && waiter["asyncRewake"] == true);
    }
}

#[test]
fn setup_names_the_rules_for_the_read_only_tools() {
    for (host, rule) in [
        ("claude", "\"mcp__tasks__read_output\""),
        ("qwen", "\"mcp__tasks__wait_for\""),
        ("gemini", "\"get_task\",\"list_tasks\""),
        ("goose", "\"tasks__list_tasks\""),
    ] {
        let advice = Lab::new().cli(&["setup", host]).ok();
        assert!(advice.contains(rule) && !advice.contains("start_task"), "{advice}");
    }
}

#[test]
fn a_users_choice_about_codexs_sandbox_outlasts_setup() {
    let lab = Lab::new();
    lab.cli(&["setup", "codex"]).ok();
    assert!(!lab.root.join(".config/tasks").exists());
    write(&lab, CODEX, read(&lab, CODEX).replace("\"follow\"", "\"off\""));
    assert!(!lab.cli(&["setup", "codex"]).ok().contains("Added"));
    assert!(!lab.cli(&["doctor", "codex"]).ok().contains("older setup"));
}

#[test]
fn goose_path_root_moves_gooses_files() {
    let mut lab = Lab::new();
    lab.env.insert("GOOSE_PATH_ROOT".into(), lab.root.join("moved").display().to_string());
    lab.cli(&["setup", "goose"]).ok();
    for file in ["moved/config/config.yaml", "moved/.agents/plugins/tasks/hooks/hooks.json"] {
        assert!(read(&lab, file).contains(BINARY));
    }
}

#[test]
fn goose_gets_its_documented_extension_and_plugin() {
    let lab = Lab::new();
    lab.cli(&["setup", "goose"]).ok();
    let entry =
        &serde_norway::from_str::<Value>(&read(&lab, GOOSE)).unwrap()["extensions"]["tasks"];
    assert!(entry["type"] == "stdio" && entry["name"] == "tasks" && entry["enabled"] == true);
    assert!(entry["cmd"] == BINARY && entry["args"] == json!(["mcp", "--host", "goose"]));
    assert_eq!(data(&lab, ".agents/plugins/tasks/plugin.json")["name"], "tasks");
    let handler =
        json!({ "type": "command", "command": format!("{BINARY} hook goose"), "timeout": 15 });
    let hooks = data(&lab, ".agents/plugins/tasks/hooks/hooks.json");
    assert_eq!(hooks["hooks"]["Stop"], json!([{ "hooks": [handler] }]));
    lab.cli(&["setup", "goose", "--remove"]).ok();
    assert!(!lab.root.join(".agents/plugins/tasks").exists());
}

#[test]
fn a_program_on_the_path_is_named_by_its_link_and_quoted_for_the_shell() {
    let mut lab = Lab::new();
    let folder = lab.root.join("it's a bin");
    fs::create_dir(&folder).unwrap();
    symlink(BINARY, folder.join("tasks")).unwrap();
    lab.env.insert("PATH".into(), format!("{}:{}", folder.display(), lab.env["PATH"]));
    lab.cli(&["setup", "gemini"]).ok();
    let settings = data(&lab, GEMINI);
    assert_eq!(settings["mcpServers"]["tasks"]["command"], folder.join("tasks").to_str().unwrap());
    let command = settings["hooks"]["AfterTool"][0]["hooks"][0]["command"].as_str().unwrap();
    let help = lab.program("sh").args(["-c", &format!("{command} --help")]).output().unwrap();
    assert!(help.status.success());
    lab.cli(&["setup", "gemini", "--project"]).ok();
    assert_eq!(data(&lab, "work/.gemini/settings.json")["mcpServers"]["tasks"]["command"], "tasks");
}

#[test]
fn a_hook_that_the_user_edited_changes_only_in_its_program() {
    let lab = Lab::new();
    let command = |program| format!("A='b c' {program} hook gemini --home $HOME 2>>log || true");
    let hooks = json!([{ "hooks": [{ "type": "command", "command": command("'/o ld/tasks'") }] }]);
    write(&lab, GEMINI, json!({ "hooks": { "AfterTool": hooks } }).to_string());
    lab.cli(&["setup", "gemini"]).ok();
    let groups = &data(&lab, GEMINI)["hooks"]["AfterTool"];
    assert_eq!(groups.as_array().unwrap().len(), 1);
    assert_eq!(groups[0]["hooks"][0]["command"], command(BINARY));
}

#[test]
fn a_wrong_host_is_corrected_and_comments_in_lists_stay() {
    let args = "[\n  \"mcp\", COMMENT mine\n  \"--host\", \"goose\"\n]";
    let toml = format!("[mcp_servers.tasks]\ncommand = 'tasks'\nargs = {args}\n");
    let json = format!(r#"{{"mcpServers": {{"tasks": {{"command": "tasks", "args": {args}}}}}}}"#);
    for (host, path, text, comment) in [("codex", CODEX, toml, "#"), ("gemini", GEMINI, json, "//")]
    {
        let lab = Lab::new();
        write(&lab, path, text.replace("COMMENT", comment));
        assert!(lab.cli(&["doctor", host]).stdout.contains("does not pass --host"));
        lab.cli(&["setup", host]).ok();
        let text = read(&lab, path);
        assert!(text.contains(" mine\n") && !text.contains("goose"), "{text}");
    }
}

#[test]
fn a_last_comment_stays_with_its_table_even_if_our_own_settings_are_wrong() {
    let lab = Lab::new();
    let text = "[mcp_servers.a]\ncommand = 'x'\n# args = ['y']\n";
    write(&lab, CODEX, text);
    lab.config("oops = 1");
    assert_eq!(lab.cli(&["setup", "codex"]).code, Some(0));
    assert!(read(&lab, CODEX).starts_with(text));
}
