//! Files and folders: who may use them, which is which, and the disk that holds them.

mod disk;
mod working_folder;

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::Path,
};

use rustix::fs::{Access, access};
use tempfile::{NamedTempFile, TempDir};

pub use disk::{DiskSpace, bytes_on_disk, disk_space, network_file_system};
pub use working_folder::working_folder;

/// Creates a folder and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Creates a folder in `parent`, for this user alone. Dropping the result deletes it.
pub fn private_temp_folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(prefix).permissions(private).tempdir_in(parent)
}

/// Opens a file. If `options` create it, it and its missing folders are for this user alone.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    match (options.mode(0o600).open(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            create_private_folder(folder)?;
            options.open(path)
        }
        (opened, _) => opened,
    }
}

/// Creates a temporary file in `folder`. Unless it is `private`, it gets the usual permissions.
pub fn temp_file(folder: &Path, private: bool) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(if private { 0o600 } else { 0o666 });
    tempfile::Builder::new().permissions(permissions).tempfile_in(folder)
}

/// Gives a file the permissions of another, and its owner too where this user may.
pub fn copy_permissions(from: &Metadata, to: &File) -> io::Result<()> {
    // Only root can change the owner, and only root needs to.
    let _ = fchown(to, Some(from.uid()), Some(from.gid()));
    to.set_permissions(from.permissions())
}

/// Whether this user owns the file.
pub fn is_own(file: &Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw()
}

/// Whether other users have any access to a file or folder.
pub fn is_open_to_others(file: &Metadata) -> bool {
    file.mode() & 0o077 != 0
}

/// Whether this is a file that this user can run.
pub fn is_executable(file: &Path) -> bool {
    access(file, Access::EXEC_OK).is_ok() && file.is_file()
}

/// Fails if this user cannot make `folder` the working folder of a process.
pub fn check_can_enter(folder: &Path) -> io::Result<()> {
    Ok(access(folder, Access::EXEC_OK)?)
}

/// Tells a file from another that later has the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    /// The id of this file.
    pub fn of(file: &Metadata) -> Self {
        Self(file.dev(), file.ino())
    }
}

/// Whether an open file has been deleted, so that nobody else can read it.
pub fn is_deleted(file: &Metadata) -> bool {
    file.nlink() == 0
}
