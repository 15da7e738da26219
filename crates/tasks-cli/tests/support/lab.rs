//! One test's scratch folder, and the processes started in it.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tasks_os::{
    files::real_path,
    inspect::{Process, working_folder},
};
use tempfile::TempDir;

use super::{BINARY, HANG_TIMEOUT, Server, eventually};

/// The end of the PATH, for programs that a system lacks.
const STAND_INS: &str = concat!(":", env!("CARGO_MANIFEST_DIR"), "/tests/support/bin");
/// What Windows needs to run a program, and the switch for the code of macOS.
const PASSED_ON: [&str; 7] =
    ["SystemRoot", "ComSpec", "PATHEXT", "ProgramFiles", "TEMP", "TMP", "TASKS_LIKE_MACOS"];

/// A scratch `HOME` and `TASKS_HOME`. On Unix, dropping it kills whatever still runs in it.
pub(crate) struct Lab {
    /// `HOME`.
    pub(crate) root: PathBuf,
    /// Where commands run.
    pub(crate) dir: PathBuf,
    /// `TASKS_HOME`.
    pub(crate) state: PathBuf,
    /// The whole environment of commands.
    pub(crate) env: BTreeMap<String, String>,
    _scratch: TempDir,
}

/// A finished command.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Lab {
    pub(crate) fn new() -> Self {
        let scratch = tempfile::Builder::new().prefix("tasks-lab-").tempdir().unwrap();
        let root = real_path(scratch.path()).unwrap();
        let (dir, state) = (root.join("work"), root.join("state"));
        fs::create_dir(&dir).unwrap();
        let env = [
            ("PATH", std::env::var("PATH").unwrap() + if cfg!(unix) { STAND_INS } else { "" }),
            ("LANG", "C.UTF-8".into()),
            ("HOME", root.display().to_string()),
            ("TASKS_HOME", state.display().to_string()),
        ];
        let passed_on =
            PASSED_ON.iter().filter_map(|&name| Some((name, std::env::var(name).ok()?)));
        let home = cfg!(windows).then(|| ("USERPROFILE", root.display().to_string()));
        let env = env
            .into_iter()
            .chain(passed_on)
            .chain(home)
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        Self { root, dir, state, env, _scratch: scratch }
    }

    /// Writes `config.toml`.
    pub(crate) fn config(&self, text: impl AsRef<[u8]>) {
        let folder = self.root.join(".config/tasks");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("config.toml"), text).unwrap();
    }

    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.dir);
        command
    }

    /// The `tasks` binary with these arguments.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    #[track_caller]
    pub(crate) fn cli(&self, args: &[&str]) -> Run {
        self.cli_with_input(args, "")
    }

    #[track_caller]
    pub(crate) fn cli_with_input(&self, args: &[&str], input: &str) -> Run {
        Run::of(self.command(args), input)
    }

    /// An initialized `tasks mcp`.
    #[track_caller]
    pub(crate) fn server(&self, flags: &[&str]) -> Server {
        let mut server = Server::spawn(self.command(&[&["mcp"], flags].concat()));
        server.initialize("2025-06-18", json!({}));
        server
    }

    #[track_caller]
    pub(crate) fn ls(&self) -> Vec<Value> {
        serde_json::from_str(&self.cli(&["ls", "--json"]).ok()).unwrap()
    }

    #[track_caller]
    pub(crate) fn status(&self, id: &str) -> String {
        let task = self.ls().into_iter().find(|task| task["id"] == id).expect("it is not listed");
        task["status"].as_str().unwrap().to_owned()
    }

    pub(crate) fn touch(&self, name: &str) {
        fs::write(self.dir.join(name), "").unwrap();
    }

    /// A file's text, which is empty until the file exists.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap_or_default()
    }

    /// The pids that tasks appended to the file `pids`, once there are `count` of them.
    #[track_caller]
    pub(crate) fn pids(&self, count: usize) -> Vec<u32> {
        eventually("the pids", || self.read("pids").split_whitespace().count() >= count);
        self.read("pids").split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    /// Every process that works inside this lab, and so was started by this test.
    pub(crate) fn processes(&self) -> Vec<u32> {
        let works_here =
            |&pid: &u32| working_folder(pid).is_some_and(|it| it.starts_with(&self.root));
        Process::all().iter().map(|it| it.pid).filter(works_here).collect()
    }
}

#[cfg(unix)]
impl Drop for Lab {
    fn drop(&mut self) {
        for pid in self.processes().into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

impl Run {
    /// Runs the command until it exits and its output is closed.
    #[track_caller]
    pub(crate) fn of(mut command: Command, input: &str) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
        thread::spawn(move || stdin.write_all(input.as_bytes()));
        let (sender, done) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let Ok(output) = done.recv_timeout(HANG_TIMEOUT) else { panic!("it hangs: {command:?}") };
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// The stdout of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn ok(&self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout.clone()
    }

    /// The stderr of a command that must have been refused.
    #[track_caller]
    pub(crate) fn error(&self) -> String {
        assert!(matches!(self.code, Some(1 | 2)) && self.stdout.is_empty(), "{self:?}");
        self.stderr.clone()
    }
}
