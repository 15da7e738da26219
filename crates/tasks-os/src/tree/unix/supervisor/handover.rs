//! The messages that carry descriptors: a spare's channel to the host, and a launch to the spare.

use std::{
    io::{self, IoSlice, IoSliceMut, Read},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    cmsg_space,
    io::{Errno, FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
        recvmsg, sendmsg,
    },
};

use super::native::{RECEIVE_FLAGS, SEND_FLAGS};
use crate::{streams::system::Stdio, tree::system::command::ExecArgs};

/// Sends as much of `bytes` as fits, with up to three descriptors.
pub(super) fn send(socket: impl AsFd, bytes: &[u8], fds: &[BorrowedFd<'_>]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    Ok(sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SEND_FLAGS)?)
}

/// Receives exactly `N` bytes, and the descriptors that came with them.
fn receive<const N: usize>(socket: &UnixStream) -> io::Result<([u8; N], Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut bytes = [0; N];
    let mut slices = [IoSliceMut::new(&mut bytes)];
    if recvmsg(socket, &mut slices, &mut control, RECEIVE_FLAGS)?.bytes < N {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let fds = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(fds)) => fds.collect(),
        _ => Vec::new(),
    };
    if !crate::uses_linux() {
        fds.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::CLOEXEC))?;
    }
    Ok((bytes, fds))
}

/// Gives the host the channel to a new spare, or the reason why there is none.
pub(super) fn offer(control: impl AsFd, spare: &io::Result<UnixStream>) {
    let _ = match spare {
        Ok(channel) => send(control, &0_i32.to_ne_bytes(), &[channel.as_fd()]),
        Err(error) => send(control, &error.raw_os_error().unwrap_or(libc::EIO).to_ne_bytes(), &[]),
    };
}

/// Takes what [`offer`] gave. The outer error is the socket's own.
pub(super) fn accept(control: &UnixStream) -> io::Result<io::Result<UnixStream>> {
    let (errno, mut fds) = receive(control)?;
    Ok(match i32::from_ne_bytes(errno) {
        // The kernel drops a descriptor that the receiver has no room for.
        0 => fds.pop().map(UnixStream::from).ok_or(Errno::MFILE.into()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    })
}

/// The order to start a process.
pub(super) struct Launch {
    pub(super) args: ExecArgs,
    pub(super) stdio: Stdio,
    pub(super) open_files: u64,
}

impl Launch {
    /// Its bytes, to be sent with the descriptors of `stdio`.
    pub(super) fn encode(args: &ExecArgs, stdio: &Stdio, open_files: u64) -> Vec<u8> {
        let (size, words) = (args.strings.len() as u64, args.word_count as u64);
        let header = [size, words, open_files, stdio.terminal.into()].map(u64::to_ne_bytes);
        [header.as_flattened(), &args.strings].concat()
    }

    pub(super) fn receive(mut channel: &UnixStream) -> io::Result<Self> {
        let (header, fds) = receive::<32>(channel)?;
        let [size, words, open_files, terminal] =
            std::array::from_fn(|at| u64::from_ne_bytes(header.as_chunks().0[at]));
        let mut strings = vec![0; size as usize];
        channel.read_exact(&mut strings)?;
        let fds = fds.try_into().map_err(|_| Errno::MFILE)?;
        Ok(Self {
            args: ExecArgs { strings, word_count: words as usize },
            stdio: Stdio { fds, terminal: terminal != 0 },
            open_files,
        })
    }
}
