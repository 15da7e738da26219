//! Listing the files of a git work tree, and finding those that have changed since.
//!
//! This reads ignore files and the files' times and sizes. It never runs git, so nothing that a
//! repository configures can run.

use std::{
    collections::HashMap,
    fs,
    path::{MAIN_SEPARATOR, Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, Instant, SystemTime},
};

use ignore::WalkBuilder;
use tokio::sync::Mutex;

use crate::offload;

/// A tree that takes longer to list, or has more files, is not checked.
pub(crate) const LISTING_TIME: Duration = Duration::from_secs(1);
const MAX_FILES: usize = 250_000;

/// The files of a tree that are not ignored.
pub(crate) struct Listing {
    root: PathBuf,
    began: SystemTime,
    ended: SystemTime,
    /// There are none if the tree is too large.
    files: Option<Vec<File>>,
}

struct File {
    /// From the root, with `/` between its parts.
    path: Box<str>,
    modified: SystemTime,
    size: u64,
}

impl Listing {
    /// A listing of the work tree that `folder` lies in, made after `time`. Tasks that start
    /// together share one.
    pub(crate) async fn shared(folder: PathBuf, time: SystemTime) -> Option<Arc<Self>> {
        static LATEST: Mutex<Weak<Listing>> = Mutex::const_new(Weak::new());
        let root = offload(move || root_of(&folder)).await.ok()??;
        let mut latest = LATEST.lock().await;
        if let Some(listing) = latest.upgrade().filter(|it| it.root == root && it.began >= time) {
            return Some(listing);
        }
        let listing = tokio::time::timeout(2 * LISTING_TIME, offload(move || Self::of(root)));
        let listing = Arc::new(listing.await.ok()?.ok()?);
        *latest = Arc::downgrade(&listing);
        Some(listing)
    }

    fn of(root: PathBuf) -> Self {
        let (began, files) = (SystemTime::now(), files_under(&root));
        Self { root, began, ended: SystemTime::now(), files }
    }

    /// The sorted paths of the files that were edited or added since `time`, which is before this
    /// listing, or were deleted since this listing. It lists the tree again.
    pub(crate) fn changed_since(&self, time: SystemTime) -> Option<Vec<String>> {
        let before = self.files.as_ref()?.iter().map(|file| (&*file.path, file));
        let (mut before, mut changed): (HashMap<_, _>, _) = (before.collect(), Vec::new());
        for file in files_under(&self.root)? {
            // A time after the listing comes from a wrong clock, and tells nothing.
            let is_same = before.remove(&*file.path).is_some_and(|old| {
                (old.modified, old.size) == (file.modified, file.size)
                    && !(time..=self.ended).contains(&old.modified)
            });
            changed.extend((!is_same).then(|| file.path.into_string()));
        }
        // A file that is still there has only come to be ignored.
        let is_gone = |path: &&str| fs::symlink_metadata(self.root.join(path)).is_err();
        changed.extend(before.into_keys().filter(is_gone).map(String::from));
        changed.sort_unstable();
        Some(changed)
    }
}

fn root_of(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find(|folder| folder.join(".git").exists()).map(PathBuf::from)
}

fn files_under(root: &Path) -> Option<Vec<File>> {
    let (began, mut files) = (Instant::now(), Vec::new());
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).ignore(false).parents(false).current_dir(root);
    // What cannot be read is left out of both listings alike.
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build().flatten() {
        if began.elapsed() > LISTING_TIME || files.len() == MAX_FILES {
            return None;
        }
        let is_folder = entry.file_type().is_some_and(|it| it.is_dir());
        let Some(found) = (!is_folder).then(|| entry.metadata().ok()).flatten() else { continue };
        // Git keeps no socket and no FIFO.
        if found.is_file() || found.is_symlink() {
            let path = entry.path().strip_prefix(root).ok()?.to_string_lossy();
            let path = path.replace(MAIN_SEPARATOR, "/").into();
            files.push(File { path, modified: found.modified().ok()?, size: found.len() });
        }
    }
    files.shrink_to_fit();
    Some(files)
}
