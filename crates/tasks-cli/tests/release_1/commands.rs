//! Verbs, flags, their short forms and aliases, and the values that they take.

use crate::support::Lab;

/// Settings are read only after the command line has been parsed. So an error about a missing
/// settings file shows that the line was accepted.
#[test]
fn every_command_line_is_still_understood() {
    let mut lab = Lab::new();
    lab.env.insert("TASKS_CONFIG".into(), "understood.toml".into());
    for line in include_str!("commands.txt").lines() {
        let run = lab.cli(&line.split(' ').collect::<Vec<_>>());
        assert!(run.stderr.contains("understood.toml"), "tasks {line}: {run:?}");
    }
}

#[test]
fn help_and_the_version_are_still_there() {
    let lab = Lab::new();
    for args in [&["help"][..], &["--help"], &["-h"], &["help", "ls"], &["ls", "-h"]] {
        assert!(lab.cli(args).ok().contains("ls"), "{args:?}");
    }
    for flag in ["--version", "-V"] {
        assert_eq!(lab.cli(&[flag]).ok(), concat!("tasks ", env!("CARGO_PKG_VERSION"), "\n"));
    }
}
