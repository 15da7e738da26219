//! Running a tree's monitor on a thread of the host, which needs no opt-in and no Linux. It finds
//! the tree's processes by their Unix sessions.

use std::{
    io::{self, PipeReader},
    os::{fd::AsFd, unix::net::UnixStream},
    thread,
    time::Duration,
};

use rustix::{
    io::retry_on_intr,
    process::{Pid, WaitId, WaitIdOptions, WaitOptions, waitid, waitpid},
};

use super::{
    Scope,
    command::ExecArgs,
    members::Sessions,
    monitor::{Monitor, Next},
    protocol::Report,
    signal::{self, Signal},
    spawn::spawn_session,
};
use crate::{inspect::Process, poll, streams::Stdio};

/// The system announces only the leader's exit, so the other processes are polled. The interval
/// doubles from the first of these to the second.
const MIN_INTERVAL: Duration = Duration::from_millis(5);
const MAX_INTERVAL: Duration = Duration::from_secs(5);
/// The longest interval while the host waits for an exit or a stop to be over.
const MAX_INTERVAL_WHILE_AWAITED: Duration = Duration::from_millis(25);

/// Starts a process and its monitor, and returns the channel to that.
pub(super) fn start(args: ExecArgs, stdio: Stdio) -> io::Result<tokio::net::UnixStream> {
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
    let mut sessions = Sessions::new(leader);
    let (mut exit, mut interval, mut timeout) = (Some(exit), MIN_INTERVAL, None);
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
            let members = sessions.select(Process::all());
            (exit.is_some() || !members.is_empty()).then_some(members)
        };
        timeout = match monitor.advance(list_members) {
            Next::Done => break,
            Next::Wait(_) if monitor.is_idle() => None,
            Next::Wait(Some(due)) if monitor.stop_channel().is_some() => {
                Some(due.min(interval).min(MAX_INTERVAL_WHILE_AWAITED))
            }
            Next::Wait(due) => Some(due.map_or(interval, |due| due.min(interval))),
        };
        interval = (interval * 2).min(MAX_INTERVAL);
    }
    let _ = waitpid(Some(pid), WaitOptions::NOHANG);
}
