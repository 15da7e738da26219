//! Named pipes that only this user can open. Windows's anonymous pipes cannot be waited on.

use std::{
    fs::File,
    io,
    os::windows::fs::OpenOptionsExt,
    os::windows::io::{AsRawHandle, IntoRawHandle, OwnedHandle},
    ptr,
    time::Duration,
};

use tokio::net::windows::named_pipe::NamedPipeServer;
use windows_sys::{
    Win32::{
        Foundation::{ERROR_IO_PENDING, GENERIC_READ, GENERIC_WRITE, WAIT_OBJECT_0},
        Storage::FileSystem::{
            FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, FILE_READ_ATTRIBUTES,
            FILE_WRITE_ATTRIBUTES, PIPE_ACCESS_DUPLEX, ReadFile, WriteFile,
        },
        System::{
            IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED},
            Pipes::{
                CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
                PeekNamedPipe,
            },
            Threading::WaitForSingleObject,
        },
    },
    core::BOOL,
};

use super::{access, check, event, is_error, millis, own, wide};

/// How the names of all pipes begin.
pub(crate) const PREFIX: &str = r"\\.\pipe\";
/// How much a pipe holds before a write to it waits.
pub(crate) const CAPACITY: usize = 64 << 10;

/// What the other process does with its end. Programs expect to reach a pipe's attributes too.
pub(crate) const READS: u32 = GENERIC_READ | FILE_WRITE_ATTRIBUTES;
pub(crate) const WRITES: u32 = GENERIC_WRITE | FILE_READ_ATTRIBUTES;

/// The host's end of a pipe. Threads can use it at the same time, and each call has a timeout.
#[derive(Debug)]
pub(crate) struct Pipe(OwnedHandle);

pub(crate) fn new_name() -> String {
    format!("{PREFIX}tasks-{}-{:016x}", std::process::id(), fastrand::u64(..))
}

impl Pipe {
    /// An instance that waits for one client. The first one fails if the name is taken.
    pub(crate) fn listen(name: &str, is_first: bool) -> io::Result<Self> {
        let first = if is_first { FILE_FLAG_FIRST_PIPE_INSTANCE } else { 0 };
        let (name, size) = (wide(name), CAPACITY as u32);
        let mode = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | first;
        // SAFETY: the name ends in NUL, and the handle is new.
        let created = access::private(|private| unsafe {
            own(CreateNamedPipeW(
                name.as_ptr(),
                mode,
                PIPE_REJECT_REMOTE_CLIENTS,
                PIPE_UNLIMITED_INSTANCES,
                size,
                size,
                0,
                private,
            ))
        });
        created.map(Self)
    }

    /// A pipe, and an ordinary blocking end of it for another process.
    pub(crate) fn pair(their_access: u32) -> io::Result<(Self, OwnedHandle)> {
        let name = new_name();
        let ours = Self::listen(&name, true)?;
        Ok((ours, File::options().access_mode(their_access).open(name)?.into()))
    }

    /// Call it within a tokio runtime.
    pub(crate) fn into_async(self) -> io::Result<NamedPipeServer> {
        // SAFETY: the handle is ours to give, and is an overlapped one.
        unsafe { NamedPipeServer::from_raw_handle(self.0.into_raw_handle()) }
    }

    /// How many bytes can be read now. It fails once there are none and the other end is closed.
    pub(crate) fn available(&self) -> io::Result<usize> {
        let (none, mut count) = (ptr::null_mut(), 0);
        // SAFETY: it passes no buffer.
        check(unsafe {
            PeekNamedPipe(self.0.as_raw_handle(), ptr::null_mut(), 0, none, &mut count, none)
        })?;
        Ok(count as usize)
    }

    /// With an empty buffer, this only waits until there is something to read.
    pub(crate) fn read(&self, buffer: &mut [u8], timeout: Option<Duration>) -> io::Result<usize> {
        let (handle, size) = (self.0.as_raw_handle(), buffer.len() as u32);
        // SAFETY: the buffer has the size given, and `finish` outlasts its use.
        self.finish(timeout, |it| unsafe {
            ReadFile(handle, buffer.as_mut_ptr(), size, ptr::null_mut(), it)
        })
    }

    pub(crate) fn write(&self, bytes: &[u8], timeout: Option<Duration>) -> io::Result<usize> {
        let (handle, size) = (self.0.as_raw_handle(), bytes.len() as u32);
        // SAFETY: the bytes have the size given, and `finish` outlasts their use.
        self.finish(timeout, |it| unsafe {
            WriteFile(handle, bytes.as_ptr(), size, ptr::null_mut(), it)
        })
    }

    /// Makes the calls that wait in other threads fail.
    pub(crate) fn cancel(&self) {
        // SAFETY: the handle is open.
        unsafe { CancelIoEx(self.0.as_raw_handle(), ptr::null()) };
    }

    /// Starts an operation, and returns when it is done or has been cancelled at its timeout.
    fn finish(
        &self,
        timeout: Option<Duration>,
        start: impl FnOnce(*mut OVERLAPPED) -> BOOL,
    ) -> io::Result<usize> {
        let (handle, done, mut count) = (self.0.as_raw_handle(), event()?, 0);
        let mut operation = OVERLAPPED { hEvent: done.as_raw_handle(), ..OVERLAPPED::default() };
        match check(start(&mut operation)) {
            Err(error) if !is_error(&error, ERROR_IO_PENDING) => return Err(error),
            _ => {}
        }
        // SAFETY: the operation is over once its event is set, and it lives until then.
        unsafe {
            if WaitForSingleObject(done.as_raw_handle(), millis(timeout)) != WAIT_OBJECT_0 {
                CancelIoEx(handle, &operation);
                WaitForSingleObject(done.as_raw_handle(), millis(None));
            }
            check(GetOverlappedResult(handle, &operation, &mut count, 0))?;
        }
        Ok(count as usize)
    }
}
