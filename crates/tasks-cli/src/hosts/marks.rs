//! Small facts about a conversation that one hook leaves for the next, or for a waker.
//!
//! Each is a file under `hosts/marks`. They only tune when a notice is delivered, so a mark that
//! cannot be written or read counts as absent.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tasks_core::Owner;

const MAX_MARKS: usize = 1_000;
const KEEP_FOR: Duration = Duration::from_secs(8 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    /// A turn is running. Each of its hooks sets this anew.
    Busy,
    /// The conversation was compacted, and has not had the digest since.
    Digest,
    /// The process that set this is the one waiter.
    Waiter,
}

/// One owner's marks.
#[derive(Debug)]
pub(crate) struct Marks {
    stem: PathBuf,
}

impl Marks {
    pub(crate) fn new(home: &Path, owner: &Owner) -> Self {
        // FNV-1a: an owner's name can be any text, and every version must find the same file.
        let hash = owner.as_str().bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        });
        Self { stem: folder(home).join(format!("{hash:016x}")) }
    }

    pub(crate) fn set(&self, mark: Mark) {
        if let Err(error) = write_private(&self.path(mark), &std::process::id().to_string()) {
            tracing::debug!("cannot write {}: {error}", self.path(mark).display());
        }
    }

    /// Removes the mark, and tells whether it was there.
    pub(crate) fn clear(&self, mark: Mark) -> bool {
        fs::remove_file(self.path(mark)).is_ok()
    }

    /// How long ago the mark was set.
    pub(crate) fn age(&self, mark: Mark) -> Option<Duration> {
        Some(fs::metadata(self.path(mark)).ok()?.modified().ok()?.elapsed().unwrap_or_default())
    }

    /// Whether a process other than this one set the mark last.
    pub(crate) fn is_anothers(&self, mark: Mark) -> bool {
        fs::read_to_string(self.path(mark)).is_ok_and(|pid| pid != std::process::id().to_string())
    }

    fn path(&self, mark: Mark) -> PathBuf {
        self.stem.with_extension(format!("{mark:?}").to_lowercase())
    }

    /// Removes every owner's old marks, and the oldest of too many.
    pub(super) fn sweep(home: &Path) {
        let entries = fs::read_dir(folder(home)).into_iter().flatten().flatten();
        let mut marks: Vec<(SystemTime, PathBuf)> = entries
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        marks.sort();
        for (newer, (set_at, path)) in marks.iter().rev().enumerate() {
            if newer >= MAX_MARKS || set_at.elapsed().is_ok_and(|age| age > KEEP_FOR) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn folder(home: &Path) -> PathBuf {
    home.join("hosts/marks")
}

/// Replaces a file of the state folder in one step, so that no reader sees half of it.
pub(super) fn write_private(path: &Path, text: &str) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let draft = path.with_extension(format!("draft-{}", std::process::id()));
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft);
    file?.write_all(text.as_bytes()).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_bounds_marks_by_age_and_number() {
        let home = tempfile::tempdir().unwrap();
        let marks = |number: usize| Marks::new(home.path(), &Owner::new(format!("../{number}")));
        let count = || fs::read_dir(folder(home.path())).unwrap().count();
        (0..2).for_each(|number| marks(number).set(Mark::Busy));
        let old = fs::File::open(marks(0).path(Mark::Busy)).unwrap();
        old.set_modified(SystemTime::now() - 2 * KEEP_FOR).unwrap();
        Marks::sweep(home.path());
        assert!(marks(0).age(Mark::Busy).is_none() && marks(1).age(Mark::Busy).is_some());

        (0..MAX_MARKS + 5).for_each(|number| marks(number).set(Mark::Busy));
        Marks::sweep(home.path());
        assert_eq!(count(), MAX_MARKS);
    }
}
