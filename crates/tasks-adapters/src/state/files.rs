//! Naming, writing and removing small private files.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tasks_os::files::open_private;

/// A file name for any text. It is FNV-1a, because every version must find the same file.
pub(super) fn name_for(text: &str) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// Replaces a file in one step, so that no reader sees half of it.
pub(super) fn write(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_extension(format!("draft-{}", std::process::id()));
    let written = open_private(&draft, File::options().write(true).create(true).truncate(true))?
        .write_all(text.as_bytes());
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })
}

/// How long ago a file was written.
pub(super) fn age(path: &Path) -> Option<Duration> {
    Some(fs::metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

pub(super) fn list(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes a folder's files that are older than `max_age`, and the oldest of over `max_files`.
pub(super) fn sweep(folder: &Path, max_files: usize, max_age: Duration) {
    let mut files: Vec<(SystemTime, PathBuf)> = list(folder)
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
        .collect();
    files.sort();
    for (newer, (written, path)) in files.iter().rev().enumerate() {
        if newer >= max_files || written.elapsed().is_ok_and(|age| age > max_age) {
            let _ = fs::remove_file(path);
        }
    }
}
