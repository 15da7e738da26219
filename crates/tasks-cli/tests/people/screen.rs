//! The binary on a real PTY, seen as a person would see it.

use std::{
    io::{Read, Write},
    process::Child,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use pty_process::{
    Size,
    blocking::{Command, Pty, open},
};
use rustix::termios::{LocalModes, tcgetattr};

use crate::support::{BINARY, HANG_TIMEOUT, Lab, eventually};

pub(crate) struct Screen {
    pty: Arc<Pty>,
    child: Child,
    parser: Arc<Mutex<vt100::Parser>>,
}

impl Screen {
    /// Runs `tasks` on a terminal of 24 rows and 80 columns.
    pub(crate) fn open(lab: &Lab, args: &[&str]) -> Self {
        let (pty, pts) = open().unwrap();
        pty.resize(Size::new(24, 80)).unwrap();
        let command = Command::new(BINARY).args(args).env_clear().env("TERM", "xterm");
        let child = command.envs(&lab.env).current_dir(&lab.dir).spawn(pts).unwrap();
        let (pty, parser) = (Arc::new(pty), Arc::new(Mutex::new(vt100::Parser::default())));
        let (source, sink) = (Arc::clone(&pty), Arc::clone(&parser));
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = (&*source).read(&mut bytes) {
                sink.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { pty, child, parser }
    }

    pub(crate) fn now(&self) -> vt100::Screen {
        self.parser.lock().unwrap().screen().clone()
    }

    /// Waits until the screen shows `text`, and gives all that it shows.
    #[track_caller]
    pub(crate) fn shows(&self, text: &str) -> String {
        let deadline = Instant::now() + HANG_TIMEOUT;
        loop {
            let shown = self.now().contents();
            if shown.contains(text) {
                return shown;
            }
            assert!(Instant::now() < deadline, "{text:?} is not on the screen:\n{shown}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    pub(crate) fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn resize(&self, rows: u16, cols: u16) {
        let [height, width] = [rows, cols].map(|count| count.try_into().unwrap());
        self.parser.lock().unwrap().screen_mut().set_size(height, width);
        self.pty.resize(Size::new(rows, cols)).unwrap();
    }

    pub(crate) fn is_raw(&self) -> bool {
        !tcgetattr(&*self.pty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    pub(crate) fn terminate(&self) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    }

    #[track_caller]
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        eventually("its exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}
