//! The programs that are compared, each driven the quickest way that it offers.

mod commander;
mod pueue;
mod tasks;
mod tmux;

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Result, ensure};

use crate::lab::Lab;

/// The columns of the comparison.
pub(crate) const NAMES: [&str; 4] = ["tasks", "Desktop Commander", "pueue", "tmux"];

/// A running manager of background commands. Dropping it ends it.
pub(crate) trait Subject {
    /// The process that manages the commands.
    fn pid(&self) -> u32;

    /// Returns when the command has ended.
    fn run(&mut self, command: &str) -> Result<()>;

    /// As `run`, with a pattern armed if it can do that.
    fn flood(&mut self, command: &str) -> Result<()> {
        self.run(command)
    }

    /// Starts `cat` on a named pipe, and follows its output.
    fn follow(&mut self, fifo: &Path) -> Result<()>;

    /// Begins to wait for a line from that.
    fn expect(&mut self, _line: &str) -> Result<()> {
        Ok(())
    }

    /// Returns when the line has reached the client.
    fn receive(&mut self, line: &str) -> Result<()>;
}

/// Starts the subject of this column, unless it is a peer and those are left out.
pub(crate) fn start(lab: &Lab, column: usize) -> Result<Option<Box<dyn Subject + '_>>> {
    Ok(Some(match (column, &lab.peers) {
        (0, _) => Box::new(tasks::Tasks::start(lab)?),
        (_, None) => return Ok(None),
        (1, Some(peers)) => Box::new(commander::Commander::start(lab, peers)?),
        (2, Some(peers)) => Box::new(pueue::Pueue::start(lab, peers)?),
        _ => Box::new(tmux::Tmux::start(lab)?),
    }))
}

fn read_until(stream: Option<&mut BufReader<impl Read>>, wanted: &str) -> Result<()> {
    let mut lines = stream.into_iter().flat_map(BufRead::lines).map_while(Result::ok);
    ensure!(lines.any(|line| line.contains(wanted)), "the output ended before {wanted:?}");
    Ok(())
}
