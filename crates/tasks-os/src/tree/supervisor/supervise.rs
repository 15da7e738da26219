//! One supervisor: it waits for a launch, starts that process, and stays until its tree is gone.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    io::Errno,
    process::{
        WaitOptions, WaitStatus, chdir, getpid, ioctl_tiocsctty, set_child_subreaper, setpgid,
        setsid, wait,
    },
    stdio::{dup2_stderr, dup2_stdin, dup2_stdout},
    termios::tcsetpgrp,
};

use super::{handover::Launch, sys};
use crate::{
    open_files, poll,
    tree::{
        Scope, members,
        monitor::{Monitor, Next},
        protocol::Report,
        signal::{self, Signal},
    },
};

/// `signals` announces children's changes, and `leader_pipe` tells the spawner who leads the tree.
pub(super) fn supervise(channel: UnixStream, signals: BorrowedFd<'_>, leader_pipe: BorrowedFd<'_>) {
    let own = std::process::id();
    let _ = rustix::thread::set_name(c"tasks-supervise");
    let mut monitor = match start(&channel, leader_pipe) {
        Ok(leader) => Monitor::new(channel, Scope { supervised: true, session: own, leader }),
        Err(error) => {
            let errno = error.raw_os_error().unwrap_or(libc::EIO);
            return Report::Failed { errno }.send(channel.as_fd());
        }
    };
    let mut timeout = None;
    loop {
        poll::until_readable(monitor.stop_channel().into_iter().chain([signals]), timeout);
        let has_children =
            reap(signals, WaitOptions::empty(), |pid, end| monitor.reaped(pid, end.as_raw()));
        // Every orphan becomes our child. So no child means no tree, without a look at `/proc`.
        match monitor.advance(|| has_children.then(|| members::descendants(own, |_| false))) {
            Next::Wait(next) => timeout = next,
            Next::Done => return,
        }
    }
}

fn start(channel: &UnixStream, leader_pipe: BorrowedFd<'_>) -> io::Result<u32> {
    // The supervisor leads the session, so that the shell's exit sends no HUP to its children.
    let own = setsid()?;
    set_child_subreaper(Some(own))?;
    let Launch { args, stdio, open_files } = Launch::receive(channel)?;
    let [stdin, stdout, stderr] = &stdio.fds;
    if stdio.terminal {
        ioctl_tiocsctty(stdin)?;
    }
    sys::vfork_exec(&args, || {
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
    let _ = rustix::io::read(signals, &mut [0; 2 * size_of::<libc::signalfd_siginfo>()]);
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
