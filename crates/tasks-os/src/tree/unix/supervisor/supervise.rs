//! One supervisor: it waits for a launch, starts that process, and stays until its tree is gone.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    time::{Duration, Instant},
};

use rustix::{
    io::Errno,
    process::{WaitOptions, WaitStatus, chdir, getpid, ioctl_tiocsctty, setpgid, setsid, wait},
    stdio::{dup2_stderr, dup2_stdin, dup2_stdout},
    termios::tcsetpgrp,
};

use super::{
    handover::Launch,
    native::{self, Descendants},
    sys,
};
use crate::{
    inspect::Process,
    open_files, poll,
    tree::system::{
        Scope, members,
        monitor::{Monitor, Next},
        protocol::Report,
        search::Search,
        signal::{self, Signal},
    },
};

/// `leader_pipe` tells the spawner who leads the tree.
pub(super) fn supervise(channel: UnixStream, leader_pipe: BorrowedFd<'_>) {
    let own = std::process::id();
    let mut search = search_under(own);
    let mark = search.as_ref().and_then(Search::mark);
    let started = sys::catch_signals().and_then(|it| Ok((it, start(&channel, leader_pipe, mark)?)));
    let (signals, leader) = match started {
        Ok(started) => started,
        Err(error) => {
            let errno = error.raw_os_error().unwrap_or(libc::EIO);
            return Report::Failed { errno }.send(channel.as_fd());
        }
    };
    let mut forks = Descendants::follow(leader);
    let mut monitor = Monitor::new(channel, Scope { supervised: true, session: own, leader });
    let mut timeout = None;
    loop {
        sleep(&monitor, signals.as_fd(), forks.as_mut(), timeout);
        let has_children = reap(signals.as_fd(), WaitOptions::empty(), |pid, end| {
            monitor.reaped(pid, end.as_raw())
        });
        let list_members = || match &mut search {
            // Every orphan becomes our child. So no child means no tree, without a look at `/proc`.
            None => has_children.then(|| members::descendants(own, |_| false)),
            Some(search) => {
                let members =
                    search.members_with(|pid| forks.as_ref().is_some_and(|it| it.contains(pid)));
                (has_children || !members.is_empty()).then_some(members)
            }
        };
        timeout = match monitor.advance(list_members) {
            Next::Wait(due) if search.is_some() => monitor.poll_delay(due),
            Next::Wait(due) => due,
            Next::Done => return,
        };
    }
}

/// Waits for a stop, a child or the timeout. A fork is only noted, since a build makes thousands.
fn sleep(
    monitor: &Monitor,
    signals: BorrowedFd<'_>,
    forks: Option<&mut Descendants>,
    timeout: Option<Duration>,
) {
    let news = || monitor.stop_channel().into_iter().chain([signals]);
    let Some(forks) = forks else {
        poll::until_readable(news(), timeout);
        return;
    };
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        poll::until_readable(news().chain([forks.events()]), left);
        forks.update();
        if left == Some(Duration::ZERO) || poll::until_readable(news(), Some(Duration::ZERO)) {
            return;
        }
    }
}

/// The search for a supervisor's tree, unless that supervisor is a subreaper and needs none.
pub(super) fn search_under(supervisor: u32) -> Option<Search> {
    (!crate::uses_linux()).then(|| Process::find(supervisor))?.map(Search::under)
}

fn start(
    channel: &UnixStream,
    leader_pipe: BorrowedFd<'_>,
    mark: Option<String>,
) -> io::Result<u32> {
    // The supervisor leads the session, so that the shell's exit sends no HUP to its children.
    let own = setsid()?;
    native::become_supervisor(c"tasks-supervise")?;
    let Launch { mut args, stdio, open_files } = Launch::receive(channel)?;
    if let Some(mark) = mark {
        args.push(&[mark.as_bytes()]);
    }
    let [stdin, stdout, stderr] = &stdio.fds;
    if stdio.terminal {
        ioctl_tiocsctty(stdin)?;
    }
    sys::spawn(&args, || {
        // The child writes this, since the program may kill the supervisor before that runs again.
        let pids = [own, getpid()].map(|pid| pid.as_raw_pid().to_ne_bytes());
        let _ = rustix::io::write(leader_pipe, pids.as_flattened());
        // In a group of its own, `kill 0` does not reach the supervisor.
        setpgid(None, None)?;
        if stdio.terminal {
            tcsetpgrp(stdin, getpid())?;
        }
        dup2_stdin(stdin)?;
        dup2_stdout(stdout)?;
        dup2_stderr(stderr)?;
        // It fails only if the hard limit is lower still.
        let _ = open_files::set_limit(open_files);
        Ok(chdir(args.folder())?)
    })
}

/// Collects each child that has changed, and says whether any child is left.
pub(super) fn reap(
    signals: BorrowedFd<'_>,
    options: WaitOptions,
    mut changed: impl FnMut(u32, WaitStatus),
) -> bool {
    let _ = rustix::io::read(signals, &mut [0; 4096]);
    // Bounded, so that a tree that forks and exits without end cannot keep a stop from being read.
    for _ in 0..1024 {
        match wait(options | WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => changed(pid.as_raw_pid().cast_unsigned(), status),
            Ok(None) => return true,
            Err(error) => return error != Errno::CHILD,
        }
    }
    // More may have changed, so the caller has to wake again.
    signal::process(std::process::id(), Signal::CHILD);
    true
}
