//! Keeps the reference pages in step with the code. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::{env, fmt::Write, fs, path::Path};

use clap::{Arg, Command, CommandFactory};

use crate::{
    Cli,
    settings::{KEYS, Settings},
};

const BEGIN: &str =
    "<!-- Generated from the code: UPDATE_DOCS=1 cargo test -p tasks-cli reference -->\n";
const END: &str = "<!-- End of the generated part. -->\n";

#[test]
fn the_page_of_commands_is_current() {
    let cli = Cli::command();
    cli.clone().debug_assert();
    let verbs = cli.get_subcommands().filter(|verb| !verb.is_hide_set());
    check("commands.md", &verbs.map(section).collect::<String>());
}

#[test]
fn the_page_of_settings_is_current() {
    let mut table = "\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n".to_owned();
    // The default shell of Windows depends on the machine.
    let mut defaults = Settings { shell: vec!["bash".into(), "-c".into()], ..Settings::default() };
    for key in KEYS {
        let slot = (key.slot)(&mut defaults);
        let default = Some(slot.show()).filter(|it| !it.is_empty());
        let default = default.map_or("none".into(), |it| format!("`{it}`"));
        let (name, kind, help) = (key.name, slot.value_name(), key.help);
        writeln!(table, "| `{name}` | {kind} | {default} | {help} |").unwrap();
    }
    check("settings.md", &table);
}

fn section(verb: &Command) -> String {
    let name = format!("tasks {}", verb.get_name());
    let usage = verb.clone().bin_name(&name).render_usage().to_string();
    let about = verb.get_long_about().or(verb.get_about()).expect("each verb has help");
    let usage = usage.trim_start_matches("Usage: ");
    let mut text = format!("\n## {name}\n\n```text\n{usage}\n```\n\n{about}\n");
    let rows: String = verb.get_arguments().filter(|arg| !arg.is_hide_set()).map(row).collect();
    if !rows.is_empty() {
        write!(text, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    text
}

fn row(arg: &Arg) -> String {
    let takes_value = arg.get_action().takes_values();
    let value = arg.get_value_names().filter(|_| takes_value).map(|names| names.join(" "));
    let short = arg.get_short().map(|letter| format!("-{letter},"));
    let words = [short, arg.get_long().map(|name| format!("--{name}")), value];
    let name = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let mut help = arg.get_help().expect("each argument has help").to_string();
    let choices: Vec<_> =
        arg.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
    if takes_value && !choices.is_empty() {
        write!(help, " [one of: {}]", choices.join(", ")).unwrap();
    }
    if let [default] = arg.get_default_values() {
        write!(help, " [default: {}]", default.to_string_lossy()).unwrap();
    }
    format!("| `{name}` | {} |\n", help.replace('|', "\\|"))
}

#[track_caller]
fn check(page: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference").join(page);
    let old = fs::read_to_string(&path).unwrap();
    let (before, after) = (old.split_once(BEGIN).unwrap().0, old.split_once(END).unwrap().1);
    let new = format!("{before}{BEGIN}{generated}\n{END}{after}");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, new).unwrap();
    } else {
        assert!(old == new, "{page} is stale; run UPDATE_DOCS=1 cargo test -p tasks-cli reference");
    }
}
