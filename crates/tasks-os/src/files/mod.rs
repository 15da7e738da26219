//! Files and folders: who may use them, which is which, and the disk that holds them.

#[cfg(unix)]
mod mounts;
mod process_folder;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod working_folder;

use std::{
    fs::{File, OpenOptions},
    io,
    path::{Path, PathBuf},
};

pub use process_folder::ProcessFolder;
pub use system::{
    HOW_TO_MAKE_PRIVATE, bytes_on_disk, check_can_enter, copy_permissions, create_private_folder,
    disk_space, is_deleted, is_executable, is_open_to_others, is_own, link_program,
    network_file_system, private_temp_folder, replace, roaming_folder, temp_file,
};
pub use working_folder::working_folder;

/// Opens a file. If `options` create it, it and its missing folders are for this user alone. On
/// Windows a file is as private as its folder.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    match (options.open(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            create_private_folder(folder)?;
            options.open(path)
        }
        (opened, _) => opened,
    }
}

/// The absolute path with no links in it. Unlike [`Path::canonicalize`], it has the form that
/// shells and people use on Windows.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = dunce::canonicalize(path)?;
    // A folder on a network has that form only under its drive letter, if it has one.
    if real.to_string_lossy().starts_with(r"\\?\UNC\") {
        std::path::absolute(path)
    } else {
        Ok(real)
    }
}

/// Shortens the file at `path`, which is open for appending. Windows needs another handle for that.
pub fn truncate(file: &File, path: &Path, length: u64) -> io::Result<()> {
    if cfg!(windows) {
        File::options().write(true).open(path)?.set_len(length)
    } else {
        file.set_len(length)
    }
}

/// Tells a file that this process keeps open from another that later has the same path. Windows lets
/// nobody replace a database that is in use, so there all have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    /// The id and the length of the file or folder at this path. It is not opened, since closing it
    /// would drop this process's locks on it.
    pub fn with_length(path: &Path) -> io::Result<(Self, u64)> {
        system::id_and_length(path)
    }
}

/// The size of a disk, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    /// What this user can still write.
    pub free: u64,
    /// The whole disk.
    pub total: u64,
}
