//! Settings as flags, which every verb takes.

use std::{fmt, path::PathBuf};

use clap::{Arg, ArgMatches, Command};

use super::{KEYS, Settings, keys::Key};

/// The flags that `--help` lists. With all of them, a verb's own flags would be hard to find.
const LISTED: &[&str] = &["home", "database_url", "pool", "max_tasks", "max_log_bytes"];
const HEADING: &str = "Settings (`tasks settings` lists all)";

/// The settings that were given as flags.
#[derive(Clone, Default)]
pub(crate) struct Flags {
    pub(super) config: Option<PathBuf>,
    /// The name and value of each.
    pub(super) values: Vec<(String, String)>,
}

impl fmt::Debug for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values.iter().map(|(name, _)| name)).finish()
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let mut defaults = Settings::default();
        let config = Arg::new("config").long("config").value_name("PATH").help("The settings file");
        let keys = KEYS.iter().map(|key| {
            // The id is not the name, so that a verb may have a `shell` or a `log` of its own.
            Arg::new(key.variable())
                .long(key.flag())
                .value_name((key.slot)(&mut defaults).value_name())
                .help(key.help)
                .hide(!LISTED.contains(&key.name))
        });
        let all = [config.value_parser(clap::value_parser!(PathBuf))].into_iter().chain(keys);
        command.args(all.map(|arg| arg.global(true).help_heading(HEADING)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |key: &Key| {
            Some((key.name.into(), matches.get_one::<String>(&key.variable())?.clone()))
        };
        let config = matches.get_one("config").cloned();
        Ok(Self { config, values: KEYS.iter().filter_map(given).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
