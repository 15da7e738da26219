//! The life of one supervisor: wait for a launch, start it, and stay until its tree is gone.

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

use super::handover::Launch;
use crate::{
    open_files, sys,
    tree::{
        Scope,
        signal::{self, Signal},
        table,
        ward::{self, Next, Ward},
        wire::Report,
    },
};

/// `signals` announces children's changes, and `births` tells the spawner who leads the tree.
pub(super) fn supervise(channel: UnixStream, signals: BorrowedFd<'_>, births: BorrowedFd<'_>) {
    let own = getpid().as_raw_pid();
    let _ = rustix::thread::set_name(c"tasks-supervise");
    let mut ward = match start(&channel, births) {
        Ok(leader) => Ward::new(channel, Scope { supervised: true, session: own, leader }),
        Err(error) => {
            let errno = error.raw_os_error().unwrap_or(libc::EIO);
            return Report::Failed { errno }.send(channel.as_fd());
        }
    };
    let mut limit = None;
    loop {
        ward::sleep(ward.orders().into_iter().chain([signals]), limit);
        let any = reap(signals, WaitOptions::empty(), |pid, end| ward.reaped(pid, end.as_raw()));
        // Every orphan becomes our child. So no child means no tree, without a look at `/proc`.
        match ward.advance(|| any.then(|| table::descendants(own, |_| false))) {
            Next::Wait(next) => limit = next,
            Next::Done => return,
        }
    }
}

fn start(channel: &UnixStream, births: BorrowedFd<'_>) -> io::Result<i32> {
    // The supervisor leads the session, so that the shell's exit hangs up on nobody.
    let own = setsid()?;
    set_child_subreaper(Some(own))?;
    let Launch { image, stdio, open_files } = Launch::receive(channel)?;
    let [stdin, stdout, stderr] = &stdio.fds;
    if stdio.terminal {
        ioctl_tiocsctty(stdin)?;
    }
    sys::vfork_exec(&image, || {
        // Said here, since the program may kill its parent before that has run again.
        let birth = [own, getpid()].map(|pid| pid.as_raw_pid().to_ne_bytes());
        let _ = rustix::io::write(births, birth.as_flattened());
        // In a group of its own, `kill 0` does not reach the supervisor.
        setpgid(None, None)?;
        if stdio.terminal {
            tcsetpgrp(stdin, getpid())?;
        }
        dup2_stdin(stdin)?;
        dup2_stdout(stdout)?;
        dup2_stderr(stderr)?;
        // It fails only if the hard limit is lower still.
        let _ = open_files::set(open_files);
        Ok(chdir(image.folder())?)
    })
}

/// Collects each child that has changed, and says whether any child is left.
pub(super) fn reap(
    signals: BorrowedFd<'_>,
    options: WaitOptions,
    mut changed: impl FnMut(i32, WaitStatus),
) -> bool {
    let _ = rustix::io::read(signals, &mut [0; 2 * size_of::<libc::signalfd_siginfo>()]);
    // Bounded, so that a tree that forks and exits without end cannot keep a stop from being read.
    for _ in 0..1024 {
        match wait(options | WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => changed(pid.as_raw_pid(), status),
            Ok(None) => return true,
            Err(error) => return error != Errno::CHILD,
        }
    }
    signal::process(getpid().as_raw_pid(), Signal::CHILD);
    true
}
