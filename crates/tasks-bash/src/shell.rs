//! Handing a command to the shell, and reading what the shell's exit code means.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::Path,
};

use tasks_core::Outcome;
use tasks_os::tree::fatal_signal;

use crate::Program;

/// The variable in which the default shell gets the command. It removes it before running that, and
/// fails if it is missing.
const CARRIER: &str = "TASKS_COMMAND";

/// Bash reads an alias as if its text stood in the script, and so still replaces itself with the last
/// command. That command then gets the task's signals, and its own death is the task's.
const BY_ALIAS: &str =
    "shopt -s expand_aliases; alias __0=\"${TASKS_COMMAND?}\"; unset TASKS_COMMAND\n__0";
/// For several lines, in which an alias would lose its here-documents.
const BY_EVAL: &str = r#"eval "unset TASKS_COMMAND; ${TASKS_COMMAND?}""#;

/// The folders of a PATH that no login has added to.
const SYSTEM_FOLDERS: [&str; 6] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"];

/// A shell and its arguments, which the command follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shell(pub(crate) Vec<OsString>);

impl Default for Shell {
    fn default() -> Self {
        Self(vec!["bash".into(), "-c".into()])
    }
}

impl Shell {
    /// The program that runs `command`. If variables are `sure_to_arrive`, the default shell gets it
    /// in one, so that a search of command lines such as `pgrep -f` does not find the shell.
    pub(crate) fn program(&self, command: &str, sure_to_arrive: bool) -> Program {
        let with = |text: &str| Program::of(self.0.iter().cloned().chain([text.into()]).collect());
        if *self != Self::default() || !sure_to_arrive {
            return with(command);
        }
        let fits_alias = !command.contains('\n') && !command.ends_with('\\');
        with(if fits_alias { BY_ALIAS } else { BY_EVAL }).env(CARRIER, command)
    }

    /// The note for exit code 127, if this PATH may be to blame. A shell that the user chose may
    /// have set another.
    pub(crate) fn path_note(&self, path: &OsStr) -> Option<String> {
        let is_system = |folder: &Path| SYSTEM_FOLDERS.iter().any(|it| folder == Path::new(it));
        let is_bare = path.is_empty() || env::split_paths(path).all(|folder| is_system(&folder));
        (is_bare && *self == Self::default()).then(|| {
            format!(
                "a command was not found, and the host's PATH has only system folders ({}): give its \
                 full path, or have the user set shell = [\"bash\", \"-lc\"] for their login PATH",
                path.display()
            )
        })
    }
}

/// Adds what shells mean by an exit code: 127 for a command that was not found, and 128 + N for one
/// that the signal N ended.
pub(crate) fn explain(mut outcome: Outcome, path_note: Option<&str>) -> Outcome {
    match outcome.exit_code {
        Some(127) => outcome.detail = outcome.detail.or(path_note.map(String::from)),
        Some(code) => outcome.signal = fatal_signal(code - 128).map(String::from),
        None => {}
    }
    outcome
}
