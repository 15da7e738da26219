//! A subtree on Windows: a job inside this process's own.

use std::{
    fs::File,
    io,
    os::windows::io::AsHandle,
    thread,
    time::{Duration, Instant},
};

use tasks_core::Result;
use tokio::time::sleep;

use super::{Job, outcome_of, spawn};
use crate::{
    inspect::Process,
    streams::{OutputReader, system::output_pipe},
    tree::{
        Command, KILL_TIMEOUT, cannot_start,
        subtree::{ExitSender, LOOK_EVERY},
    },
};

#[derive(Debug)]
pub(crate) struct Members {
    job: Job,
}

impl Members {
    pub(crate) fn start(
        mut command: Command,
        exited: ExitSender,
    ) -> Result<(Self, [OutputReader; 2])> {
        let (launch, kind) = command.prepare()?;
        let start = || {
            let job = Job::outliving_its_handle()?;
            let stdin = io::stdin().as_handle().try_clone_to_owned();
            let stdin = stdin.or_else(|_| File::open("NUL").map(Into::into))?;
            let ((stdout, output), (stderr, errors)) = (output_pipe()?, output_pipe()?);
            let leader = spawn::in_this_console(&launch, &command, [stdin, output, errors], &job)?;
            let wait = move || exited.send_replace(leader.wait().map(|it| outcome_of(it, kind)));
            thread::Builder::new().spawn(wait)?;
            Ok((Self { job }, [stdout, stderr]))
        };
        start().map_err(|error| cannot_start(&command.file.to_string_lossy(), &error))
    }

    /// If it `asks`, it kills at once, since a request would reach the whole console.
    pub(crate) async fn stop(&self, grace: Duration, asks: bool) -> Vec<String> {
        let (began, grace) = (Instant::now(), if asks { Duration::ZERO } else { grace });
        while !self.job.pids().is_empty() && began.elapsed() < grace.saturating_add(KILL_TIMEOUT) {
            if began.elapsed() >= grace {
                self.job.kill();
            }
            sleep(LOOK_EVERY).await;
        }
        self.job.pids().into_iter().filter_map(Process::find).map(|it| it.describe()).collect()
    }
}
