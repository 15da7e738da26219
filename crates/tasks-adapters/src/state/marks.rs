//! Small facts about a conversation that one hook leaves for the next, or for a waker.
//!
//! Each is a file under `hosts/marks`. They only tune when a notice is delivered, so a mark that
//! cannot be written or read counts as absent.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tasks_core::Owner;

use super::files;

const MAX_MARKS: usize = 1_000;
const KEEP_FOR: Duration = Duration::from_secs(8 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    /// A turn is running. Each of its hooks sets this anew.
    Busy,
    /// The conversation was compacted, and has not had the digest since.
    Digest,
    /// The process id of the one waiter.
    Waiter,
    /// How many times in a row a hook has kept the turn open.
    Continued,
}

/// One owner's marks.
#[derive(Debug)]
pub(crate) struct Marks {
    stem: PathBuf,
}

impl Marks {
    pub(crate) fn new(state_folder: &Path, owner: &Owner) -> Self {
        Self { stem: folder(state_folder).join(files::name_for(owner.as_str())) }
    }

    /// Sets a mark that holds no number, or makes it new. The latter replaces no file, and so is quick.
    pub(crate) fn set(&self, mark: Mark) {
        let file = fs::File::options().write(true).open(self.path(mark));
        if file.and_then(|file| file.set_modified(SystemTime::now())).is_err() {
            self.set_to(mark, 0);
        }
    }

    pub(crate) fn set_to(&self, mark: Mark, number: u32) {
        if let Err(error) = files::write(&self.path(mark), &number.to_string()) {
            tracing::debug!("cannot write {}: {error}", self.path(mark).display());
        }
    }

    pub(crate) fn number(&self, mark: Mark) -> Option<u32> {
        fs::read_to_string(self.path(mark)).ok()?.parse().ok()
    }

    /// Removes the mark, and tells whether it was there.
    pub(crate) fn clear(&self, mark: Mark) -> bool {
        fs::remove_file(self.path(mark)).is_ok()
    }

    /// How long ago the mark was set.
    pub(crate) fn age(&self, mark: Mark) -> Option<Duration> {
        files::age(&self.path(mark))
    }

    /// Whether the mark holds the id of a process other than this one.
    pub(crate) fn is_set_by_another_process(&self, mark: Mark) -> bool {
        self.number(mark).is_some_and(|pid| pid != std::process::id())
    }

    fn path(&self, mark: Mark) -> PathBuf {
        self.stem.with_extension(format!("{mark:?}").to_lowercase())
    }

    /// Removes every owner's old marks, and the oldest of too many.
    pub(super) fn sweep(state_folder: &Path) {
        files::sweep(&folder(state_folder), MAX_MARKS, KEEP_FOR);
    }
}

fn folder(state_folder: &Path) -> PathBuf {
    state_folder.join("hosts/marks")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_bounds_marks_by_age_and_number() {
        let state_folder = tempfile::tempdir().unwrap();
        let marks =
            |number: usize| Marks::new(state_folder.path(), &Owner::new(format!("../{number}")));
        let count = || fs::read_dir(folder(state_folder.path())).unwrap().count();
        (0..2).for_each(|number| marks(number).set(Mark::Busy));
        let old = fs::File::options().write(true).open(marks(0).path(Mark::Busy)).unwrap();
        old.set_modified(SystemTime::now() - 2 * KEEP_FOR).unwrap();
        drop(old);
        Marks::sweep(state_folder.path());
        assert!(marks(0).age(Mark::Busy).is_none() && marks(1).age(Mark::Busy).is_some());

        (0..MAX_MARKS + 5).for_each(|number| marks(number).set(Mark::Busy));
        Marks::sweep(state_folder.path());
        assert_eq!(count(), MAX_MARKS);
    }
}
