//! Reading a flooding pipe without holding up its writer.
//!
//! A read locks a pipe for as long as it copies, and the writer waits meanwhile. So the pages are
//! first moved to a second pipe, which copies nothing, and are read from there.

use std::{
    io::{self, PipeReader, PipeWriter},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::{buffer::spare_capacity, io::retry_on_intr};

pub(super) const LARGEST_READ: usize = 256 << 10;
/// Large enough to be left alone for a moment.
const PIPE_SIZE: usize = 1 << 20;

pub(super) struct Flood {
    pub(super) pipe: OwnedFd,
    /// Empty between reads.
    siding: (PipeReader, PipeWriter),
}

impl Flood {
    /// Grows the pipe. This fails where the system does not allow that.
    pub(super) fn new(pipe: BorrowedFd<'_>) -> io::Result<Self> {
        resize(pipe, PIPE_SIZE)?;
        let siding = io::pipe()?;
        // A pipe's size counts pages, and a writer may leave them half empty.
        resize(siding.0.as_fd(), 2 * LARGEST_READ)?;
        keep_freed_buffers();
        Ok(Self { pipe: pipe.try_clone_to_owned()?, siding })
    }

    /// Up to `size` bytes, or `None` if none could be moved. A plain read then tells why.
    pub(super) fn read(&self, size: usize) -> Option<io::Result<Vec<u8>>> {
        let moved = splice(self.pipe.as_fd(), self.siding.1.as_fd(), size).ok()?;
        (moved > 0).then(|| {
            let mut bytes = Vec::with_capacity(moved);
            // If the writer sends packets, each read takes only one.
            while bytes.len() < moved {
                retry_on_intr(|| rustix::io::read(&self.siding.0, spare_capacity(&mut bytes)))?;
            }
            Ok(bytes)
        })
    }
}

/// glibc gives freed memory back to the system once it exceeds twice the largest block that it has
/// seen freed. A flood's buffers would then be faulted in anew all the time, which costs a third of
/// its speed. Freeing one larger block, which is never touched, moves that threshold past them.
fn keep_freed_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 * LARGEST_READ)));
}

#[cfg(target_os = "linux")]
fn resize(pipe: BorrowedFd<'_>, size: usize) -> io::Result<usize> {
    Ok(rustix::pipe::fcntl_setpipe_size(pipe, size)?)
}

#[cfg(target_os = "linux")]
fn splice(from: BorrowedFd<'_>, to: BorrowedFd<'_>, size: usize) -> io::Result<usize> {
    Ok(rustix::pipe::splice(from, None, to, None, size, rustix::pipe::SpliceFlags::NONBLOCK)?)
}

#[cfg(not(target_os = "linux"))]
fn resize(_: BorrowedFd<'_>, _: usize) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
fn splice(_: BorrowedFd<'_>, _: BorrowedFd<'_>, _: usize) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{fs::File, io::Write};

    use rustix::pipe::{PipeFlags, pipe_with};

    use super::*;

    #[test]
    fn reads_are_full_and_in_order_however_the_writer_fills_its_pages() {
        let sent: Vec<u8> = (0..LARGEST_READ * 3 / 2).map(|n| (n % 251) as u8).collect();
        for mode in [PipeFlags::empty(), PipeFlags::DIRECT] {
            let (reader, writer) = pipe_with(mode | PipeFlags::CLOEXEC).unwrap();
            let (flood, mut writer) = (Flood::new(reader.as_fd()).unwrap(), File::from(writer));
            sent.chunks(2100).for_each(|piece| writer.write_all(piece).unwrap());

            for expected in sent.chunks(LARGEST_READ) {
                assert!(flood.read(LARGEST_READ).unwrap().unwrap() == expected, "{mode:?}");
            }
            assert!(flood.read(LARGEST_READ).is_none());
            drop(writer);
            assert!(flood.read(LARGEST_READ).is_none());
        }
    }
}
