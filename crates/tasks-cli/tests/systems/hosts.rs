//! `setup`, and the hook that it writes.

use std::{
    env::consts::EXE_SUFFIX,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{
    act,
    support::{BINARY, Lab, Run, eventually, free_port},
};

fn settings(lab: &Lab, name: &str) -> Value {
    fs::read_to_string(lab.root.join(name)).unwrap().parse().unwrap()
}

fn copy_binary(to: &Path) -> PathBuf {
    let copy = to.join(format!("tasks{EXE_SUFFIX}"));
    fs::create_dir_all(to).unwrap();
    fs::copy(BINARY, &copy).unwrap();
    // A process that another test is starting may still hold the new file open for writing.
    eventually("the copy", || std::process::Command::new(&copy).arg("-V").output().is_ok());
    copy
}

fn set_up(lab: &Lab, program: &Path, more: &[&str]) -> String {
    let mut command = lab.program(program);
    command.arg("setup").args(more);
    Run::of(command, "").ok()
}

crate::tests! {
    fn a_hook_finds_its_conversation_and_brings_a_notice(lab) {
        lab.cli(&["setup", "gemini"]).ok();
        let mut server = lab.server(&["--host", "gemini"]);
        let id = server.start(&act(&["serve", &free_port().to_string()])).id;
        lab.touch("go");
        lab.cli(&["wait", &id]).ok();
        let event = json!({ "hook_event_name": "AfterTool", "session_id": "one" }).to_string();
        let hook = || lab.cli_with_input(&["hook", "gemini"], &event).ok();
        assert!(hook().contains(&format!("{id} completed")));
        assert!(!hook().contains(&id));
    }

    fn a_hooks_command_runs_in_the_shell_from_a_folder_with_a_space(lab) {
        let program = copy_binary(&lab.root.join("Ann O'Lee"));
        set_up(&lab, &program, &["claude"]);
        assert!(!set_up(&lab, &program, &["claude"]).contains("Added"));
        let settings = settings(&lab, ".claude/settings.json");
        let hook = settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
        assert!(lab.cli(&["run", &format!("{hook} --help")]).ok().contains("Usage:"));
        assert!(set_up(&lab, &program, &["claude", "--remove"]).contains("Removed the hooks"));
    }

    fn a_program_in_a_cache_is_copied_somewhere_lasting(lab) {
        let lasting: PathBuf = lab.root.join(format!(".local/share/tasks/bin/tasks{EXE_SUFFIX}")).components().collect();
        for cache in [".npm/_npx/1f/node_modules/x", "moved/archive-v0/a/bin", "Library/Caches/pipx/bin"] {
            let program = copy_binary(&lab.root.join(cache));
            assert!(set_up(&lab, &program, &["claude", "--dry-run"]).contains("Would add the program"));
            assert!(!lasting.exists());
            set_up(&lab, &program, &["claude"]);
            fs::remove_file(program).unwrap();
            assert_eq!(settings(&lab, ".claude.json")["mcpServers"]["tasks"]["command"], json!(lasting));
            assert!(!set_up(&lab, &lasting, &["claude"]).contains("Added"));
            eventually("the removal", || fs::remove_file(&lasting).is_ok());
        }
    }

    fn setup_with_no_host_says_what_it_would_do_for_those_that_are_installed(mut lab) {
        let programs = lab.root.join("bin");
        lab.env.insert("PATH".into(), programs.display().to_string());
        assert!(lab.cli(&["setup"]).ok().starts_with("Found none"));

        fs::create_dir(lab.root.join(".gemini")).unwrap();
        fs::rename(copy_binary(&programs), programs.join(format!("codex{EXE_SUFFIX}"))).unwrap();
        let said = lab.cli(&["setup"]).ok();
        let hosts = said.lines().filter(|line| !line.is_empty() && !line.contains(' '));
        assert_eq!(Vec::from_iter(hosts), ["codex", "gemini"], "{said}");
        assert!(said.contains("Would add the server and hooks") && said.contains("Nothing was written"), "{said}");
        assert!(!lab.root.join(".codex").exists() && !lab.root.join(".gemini/settings.json").exists());
    }
}
