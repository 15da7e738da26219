//! Files and folders that only this user can read, and the disk that holds them.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use tempfile::TempDir;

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

/// Whether this user owns the file.
pub fn is_own(file: &Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw()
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

/// The size of a disk, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    /// What this user can still write.
    pub free: u64,
    /// The whole disk.
    pub total: u64,
}

/// The size of the disk that holds a file, if its file system tells.
pub fn disk_space(file: &File) -> Option<DiskSpace> {
    let disk = rustix::fs::fstatvfs(file).ok().filter(|disk| disk.f_blocks > 0)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    Some(DiskSpace { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
}
