//! What this user may do with a file, and who may use a new one.

use std::{
    fs::{File, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::Path,
};

use rustix::fs::{Access, access};
use tempfile::NamedTempFile;

/// Whether this is a file that this user can run.
pub fn is_executable(file: &Path) -> bool {
    access(file, Access::EXEC_OK).is_ok() && file.is_file()
}

/// Fails if this user cannot make `folder` the working folder of a process.
pub fn check_can_enter(folder: &Path) -> io::Result<()> {
    Ok(access(folder, Access::EXEC_OK)?)
}

/// Creates a temporary file in `folder`. Unless it is `private`, it gets the usual permissions.
pub fn temp_file(folder: &Path, private: bool) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(if private { 0o600 } else { 0o666 });
    tempfile::Builder::new().permissions(permissions).tempfile_in(folder)
}

/// Gives a file the permissions of another, and its owner too where this user may.
pub fn copy(from: &Metadata, to: &File) -> io::Result<()> {
    // Only root can change the owner, and only root needs to.
    let _ = fchown(to, Some(from.uid()), Some(from.gid()));
    to.set_permissions(from.permissions())
}
