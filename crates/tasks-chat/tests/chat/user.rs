//! A user at a real terminal, on which `tasks-chat` runs.

use std::{
    fs,
    io::{Read, Write},
    num::NonZero,
    process::Child,
    sync::{Arc, Condvar, Mutex},
    thread,
};

use pty_process::{
    Size,
    blocking::{Command, Pty},
};
use tasks_os::inspect::Process;
use tempfile::TempDir;

use crate::{HANG_TIMEOUT, model::Model};

const ROWS: NonZero<u16> = NonZero::new(50).unwrap();
const COLS: NonZero<u16> = NonZero::new(200).unwrap();

pub(crate) struct User {
    chat: Child,
    pty: Arc<Pty>,
    screen: Arc<(Mutex<vt100::Parser>, Condvar)>,
    folder: TempDir,
}

/// Starts `tasks-chat` with these flags, and waits for its prompt.
pub(crate) fn chat(flags: &[&str]) -> (User, Model) {
    let (model, folder) = (Model::serve(), TempDir::new().unwrap());
    let (pty, pts) = pty_process::blocking::open().unwrap();
    pty.resize(Size::new(ROWS.get(), COLS.get())).unwrap();
    let chat = Command::new(env!("CARGO_BIN_EXE_tasks-chat"))
        .args(["openai::scripted", "--url", &model.url])
        .args(flags)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("OPENAI_API_KEY", "dummy-key")
        .env("TMPDIR", folder.path())
        .current_dir(folder.path())
        .spawn(pts)
        .unwrap();

    let screen = Arc::new((Mutex::new(vt100::Parser::new(ROWS, COLS, 0)), Condvar::new()));
    let user = User { chat, pty: Arc::new(pty), screen: screen.clone(), folder };
    let pty = user.pty.clone();
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = (&*pty).read(&mut buffer) {
            screen.0.lock().unwrap().process(&buffer[..count]);
            screen.1.notify_all();
        }
    });
    user.sees_last(">");
    (user, model)
}

impl User {
    pub(crate) fn types(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub(crate) fn sees(&self, text: &str) {
        self.awaits(text, |screen| screen.contains(text));
    }

    /// Waits until the screen ends with `text`.
    #[track_caller]
    pub(crate) fn sees_last(&self, text: &str) {
        self.awaits(text, |screen| screen.trim_end().ends_with(text));
    }

    pub(crate) fn touches(&self, file: &str) {
        fs::write(self.folder.path().join(file), "").unwrap();
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.folder.path().join(file).exists()
    }

    /// How many of the processes listed in the file `pids` exist.
    pub(crate) fn processes(&self) -> usize {
        let pids = fs::read_to_string(self.folder.path().join("pids")).unwrap();
        pids.lines().filter(|pid| Process::find(pid.parse().unwrap()).is_some()).count()
    }

    /// Presses Ctrl-D, and returns whether `tasks-chat` then exits cleanly.
    pub(crate) fn leaves(&mut self) -> bool {
        self.types("\x04");
        self.chat.wait().unwrap().success()
    }

    #[track_caller]
    fn awaits(&self, what: &str, shown: impl Fn(&str) -> bool) {
        let (parser, changed) = &*self.screen;
        let unseen = |parser: &mut vt100::Parser| !shown(&parser.screen().contents());
        let (parser, wait) =
            changed.wait_timeout_while(parser.lock().unwrap(), HANG_TIMEOUT, unseen).unwrap();
        let screen = parser.screen().contents();
        drop(parser);
        assert!(!wait.timed_out(), "{what:?} is not on the screen:\n{screen}");
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.chat.kill();
        let _ = self.chat.wait();
    }
}
