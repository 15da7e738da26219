//! From a program and the settings to what is executed: its file, words, folder and variables.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fmt, io, mem,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{Access, access},
    io::Errno,
};
use tasks_core::{Error, ErrorKind, Result};

use crate::{
    Program,
    containment::supervisor_program,
    image::{Image, Stdio},
    open_files,
    tree::{Tree, wrappers},
};

type Environment = BTreeMap<OsString, OsString>;

/// Variables to set, or with `None` to remove. The `Debug` form hides their values.
#[derive(Clone, Default)]
pub(crate) struct Variables(pub(crate) BTreeMap<OsString, Option<OsString>>);

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Variables {
    fn apply(&self, environment: &mut Environment) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => environment.insert(name.clone(), value.clone()),
                None => environment.remove(name),
            };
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
    pub(crate) fn supervisor(&self) -> Option<&Path> {
        supervisor_program(self.helper.as_deref())
    }

    /// Whether `program` would run under a sandbox.
    pub(crate) fn confines(&self, program: &Program) -> bool {
        !self.sandbox.is_empty() || program.sandbox.is_some()
    }

    /// The real folder that `cwd` names.
    pub(crate) fn resolve(&self, cwd: &Path) -> Result<PathBuf> {
        let path = match (cwd.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => Path::new(".").join(&self.folder).join(cwd),
        };
        let fault = match path.canonicalize() {
            Ok(folder) if !folder.is_dir() => "is not a folder".into(),
            Ok(folder) => match access(&folder, Access::EXEC_OK) {
                Ok(()) => return Ok(folder),
                Err(error) => format!("cannot be entered: {error}"),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => "does not exist".into(),
            Err(error) => format!("cannot be used: {error}"),
        };
        let path = std::path::absolute(&path).unwrap_or(path);
        let shown = path.to_string_lossy();
        let shown = &shown[..shown.floor_char_boundary(300)];
        Err(Error::invalid(format!("cwd {shown:?} {fault}; give an existing folder")))
    }

    /// Starts `program`. `defaults` replace the host's variables, and yield to all others.
    pub(crate) async fn launch(
        &self,
        program: Program,
        defaults: &[(&str, &str)],
        stdio: Stdio,
    ) -> Result<Tree> {
        let image = self.image(program, defaults)?;
        Tree::start(self.supervisor(), &image, stdio)
            .await
            .map_err(|error| cannot_start(&image.file().to_string_lossy(), &error))
    }

    fn image(&self, program: Program, defaults: &[(&str, &str)]) -> Result<Image> {
        let mut folder = self.resolve(&program.cwd)?;
        let mut environment: Environment = env::vars_os().collect();
        // These describe the host's terminal, and would override the size of the task's.
        environment.retain(|name, _| name != "COLUMNS" && name != "LINES");
        environment.extend(defaults.iter().map(|&(name, value)| (name.into(), value.into())));
        environment.insert("PWD".into(), folder.clone().into());
        self.variables.apply(&mut environment);
        let search = environment.get(OsStr::new("PATH")).cloned();

        let mut words = self.sandbox.clone();
        if let Some(sandbox) = &program.sandbox {
            // A sandbox program may read settings from the folder that it starts in, so the task
            // does not choose that one. The task's folder is entered inside the sandbox.
            let variables = carry(&program.variables, &mut environment);
            let script = format!(r#"cd "$1" || exit; shift; {variables}"#);
            words.extend(sandbox.words.iter().map(OsString::from));
            words.extend(shell_prelude(script, wrappers::MARKER));
            words.push(mem::replace(&mut folder, self.resolve(Path::new(""))?).into());
        } else if words.is_empty() {
            program.variables.apply(&mut environment);
        } else {
            let script = carry(&program.variables, &mut environment);
            words.extend(shell_prelude(script, wrappers::MARKER));
        }
        words.extend(program.words);

        // The host's PATH comes first, so that no task chooses the shell or the sandbox.
        let search = [search.as_ref(), environment.get(OsStr::new("PATH"))];
        let folders = search.into_iter().flatten().flat_map(env::split_paths);
        let mut file = locate(&words[0], folders)?;

        // A supervisor sets the limit itself, and `posix_spawn` has no way to.
        let limit = open_files::open_file_limit_for_tasks();
        if self.supervisor().is_none() && limit != open_files::current() {
            words[0] = file.into();
            words.splice(..0, shell_prelude(format!("ulimit -S -n {limit}; "), "sh"));
            file = PathBuf::from(&words[0]);
        }
        Image::new(&file, &folder, &words, &environment)
            .ok_or_else(|| Error::invalid("an argument or variable holds a NUL byte; remove it"))
    }
}

/// Words that run `script` in a shell called `name`, and then become the words that follow them.
fn shell_prelude(script: String, name: &str) -> [OsString; 4] {
    ["/bin/sh".into(), "-c".into(), (script + r#"exec "$@""#).into(), name.into()]
}

/// Hides `variables` in `environment` under harmless names, and returns the script that sets them.
///
/// Set outside a sandbox, `LD_PRELOAD` would run a task's code there. As arguments, values would
/// show in `ps`.
fn carry(variables: &Variables, environment: &mut Environment) -> String {
    let mut script = String::new();
    for (number, (name, value)) in variables.0.iter().enumerate() {
        let Some(value) = value else { continue };
        if name == "PATH" {
            // As without a sandbox, the host's PATH comes first in the search for the program.
            script += r#"TASKS_FOUND=$(command -v "$1") && shift && set -- "$TASKS_FOUND" "$@"; "#;
        }
        let carrier = format!("TASKS_CARRIED_{number}");
        script += &format!(r#"[ -z "${carrier}" ] || export "${carrier}"; unset {carrier}; "#);
        environment.insert(carrier.into(), [&**name, value].join(OsStr::new("=")));
    }
    script
}

/// The file that a program's name stands for.
pub(crate) fn locate(name: &OsStr, folders: impl Iterator<Item = PathBuf>) -> Result<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    // A relative entry would be looked up in the task's own folder.
    let folders = folders.filter(|folder| folder.is_absolute());
    let mut files = folders.chain(["/usr/bin".into(), "/bin".into()]).map(|it| it.join(name));
    files.find(|file| access(file, Access::EXEC_OK).is_ok() && file.is_file()).ok_or_else(|| {
        Error::invalid(format!("{name:?} is not on the PATH; install it, or give its full path"))
    })
}

/// Says why `what` did not start, and the way out.
pub(crate) fn cannot_start(what: &str, error: &io::Error) -> Error {
    let (kind, advice) = match Errno::from_io_error(error) {
        Some(Errno::MFILE | Errno::NFILE | Errno::NOSPC | Errno::AGAIN | Errno::NOMEM) => {
            (ErrorKind::Limit, "; a system limit was reached, so cancel some tasks and retry")
        }
        Some(Errno::TOOBIG) => (ErrorKind::Invalid, "; shorten the command or its env"),
        Some(Errno::NOENT | Errno::ACCESS | Errno::NOEXEC) => {
            (ErrorKind::Invalid, "; check that it is an executable file")
        }
        _ => (ErrorKind::Unavailable, ""),
    };
    Error::new(kind, format!("cannot start {what}: {error}{advice}"))
}
