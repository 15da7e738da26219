//! pueue, a daemon with a command-line client.

use std::{
    io::BufReader,
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::Result;

use super::{Subject, read_until};
use crate::lab::{Lab, finish, until};

pub(super) struct Pueue<'a> {
    lab: &'a Lab,
    program: PathBuf,
    /// The daemon, then any client that follows.
    children: Vec<Child>,
    followed: Option<BufReader<ChildStdout>>,
}

impl<'a> Pueue<'a> {
    pub(super) fn start(lab: &'a Lab, peers: &Path) -> Result<Self> {
        let bin = peers.join("conda/bin");
        for leftover in ["pueue.pid", ".local/share/pueue/state.json"] {
            let _ = std::fs::remove_file(lab.dir().join(leftover));
        }
        let daemon =
            lab.command(bin.join("pueued")).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let this = Self { lab, program: bin.join("pueue"), children: vec![daemon], followed: None };
        until("pueued", || finish(&mut this.client(&["status"])).is_ok())?;
        Ok(this)
    }

    fn client(&self, args: &[&str]) -> Command {
        let mut command = self.lab.command(&self.program);
        command.args(args).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

impl Subject for Pueue<'_> {
    fn pid(&self) -> u32 {
        self.children[0].id()
    }

    fn run(&mut self, command: &str) -> Result<()> {
        finish(&mut self.client(&["add", "--immediate", "--follow", "--", command]))
    }

    /// Following would copy the flood once more, so the caller watches for its end instead.
    fn flood(&mut self, command: &str) -> Result<()> {
        finish(&mut self.client(&["add", "--immediate", "--", command]))
    }

    fn follow(&mut self, fifo: &Path) -> Result<()> {
        let cat = format!("cat {}", fifo.display());
        let mut client = self.client(&["add", "--immediate", "--follow", "--", &cat]);
        let mut child = client.stdout(Stdio::piped()).spawn()?;
        self.followed = child.stdout.take().map(BufReader::new);
        self.children.push(child);
        Ok(())
    }

    fn receive(&mut self, line: &str) -> Result<()> {
        read_until(self.followed.as_mut(), line)
    }
}

impl Drop for Pueue<'_> {
    fn drop(&mut self) {
        let _ = finish(&mut self.client(&["shutdown"]));
        for child in &mut self.children {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
