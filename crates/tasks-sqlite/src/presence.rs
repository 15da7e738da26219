//! Which processes use the store, and where to reach them.
//!
//! A process is alive for exactly as long as it holds its file lock. Unlike a heartbeat, that is
//! right about a laptop that slept; unlike a pid, it is never someone else's.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            fs::{OpenOptionsExt, PermissionsExt},
            net::UnixListener,
        },
    },
    path::PathBuf,
};

use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketType};
use tasks_engine::create_private_folder;

/// The longest socket path that every Unix takes.
const MAX_SOCKET_PATH: usize = 100;

/// This process's entry in the folder `run`. Whoever next finds its lock free removes it.
/// Every method blocks briefly.
pub(crate) struct Presence {
    name: String,
    path: PathBuf,
    folder: File,
    _lock: File,
}

impl Presence {
    pub(crate) fn enter(path: PathBuf) -> io::Result<(Self, UnixListener)> {
        create_private_folder(&path)?;
        let name = format!("{}-{:012x}", std::process::id(), fastrand::u64(..1 << 48));
        // It gets its real name only once it is locked, or another process could take it for dead.
        let draft = path.join(format!("{name}.new"));
        let lock = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        lock.try_lock()?;
        fs::rename(draft, path.join(format!("{name}.lock")))?;

        let this = Self { name, folder: File::open(&path)?, path, _lock: lock };
        let socket = this.socket(&this.name);
        let listener = UnixListener::bind(&socket)?;
        fs::set_permissions(socket, Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        Ok((this, listener))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// A path to a process's socket that fits a socket address.
    pub(crate) fn socket(&self, name: &str) -> PathBuf {
        let path = self.file(name, "sock");
        if path.as_os_str().len() <= MAX_SOCKET_PATH || !cfg!(target_os = "linux") {
            return path;
        }
        format!("/proc/self/fd/{}/{name}.sock", self.folder.as_raw_fd()).into()
    }

    /// Tells a process that something changed, by connecting and leaving. If its queue is full, it
    /// has wake-ups enough.
    pub(crate) fn wake(&self, name: &str) {
        let connect = || {
            let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
            rustix::io::ioctl_fionbio(&socket, true)?;
            rustix::net::connect(&socket, &SocketAddrUnix::new(self.socket(name))?)?;
            // Closing is not enough, if a process that is being spawned has inherited it.
            rustix::net::shutdown(socket, Shutdown::Both)
        };
        let _ = connect();
    }

    pub(crate) fn is_dead(&self, name: &str) -> bool {
        // The probe's lock is shared, so that two probes do not take each other for the owner.
        match File::open(self.file(name, "lock")).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => true,
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => false,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }

    /// Every process that has an entry.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries
            .filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".lock")?.into()))
            .collect()
    }

    pub(crate) fn remove(&self, name: &str) {
        for extension in ["sock", "lock"] {
            let _ = fs::remove_file(self.file(name, extension));
        }
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.path.join(format!("{name}.{extension}"))
    }
}
