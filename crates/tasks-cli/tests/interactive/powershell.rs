//! PowerShell as the shell. It reads its text and exits in the same way on every system.

use std::fs;

use serde_json::json;

use crate::support::{Lab, e2e_tool};

fn lab() -> Lab {
    let mut lab = Lab::new();
    let folder = e2e_tool("interactive/conda/bin");
    lab.env.insert("PATH".into(), format!("{}:{}", folder.display(), lab.env["PATH"]));
    for name in ["POWERSHELL_TELEMETRY_OPTOUT", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] {
        lab.env.insert(name.into(), "1".into());
    }
    lab.env.insert("DOTNET_ROOT".into(), folder.join("../lib/dotnet").display().to_string());
    lab.config("shell = ['pwsh']");
    lab
}

#[test]
#[ignore = "needs PowerShell"]
fn the_model_is_told_the_shell_and_exit_codes_pass_through() {
    let lab = lab();
    let mut server = lab.server(&[]);
    assert!(server.request("tools/list", json!({})).to_string().contains("PowerShell 7"));
    for (command, code) in [
        ("sh -c 'exit 42' # a comment", 42),
        ("sh -c 'exit 42'\nWrite-Output \"went on\"", 0),
        ("Get-Item missing", 1),
        ("no-such-program", 1),
        ("exit 7", 7),
    ] {
        let task = server.run(command);
        assert!(task.details.contains(&format!("exit code {code};")), "{command}: {task:?}");
    }
}

#[test]
#[ignore = "needs PowerShell"]
fn words_arrive_unchanged_and_a_path_quoted_by_folder_runs() {
    let lab = lab();
    let printed = lab.cli(&["run", "--", "printf", "<%s>", "a b", "it's’", "$HOME", "x\"y;"]).ok();
    assert!(printed.contains("<a b><it's’><$HOME><x\"y;>"), "{printed}");

    // This is the form that setup writes into hooks on Windows.
    fs::create_dir(lab.dir.join("Ann O'Lee")).unwrap();
    std::os::unix::fs::symlink("/bin/echo", lab.dir.join("Ann O'Lee/echo")).unwrap();
    let printed = lab.cli(&["run", &format!("{}/\"Ann O'Lee\"/echo it ran", lab.dir.display())]);
    assert!(printed.ok().contains("\nit ran\n"), "{printed:?}");
}
