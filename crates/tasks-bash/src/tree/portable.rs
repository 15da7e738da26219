//! The keeper that needs no opt-in and no Linux: a thread that follows the tree's Unix sessions.

use std::{
    io::{self, PipeReader, Read, Write},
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
    signal::{self, Signal},
    table::{self, Sessions},
    ward::{self, Next, Ward},
    wire::Report,
};
use crate::{
    image::{Image, Stdio},
    sys,
};

/// Only the leader's end is announced, so the others are looked for: soon at first, then ever less.
const FIRST_LOOK: Duration = Duration::from_millis(5);
const LAST_LOOK: Duration = Duration::from_secs(5);
const WHILE_DUE: Duration = Duration::from_millis(25);

/// Starts `image` with a keeper thread, and returns the channel to it.
pub(super) fn start(image: &Image, stdio: Stdio) -> io::Result<tokio::net::UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let image = Image { strings: image.strings.clone(), ..*image };
    thread::Builder::new().name("tasks-keeper".into()).spawn(move || {
        match spawn(image, stdio) {
            Ok((leader, exit)) => keep(theirs, leader, exit),
            Err(error) => {
                let errno = error.raw_os_error().unwrap_or(libc::EIO);
                Report::Failed { errno }.send(theirs.as_fd());
            }
        }
    })?;
    ours.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(ours)
}

/// Returns the leader, and a pipe on which its wait status will come.
fn spawn(image: Image, stdio: Stdio) -> io::Result<(Pid, PipeReader)> {
    let (exit, mut announce) = io::pipe()?;
    let leader = Pid::from_raw(sys::spawn_session(&image, &stdio)?).ok_or(io::ErrorKind::Other)?;
    let waiter = thread::Builder::new().name("tasks-waiter".into()).spawn(move || {
        // The leader stays a zombie, so that no stranger can take the id of its session.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        if let Ok(Some(end)) = retry_on_intr(|| waitid(WaitId::Pid(leader), options)) {
            let status = end.terminating_signal().or(end.exit_status().map(|code| code << 8));
            let _ = announce.write_all(&status.unwrap_or_default().to_ne_bytes());
        }
    });
    if let Err(error) = waiter {
        signal::group(leader.as_raw_pid(), Signal::KILL);
        let _ = waitpid(Some(leader), WaitOptions::empty());
        return Err(error);
    }
    Ok((leader, exit))
}

fn keep(channel: UnixStream, pid: Pid, exit: PipeReader) {
    let leader = pid.as_raw_pid();
    let mut ward = Ward::new(channel, Scope { supervised: false, session: leader, leader });
    let mut sessions = Sessions::new(leader);
    let (mut exit, mut look, mut limit) = (Some(exit), FIRST_LOOK, None);
    loop {
        ward::sleep(ward.orders().into_iter().chain(exit.as_ref().map(AsFd::as_fd)), limit);
        if let Some(mut pipe) = exit.take_if(|pipe| ward::is_readable(pipe.as_fd())) {
            let mut status = [0; 4];
            match pipe.read_exact(&mut status) {
                Ok(()) => ward.reaped(leader, i32::from_ne_bytes(status)),
                Err(_) => ward.missed_exit(),
            }
        }
        let census = || {
            let members = sessions.select(table::all());
            (exit.is_some() || !members.is_empty()).then_some(members)
        };
        limit = match ward.advance(census) {
            Next::Done => break,
            Next::Wait(_) if ward.is_quiet() => None,
            Next::Wait(Some(due)) if ward.orders().is_some() => Some(due.min(look).min(WHILE_DUE)),
            Next::Wait(due) => Some(due.map_or(look, |due| due.min(look))),
        };
        look = (look * 2).min(LAST_LOOK);
    }
    let _ = waitpid(Some(pid), WaitOptions::NOHANG);
}
