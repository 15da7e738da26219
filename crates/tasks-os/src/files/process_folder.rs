//! A private folder that lasts as long as its process.
//!
//! The process holds a lock on it. One that is killed cannot delete its own, so others delete the
//! folders whose locks are free.

use std::{fs, io, path::Path, time::Duration};

use tempfile::TempDir;

use super::{is_own, private_temp_folder};
use crate::lock::{FileLock, is_held};

/// A younger folder may not have been locked yet.
const MIN_AGE: Duration = Duration::from_secs(60);

/// A private folder. Dropping it deletes it.
#[derive(Debug)]
pub struct ProcessFolder {
    // Dropped first, since Windows may keep a folder that has an open file.
    _lock: Option<FileLock>,
    folder: TempDir,
}

impl ProcessFolder {
    /// Creates one in `parent`, with a name that begins with `prefix`.
    pub fn create(parent: &Path, prefix: &str) -> io::Result<Self> {
        let folder = private_temp_folder(parent, prefix)?;
        // Where locks do not work, no other process can find this one free, so the folder is safe.
        Ok(Self { _lock: FileLock::of_folder(folder.path()).ok(), folder })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Deletes those that dead processes have left, on a thread of its own.
    pub fn remove_abandoned(parent: &Path, prefix: &'static str) {
        let parent = parent.to_owned();
        let _ = std::thread::Builder::new().spawn(move || remove_unheld(&parent, prefix, MIN_AGE));
    }
}

fn remove_unheld(parent: &Path, prefix: &str, min_age: Duration) {
    let is_old = |meta: &fs::Metadata| {
        meta.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age >= min_age))
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix)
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
    fn only_the_folder_of_a_dead_process_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let alive = ProcessFolder::create(parent.path(), "logs-").unwrap();
        let [dead, other] = ["logs-dead", "other"].map(|name| parent.path().join(name));
        for path in [&dead, &other] {
            crate::files::create_private_folder(path).unwrap();
            drop(FileLock::of_folder(path).unwrap());
        }
        remove_unheld(parent.path(), "logs-", MIN_AGE);
        assert!(dead.exists(), "it is too young");
        remove_unheld(parent.path(), "logs-", Duration::ZERO);
        assert_eq!([alive.path(), &dead, &other].map(Path::exists), [true, false, true]);
    }
}
