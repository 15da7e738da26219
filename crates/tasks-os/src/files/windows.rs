//! Files on Windows.

use std::{
    env,
    fs::{self, File, Metadata},
    io,
    os::windows::{fs::OpenOptionsExt, io::AsRawHandle},
    path::{self, Component, Path, PathBuf, Prefix},
    ptr,
};

use tempfile::{NamedTempFile, TempDir};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, CreateDirectoryW, FILE_FLAG_BACKUP_SEMANTICS, GetDiskFreeSpaceExW,
    GetFileAttributesExW, GetFileExInfoStandard, GetFileInformationByHandle, READ_CONTROL,
    WIN32_FILE_ATTRIBUTE_DATA,
};

use super::{DiskSpace, FileId};
use crate::win32::{
    access::{self, Access},
    check, wide,
};

/// Advice for a folder that [`is_open_to_others`].
pub const HOW_TO_MAKE_PRIVATE: &str =
    "choose a folder that does not exist yet, or one in your profile";

/// Creates a folder and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let path = path::absolute(path)?;
    let missing: Vec<_> = path.ancestors().take_while(|it| !it.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        let text = wide(folder);
        // SAFETY: the path ends in NUL.
        let create = |private: &_| check(unsafe { CreateDirectoryW(text.as_ptr(), private) });
        // Another process may have been first.
        access::private(create).or_else(|error| folder.is_dir().then_some(()).ok_or(error))?;
    }
    Ok(())
}

/// Creates a folder in `parent`, for this user alone. Dropping the result deletes it.
pub fn private_temp_folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    // `tempfile` cannot set who may use a folder, so it only chooses the name.
    let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent)?;
    fs::remove_dir(folder.path())?;
    create_private_folder(folder.path())?;
    is_own(folder.path()).then_some(folder).ok_or(io::ErrorKind::AlreadyExists.into())
}

/// Makes `link` run `program`, unless it does so already. A symbolic link needs a privilege here, so
/// this is a copy.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    let version = |path| fs::metadata(path).and_then(|it| Ok((it.len(), it.modified()?)));
    let (size, modified) = version(program)?;
    if version(link).is_ok_and(|it| it == (size, modified)) {
        return Ok(());
    }
    let mut copy = NamedTempFile::new_in(link.parent().unwrap_or(link))?;
    io::copy(&mut File::open(program)?, &mut copy)?;
    copy.as_file().set_modified(modified)?;
    // A copy that runs cannot be replaced, and may be the one that another process has just made.
    copy.persist(link).map(drop).or_else(|it| link.exists().then_some(()).ok_or(it.error))
}

/// Creates a temporary file in `folder`. It is as private as that folder.
pub fn temp_file(folder: &Path, _private: bool) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
}

/// Does nothing: a file here takes its permissions from its folder.
pub fn copy_permissions(_: &Metadata, _: &File) -> io::Result<()> {
    Ok(())
}

/// Whether this user owns the file or folder.
pub fn is_own(path: &Path) -> bool {
    open(path, READ_CONTROL).and_then(Access::of).is_ok_and(|it| it.is_own)
}

/// Whether other users have any access to a file or folder.
pub fn is_open_to_others(path: &Path) -> io::Result<bool> {
    Ok(Access::of(open(path, READ_CONTROL)?)?.is_open_to_others)
}

/// Whether this is a file that this user can run.
pub fn is_executable(file: &Path) -> bool {
    let is_known = |extension| {
        ["exe", "com", "bat", "cmd"].iter().any(|it| it.eq_ignore_ascii_case(extension))
    };
    // An app from the Store is a link that cannot be followed, only run.
    let exists = || file.symlink_metadata().is_ok_and(|it| !it.is_dir());
    file.extension().and_then(|it| it.to_str()).is_some_and(is_known) && exists()
}

/// Fails if this user cannot make `folder` the working folder of a process.
pub fn check_can_enter(folder: &Path) -> io::Result<()> {
    open(folder, 0).map(drop)
}

pub(super) fn id_and_length(path: &Path) -> io::Result<(FileId, u64)> {
    let (path, mut file) = (wide(path), WIN32_FILE_ATTRIBUTE_DATA::default());
    // SAFETY: the path ends in NUL, and the struct is the one that is asked for.
    check(unsafe {
        GetFileAttributesExW(path.as_ptr(), GetFileExInfoStandard, (&raw mut file).cast())
    })?;
    Ok((FileId(0, 0), u64::from(file.nFileSizeHigh) << 32 | u64::from(file.nFileSizeLow)))
}

/// Whether an open file has been deleted, so that nobody else can read it.
pub fn is_deleted(file: &File, _: &Metadata) -> bool {
    let mut information = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open.
    let is_known =
        unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut information) } != 0;
    is_known && information.nNumberOfLinks == 0
}

/// Renames a file over another, which may be open. Only NTFS does that in one step.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).or_else(|_| {
        let aside = to.with_extension(format!("{:08x}", fastrand::u32(..)));
        fs::rename(to, &aside)?;
        fs::rename(from, to).inspect_err(|_| drop(fs::rename(&aside, to)))?;
        let _ = fs::remove_file(aside);
        Ok(())
    })
}

/// Where programs keep their settings on Windows. Other systems have no such folder.
pub fn roaming_folder() -> Option<PathBuf> {
    env::var_os("APPDATA")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(r"AppData\Roaming")))
}

/// The size of the disk that holds a file, if its file system tells.
pub fn disk_space(file: &Path) -> Option<DiskSpace> {
    let (folder, mut disk) = (wide(file.parent()?), DiskSpace { free: 0, total: 0 });
    // SAFETY: the path ends in NUL.
    check(unsafe {
        GetDiskFreeSpaceExW(folder.as_ptr(), &mut disk.free, &mut disk.total, ptr::null_mut())
    })
    .ok()?;
    Some(disk)
}

/// The disk space that a file takes.
pub fn bytes_on_disk(file: &Metadata) -> u64 {
    file.len()
}

/// The kind of the network file system that holds `path`. `None` if it is local.
pub fn network_file_system(path: &Path) -> Option<&'static str> {
    let real = path.canonicalize().ok()?;
    let Component::Prefix(root) = real.components().next()? else { return None };
    matches!(root.kind(), Prefix::VerbatimUNC(..)).then_some("a share")
}

/// Opens a file or a folder, with no right to its contents.
fn open(path: &Path, access: u32) -> io::Result<File> {
    File::options().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}
