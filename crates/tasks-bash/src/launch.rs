//! From a program and the settings to what is executed: its file, words, folder and variables.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fmt, io, mem,
    path::{Path, PathBuf},
};

use tasks_core::{Error, Result};
use tasks_os::{
    files::{check_can_enter, real_path, working_folder},
    streams::ChildStreams,
    tree::{
        Command, Environment, ProcessTree, SANDBOX_MARKER, find_program, sandbox_shell,
        supervisor_program,
    },
};

use crate::{Program, shell::SYSTEM_FOLDERS, steps};

/// Variables to set, or with `None` to remove. The `Debug` form hides their values.
#[derive(Clone, Default)]
pub(crate) struct Variables(pub(crate) BTreeMap<OsString, Option<OsString>>);

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Variables {
    pub(crate) fn apply(&self, environment: &mut Environment) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => environment.set(name, value),
                None => environment.remove(name),
            }
        }
    }
}

/// The settings that every process is started with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Launcher {
    pub(crate) sandbox: Vec<OsString>,
    pub(crate) variables: Variables,
    pub(crate) folder: PathBuf,
    pub(crate) helper: Option<PathBuf>,
}

impl Launcher {
    pub(crate) fn new() -> Self {
        // This notes the folder's path while it still has one.
        let _ = working_folder();
        Self::default()
    }

    /// The PATH that `program` gets from the host, unless it sets its own.
    pub(crate) fn host_path(&self, program: &Program) -> Option<OsString> {
        let name = OsStr::new("PATH");
        let path = self.variables.0.get(name).cloned().unwrap_or_else(|| env::var_os(name));
        (!program.variables.0.contains_key(name)).then(|| path.unwrap_or_default())
    }

    pub(crate) fn supervisor(&self) -> Option<&Path> {
        supervisor_program(self.helper.as_deref())
    }

    /// The real folder that `cwd` names.
    pub(crate) fn resolve(&self, cwd: &Path) -> Result<PathBuf> {
        let path = match (cwd.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => working_folder().unwrap_or_else(|_| ".".into()).join(&self.folder).join(cwd),
        };
        let fault = match real_path(&path) {
            Ok(folder) if !folder.is_dir() => "is not a folder".into(),
            Ok(folder) => match check_can_enter(&folder) {
                Ok(()) => return Ok(folder),
                Err(error) => format!("cannot be entered: {error}"),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist".into(),
            Err(error) => format!("cannot be used: {error}"),
        };
        let shown = path.to_string_lossy();
        let shown = &shown[..shown.floor_char_boundary(300)];
        Err(Error::invalid(format!("cwd {shown:?} {fault}; give an existing folder")))
    }

    /// Starts `program`. `defaults` replace the host's variables, and yield to all others.
    pub(crate) async fn launch(
        &self,
        program: Program,
        defaults: &[(&str, &str)],
        streams: ChildStreams,
    ) -> Result<ProcessTree> {
        ProcessTree::start(self.supervisor(), self.command(program, defaults)?, streams).await
    }

    fn command(&self, program: Program, defaults: &[(&str, &str)]) -> Result<Command> {
        let mut folder = self.resolve(&program.cwd)?;
        let mut environment = Environment::inherited();
        // These describe the host's terminal, and would override the size of the task's.
        ["COLUMNS", "LINES"].iter().for_each(|name| environment.remove(name));
        // The host may itself be part of a script.
        environment.remove(steps::VARIABLE);
        defaults.iter().for_each(|(name, value)| environment.set(name, value));
        environment.set("PWD", &folder);
        self.variables.apply(&mut environment);
        let search = environment.get("PATH").cloned();

        let mut words = self.sandbox.clone();
        if let Some(sandbox) = &program.sandbox {
            // A sandbox program may read settings from the folder that it starts in, so the task
            // does not choose that one. The task's folder is entered inside the sandbox.
            let exports = pass_into_sandbox(&program, &mut environment);
            let script = format!(r#"cd "$1" || exit; shift; {exports}"#);
            words.extend(sandbox.words.iter().map(OsString::from));
            words.extend(shell_prelude(script)?);
            words.push(mem::replace(&mut folder, self.resolve(Path::new(""))?).into());
        } else if words.is_empty() {
            program.variables.apply(&mut environment);
        } else {
            let script = pass_into_sandbox(&program, &mut environment);
            words.extend(shell_prelude(script)?);
        }
        let sandboxed = !words.is_empty();
        words.extend(program.words);

        // The host's PATH comes first, so that no task chooses the shell or the sandbox.
        let search = [search.as_ref(), environment.get("PATH")];
        let folders = search.into_iter().flatten().flat_map(env::split_paths);
        let file = find_program(&words[0], folders)?;
        if let Some(first) = program.first_on_path.filter(|_| !sandboxed) {
            environment.set("PATH", path_with(&first, environment.get("PATH")));
        }
        Ok(Command { file, words, folder, variables: environment, sandboxed })
    }
}

/// Words that run `script` in a shell inside the sandbox, which then runs the words after them.
fn shell_prelude(script: String) -> Result<[OsString; 4]> {
    Ok([
        sandbox_shell()?.into(),
        "-c".into(),
        (script + r#"exec "$@""#).into(),
        SANDBOX_MARKER.into(),
    ])
}

/// Hides the program's variables in `environment` under harmless names, and returns the script that
/// sets them.
///
/// Set outside a sandbox, `LD_PRELOAD` would run a task's code there. As arguments, values would
/// show in `ps`.
fn pass_into_sandbox(program: &Program, environment: &mut Environment) -> String {
    let mut script = String::new();
    for (number, (name, value)) in program.variables.0.iter().enumerate() {
        let Some(value) = value else { continue };
        if name == "PATH" {
            // As without a sandbox, the host's PATH comes first in the search for the program.
            script += r#"TASKS_FOUND=$(command -v "$1") && shift && set -- "$TASKS_FOUND" "$@"; "#;
        }
        let carrier = format!("TASKS_CARRIED_{number}");
        script += &format!(r#"[ -z "${carrier}" ] || export "${carrier}"; unset {carrier}; "#);
        environment.set(carrier, [&**name, value].join(OsStr::new("=")));
    }
    if let Some(first) = &program.first_on_path {
        script +=
            r#"[ -z "$TASKS_FIRST" ] || export PATH="$TASKS_FIRST:$PATH"; unset TASKS_FIRST; "#;
        environment.set("TASKS_FIRST", first);
    }
    script
}

/// `path`, or else the folders that a shell searches without one, with the folder `first` in front.
pub(crate) fn path_with(first: &Path, path: Option<&OsString>) -> OsString {
    let path = path.cloned().unwrap_or_else(|| env::join_paths(SYSTEM_FOLDERS).unwrap_or_default());
    let others = env::split_paths(&path).filter(|folder| folder != first && !path.is_empty());
    env::join_paths([first.to_owned()].into_iter().chain(others)).unwrap_or(path)
}
