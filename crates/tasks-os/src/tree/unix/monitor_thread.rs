//! Running a tree's monitor on a thread of the host, which needs no opt-in. It finds the
//! tree's processes by their Unix sessions.

use std::{
    io::{self, PipeReader},
    os::{fd::AsFd, unix::net::UnixStream},
    thread,
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, WaitId, WaitIdOptions, WaitOptions, waitid, waitpid},
};

use super::{
    Scope,
    command::ExecArgs,
    monitor::{Monitor, Next},
    protocol::Report,
    search::Search,
    signal::{self, Signal},
    spawn::spawn_session,
};
use crate::{poll, streams::system::Stdio, tree::Command};

/// Starts a process and its monitor, and returns the channel to that.
pub(super) fn start(command: Command, stdio: Stdio) -> io::Result<tokio::net::UnixStream> {
    let args = command.for_posix_spawn(&stdio)?.pack();
    let (ours, theirs) = UnixStream::pair()?;
    thread::Builder::new().name("tasks-monitor".into()).spawn(move || {
        match spawn(args, stdio) {
            Ok((leader, exit)) => run_monitor(theirs, leader, exit),
            Err(error) => {
                let errno = error.raw_os_error().unwrap_or(libc::EIO);
                Report::Failed { errno }.send(theirs.as_fd());
            }
        }
    })?;
    ours.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(ours)
}

/// Returns the leader, and a pipe that ends when the leader does.
fn spawn(args: ExecArgs, stdio: Stdio) -> io::Result<(Pid, PipeReader)> {
    let (exit, writer) = io::pipe()?;
    let id = spawn_session(&args, &stdio)?;
    let leader = Pid::from_raw(id.cast_signed()).ok_or(io::ErrorKind::Other)?;
    let waiter = thread::Builder::new().name("tasks-waiter".into()).spawn(move || {
        let _ = wait_status(leader, WaitIdOptions::empty());
        drop(writer);
    });
    if let Err(error) = waiter {
        signal::group(id, Signal::KILL);
        let _ = waitpid(Some(leader), WaitOptions::empty());
        return Err(error);
    }
    Ok((leader, exit))
}

/// The leader stays a zombie, so that no other process can take the id of its session.
fn wait_status(leader: Pid, options: WaitIdOptions) -> io::Result<Option<i32>> {
    let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let end = retry_on_intr(|| waitid(WaitId::Pid(leader), options))?;
    Ok(end.map(|end| end.terminating_signal().unwrap_or(end.exit_status().unwrap_or(0) << 8)))
}

fn run_monitor(channel: UnixStream, pid: Pid, exit: PipeReader) {
    let leader = pid.as_raw_pid().cast_unsigned();
    let mut monitor = Monitor::new(channel, Scope { supervised: false, session: leader, leader });
    let mut search = Search::by_session(leader);
    let (mut exit, mut timeout) = (Some(exit), None);
    loop {
        let fds = monitor.stop_channel().into_iter().chain(exit.as_ref().map(AsFd::as_fd));
        poll::until_readable(fds, timeout);
        // The pipe does not decide this: after the host was suspended, a stop can arrive before the
        // waiting thread has run again.
        if exit.is_some()
            && let Some(status) = wait_status(pid, WaitIdOptions::NOHANG).transpose()
        {
            exit = None;
            match status {
                Ok(status) => monitor.reaped(leader, status),
                Err(_) => monitor.missed_exit(),
            }
        }
        let list_members = || {
            let members = search.members();
            (exit.is_some() || !members.is_empty()).then_some(members)
        };
        timeout = match monitor.advance(list_members) {
            Next::Done => break,
            Next::Wait(due) => monitor.poll_delay(due),
        };
    }
    let _ = waitpid(Some(pid), WaitOptions::NOHANG);
}
