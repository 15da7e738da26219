//! Local connections as Unix sockets.

use std::{
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::{self, fs::PermissionsExt},
    },
    path::{Path, PathBuf},
};

use rustix::net::{AddressFamily, SendFlags, Shutdown, SocketAddrUnix, SocketType};
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{UnixListener, UnixStream},
};

/// The longest socket path that every Unix takes.
const MAX_PATH: usize = 100;

/// Takes connections from this user's processes.
#[derive(Debug)]
pub struct Listener(UnixListener);

impl Listener {
    /// Listens at `address`, in place of whatever was there. Call it within a tokio runtime.
    pub fn bind(address: &Path) -> io::Result<Self> {
        let _ = fs::remove_file(address);
        let listener = unix::net::UnixListener::bind(ShortPath::to(address)?.path)?;
        fs::set_permissions(address, Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        UnixListener::from_std(listener).map(Self)
    }

    /// The next connection. Cancel-safe.
    pub async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        Ok(self.0.accept().await?.0)
    }
}

/// Connects to a [`Listener`], or to another program's local socket.
pub async fn connect(
    address: &Path,
) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
    let short = ShortPath::to(address)?;
    UnixStream::connect(&short.path).await
}

/// As [`send`](super::send), without ever waiting. It fails if the listener has too many connections
/// queued, and sends only the start of a message that is too long for the system's buffer.
pub fn send_now(address: &Path, message: &[u8]) -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    let short = ShortPath::to(address)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(&short.path)?)?;
    #[cfg(target_os = "linux")]
    let flags = SendFlags::NOSIGNAL;
    #[cfg(not(target_os = "linux"))]
    let flags = SendFlags::empty();
    let sent = rustix::net::send(&socket, message, flags);
    // Closing is not enough, if a process that is being spawned has inherited the socket.
    rustix::net::shutdown(socket, Shutdown::Both)?;
    Ok(sent.map(drop)?)
}

/// A path to a socket that fits a socket address, and is valid while this lives.
struct ShortPath {
    path: PathBuf,
    _folder: Option<File>,
    _link: Option<TempDir>,
}

impl ShortPath {
    fn to(address: &Path) -> io::Result<Self> {
        let mut short = Self { path: address.into(), _folder: None, _link: None };
        let is_long = address.as_os_str().len() > MAX_PATH;
        let Some((folder, name)) = address.parent().zip(address.file_name()).filter(|_| is_long)
        else {
            return Ok(short);
        };
        if crate::uses_linux() {
            let folder = short._folder.insert(File::open(folder)?);
            short.path = format!("/proc/self/fd/{}", folder.as_raw_fd()).into();
        } else {
            // Not in `TMPDIR`, which on macOS takes half of the room.
            let holder = crate::files::private_temp_folder("/tmp".as_ref(), "tasks-")?;
            short.path = short._link.insert(holder).path().join("to");
            unix::fs::symlink(std::path::absolute(folder)?, &short.path)?;
        }
        short.path.push(name);
        Ok(short)
    }
}
