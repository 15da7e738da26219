//! Files on Linux and macOS.

use std::{
    fs::{self, DirBuilder, File, Metadata, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use rustix::fs::{Access, access};
use tempfile::{NamedTempFile, TempDir};

pub use super::mounts::network_file_system;
use super::{DiskSpace, FileId};

/// Advice for a folder that [`is_open_to_others`].
pub const HOW_TO_MAKE_PRIVATE: &str = "run chmod 700 on it";

/// Creates a folder and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Creates a folder in `parent`, for this user alone. Dropping the result deletes it.
pub fn private_temp_folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(prefix).permissions(private).tempdir_in(parent)
}

/// Makes `link` run `program`, unless it does so already.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    match std::os::unix::fs::symlink(program, link) {
        Err(_) if fs::read_link(link).is_ok_and(|target| target == program) => Ok(()),
        linked => linked,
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

/// Whether this user owns the file or folder.
pub fn is_own(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.uid() == rustix::process::geteuid().as_raw())
}

/// Whether other users have any access to a file or folder.
pub fn is_open_to_others(path: &Path) -> io::Result<bool> {
    Ok(path.metadata()?.mode() & 0o077 != 0)
}

/// Whether this is a file that this user can run.
pub fn is_executable(file: &Path) -> bool {
    access(file, Access::EXEC_OK).is_ok() && file.is_file()
}

/// Fails if this user cannot make `folder` the working folder of a process.
pub fn check_can_enter(folder: &Path) -> io::Result<()> {
    Ok(access(folder, Access::EXEC_OK)?)
}

pub(super) fn id_and_length(path: &Path) -> io::Result<(FileId, u64)> {
    path.metadata().map(|file| (FileId(file.dev(), file.ino()), file.len()))
}

/// Whether an open file has been deleted, so that nobody else can read it.
pub fn is_deleted(_: &File, metadata: &Metadata) -> bool {
    metadata.nlink() == 0
}

/// Renames a file over another, which may be open.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Where programs keep their settings on Windows. Other systems have no such folder.
pub fn roaming_folder() -> Option<PathBuf> {
    None
}

/// The size of the disk that holds a file, if its file system tells.
pub fn disk_space(file: &Path) -> Option<DiskSpace> {
    let disk = rustix::fs::statvfs(file).ok().filter(|disk| disk.f_blocks > 0)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    Some(DiskSpace { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
}

/// The disk space that a file takes. That is less than its length if it has holes.
pub fn bytes_on_disk(file: &Metadata) -> u64 {
    file.blocks() * 512
}
