//! tmux, on a socket of its own.

use std::{fs::File, io::BufReader, path::Path, process::Command};

use anyhow::Result;

use super::{Subject, read_until};
use crate::lab::{Lab, finish, until};

pub(super) struct Tmux<'a> {
    lab: &'a Lab,
    pid: u32,
    followed: Option<BufReader<File>>,
}

impl<'a> Tmux<'a> {
    pub(super) fn start(lab: &'a Lab) -> Result<Self> {
        let mut this = Self { lab, pid: 0, followed: None };
        let output = this.tmux(&["new-session", "-d", "-P", "-F", "#{pid}", "cat"]).output()?;
        this.pid = String::from_utf8_lossy(&output.stdout).trim().parse()?;
        Ok(this)
    }

    fn tmux(&self, args: &[&str]) -> Command {
        let mut command = self.lab.command("tmux");
        command.env("SHELL", "/bin/bash").args(["-f", "/dev/null", "-S", "tmux.sock"]).args(args);
        command
    }
}

impl Subject for Tmux<'_> {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn run(&mut self, command: &str) -> Result<()> {
        let command = format!("{command}; tmux wait-for -S done");
        finish(&mut self.tmux(&["new-window", "-d", &command, ";", "wait-for", "done"]))
    }

    fn follow(&mut self, fifo: &Path) -> Result<()> {
        let pane = self.lab.fifo("pane")?;
        let (cat, copy) = (format!("cat {}", fifo.display()), format!("cat >{}", pane.display()));
        finish(&mut self.tmux(&["new-window", &cat, ";", "pipe-pane", &copy]))?;
        self.followed = Some(BufReader::new(File::open(pane)?));
        Ok(())
    }

    fn receive(&mut self, line: &str) -> Result<()> {
        read_until(self.followed.as_mut(), line)
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = finish(&mut self.tmux(&["kill-server"]));
        let _ = until("tmux to exit", || tasks_os::inspect::working_folder(self.pid).is_none());
    }
}
