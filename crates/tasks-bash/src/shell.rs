//! Handing a command to the shell.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::Path,
};

use tasks_core::{Error, Result};
use tasks_os::shell::{BASH_GARBLES_ARGUMENTS, BASH_NAME, Dialect, default_shell, program_name};

use crate::Program;

/// The variable in which `bash -c` gets the command. It removes it before running that, and
/// fails if it is missing.
const CARRIER: &str = "TASKS_COMMAND";

/// Bash reads an alias as if its text stood in the script, and so still replaces itself with the last
/// command. That command then gets the task's signals, and its own death is the task's.
const BY_ALIAS: &str =
    "shopt -s expand_aliases; alias __0=\"${TASKS_COMMAND?}\"; unset TASKS_COMMAND\n__0";
/// For several lines, in which an alias would lose its here-documents.
const BY_EVAL: &str = r#"eval "unset TASKS_COMMAND; ${TASKS_COMMAND?}""#;

/// PowerShell would exit with 1, whatever the code of the program that failed last. Version 5 also
/// takes a program for failed if it wrote to a stderr that was redirected.
const PASS_EXIT_CODE: &str = "\n\nif (!$?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; \
    exit [int]($Error[0].FullyQualifiedErrorId -notlike 'NativeCommandError*') }";

/// The folders of a PATH that no login has added to.
pub(crate) const SYSTEM_FOLDERS: [&str; 6] =
    ["/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin", "/bin", "/sbin"];

/// A shell and its arguments, which the command follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shell(pub(crate) Vec<OsString>);

impl Default for Shell {
    fn default() -> Self {
        Self(default_shell().into_iter().map(OsString::from).collect())
    }
}

impl Shell {
    pub(crate) fn dialect(&self) -> Dialect {
        self.0.first().map_or(Dialect::Posix, Dialect::of)
    }

    fn program_name(&self) -> String {
        self.0.first().map(|it| program_name(it.as_ref())).unwrap_or_default()
    }

    fn is_plain_bash(&self) -> bool {
        self.0 == ["bash", "-c"]
    }

    /// What to call the shell, so that a model writes in its language.
    pub(crate) fn name(&self) -> &'static str {
        let program = self.program_name();
        match self.dialect() {
            Dialect::PowerShell if program.eq_ignore_ascii_case("powershell") => {
                "Windows PowerShell 5"
            }
            Dialect::PowerShell => "PowerShell 7",
            Dialect::Cmd => "One line of cmd.exe",
            Dialect::Posix if program == "bash" => BASH_NAME,
            Dialect::Posix => "Shell",
        }
    }

    /// Refuses a command of which the shell would run only a part.
    pub(crate) fn check(&self, command: &str) -> Result<()> {
        if self.dialect() == Dialect::Cmd && command.trim().contains('\n') {
            let advice = "join the lines with &&, or put them in a .cmd file";
            return Err(Error::invalid(format!(
                "the shell is cmd.exe, which takes one line; {advice}"
            )));
        }
        Ok(())
    }

    /// The program that runs `command`. If variables are `sure_to_arrive`, `bash -c` gets it
    /// in one, so that a search of command lines such as `pgrep -f` does not find the shell.
    pub(crate) fn program(&self, command: &str, sure_to_arrive: bool) -> Program {
        let with = |text: &str| Program::of(self.0.iter().cloned().chain([text.into()]).collect());
        match self.dialect() {
            Dialect::PowerShell => return with(&format!("{command}{PASS_EXIT_CODE}")),
            Dialect::Cmd => return with(command.trim()),
            Dialect::Posix if self.is_plain_bash() && sure_to_arrive => {}
            Dialect::Posix if BASH_GARBLES_ARGUMENTS && self.program_name() == "bash" => {}
            Dialect::Posix => return with(command),
        }
        let fits_alias = !command.contains('\n') && !command.ends_with('\\');
        with(if fits_alias { BY_ALIAS } else { BY_EVAL }).env(CARRIER, command)
    }

    /// The note for exit code 127, if this PATH may be to blame. A shell that the user chose may
    /// have set another.
    pub(crate) fn path_note(&self, path: &OsStr) -> Option<String> {
        let is_system = |folder: &Path| SYSTEM_FOLDERS.iter().any(|it| folder == Path::new(it));
        let is_bare = path.is_empty() || env::split_paths(path).all(|folder| is_system(&folder));
        (is_bare && self.is_plain_bash()).then(|| {
            format!(
                "a command was not found, and the host's PATH has only system folders ({}): give its \
                 full path, or have the user set shell = [\"bash\", \"-lc\"] for their login PATH",
                path.display()
            )
        })
    }
}
