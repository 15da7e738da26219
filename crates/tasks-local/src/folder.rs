//! The private temporary folder for logs.
//!
//! A registry holds a lock on its folder. A host that is killed cannot delete its own, so each
//! process deletes the folders whose locks are free.

use std::{fs, io, path::Path, sync::Once, time::Duration};

use tasks_core::{Error, Result};
use tasks_os::{
    files::{is_own, private_temp_folder},
    lock::{FileLock, is_held},
};
use tempfile::TempDir;

const PREFIX: &str = "tasks-logs-";

/// A younger folder may not have been locked yet.
const MIN_AGE: Duration = Duration::from_secs(60);

pub(crate) struct LogFolder {
    // Dropped first, since Windows may keep a folder that has an open file.
    _lock: Option<FileLock>,
    folder: TempDir,
}

impl LogFolder {
    pub(crate) fn create() -> Result<Self> {
        static CLEAN_UP: Once = Once::new();
        let parent = std::env::temp_dir();
        let this = Self::create_in(&parent).map_err(|error| {
            Error::unavailable(format!(
                "cannot make a folder for logs in {}: {error}; set TMPDIR to a writable folder",
                parent.display()
            ))
        })?;
        CLEAN_UP.call_once(|| {
            let _ = std::thread::Builder::new().spawn(move || remove_abandoned(&parent, MIN_AGE));
        });
        Ok(this)
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        let folder = private_temp_folder(parent, PREFIX)?;
        // Where locks do not work, no other process can find this one free, so the folder is safe.
        Ok(Self { _lock: FileLock::of_folder(folder.path()).ok(), folder })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned(parent: &Path, min_age: Duration) {
    let is_old = |meta: &fs::Metadata| {
        meta.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age >= min_age))
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|meta| meta.is_dir() && is_old(&meta))
            && is_own(&entry.path())
            && is_held(&entry.path()).is_ok_and(|is_held| !is_held)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_of_a_dead_host_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let alive = LogFolder::create_in(parent.path()).unwrap();
        let [dead, other] = ["tasks-logs-dead", "other"].map(|name| parent.path().join(name));
        for path in [&dead, &other] {
            tasks_os::files::create_private_folder(path).unwrap();
            drop(FileLock::of_folder(path).unwrap());
        }
        remove_abandoned(parent.path(), MIN_AGE);
        assert!(dead.exists(), "it is too young");
        remove_abandoned(parent.path(), Duration::ZERO);
        assert_eq!([alive.path(), &dead, &other].map(Path::exists), [true, false, true]);
    }
}
