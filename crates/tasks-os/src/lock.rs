//! File locks that show whether a process lives.
//!
//! The system releases a lock when its process dies. Unlike a heartbeat, that is right about a
//! laptop that slept. Unlike a pid, it is never another process's, in any PID namespace.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
};

use crate::files::open_private;

/// Windows cannot lock a folder, so there this file in it is locked.
const IN_FOLDER: &str = "lock";

/// An exclusive lock on a file. Dropping it releases the lock, and leaves the file.
#[derive(Debug)]
pub struct FileLock {
    _file: File,
}

impl FileLock {
    /// Creates a private file and its folders if they are missing, and locks it without waiting.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = open_private(path, File::options().write(true).create(true))?;
        file.try_lock()?;
        Ok(Self { _file: file })
    }

    /// Locks a folder that exists, without waiting.
    pub fn of_folder(path: &Path) -> io::Result<Self> {
        if cfg!(windows) {
            return Self::acquire(&path.join(IN_FOLDER));
        }
        let file = File::open(path)?;
        file.try_lock()?;
        Ok(Self { _file: file })
    }
}

/// Whether some process holds the lock on a file or folder. A missing file is an error, and says
/// nothing about its holder.
pub fn is_held(path: &Path) -> io::Result<bool> {
    let path = if cfg!(windows) && path.is_dir() { &path.join(IN_FOLDER) } else { path };
    // A shared lock, so that two processes that ask at once do not take each other for the holder.
    match File::open(path)?.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
