//! Listing the files of a git work tree, and finding those that have changed since.
//!
//! A file counts as changed if its time, size or permissions have. Its contents are never read.

mod git;

use std::{
    collections::HashMap,
    fs::{self, Permissions},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    time::{Duration, SystemTime},
};

use tasks_core::backend::offload_steps;
use tokio::{sync::OnceCell, time::timeout};

use crate::{engine::lock, offload};

/// A tree that takes longer to list, or has more files, is not checked.
pub(crate) const LISTING_TIME: Duration = Duration::from_secs(1);
const MAX_FILES: usize = 250_000;

/// The files of a tree that are not ignored.
pub(crate) struct Listing {
    root: PathBuf,
    began: SystemTime,
    /// There are none if the tree is too large, or git cannot list it.
    files: OnceCell<Option<Vec<File>>>,
}

#[derive(PartialEq)]
struct File {
    /// From the root, with `/` between its parts.
    path: String,
    modified: SystemTime,
    size: u64,
    permissions: Permissions,
}

/// The root of the work tree that a folder lies in. It blocks.
pub(crate) fn root_of(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find(|folder| folder.join(".git").exists()).map(PathBuf::from)
}

impl Listing {
    /// A listing that was begun after `time`. Tasks that start together share one.
    pub(crate) async fn shared(root: PathBuf, time: SystemTime) -> Arc<Self> {
        static LATEST: Mutex<Weak<Listing>> = Mutex::new(Weak::new());
        let listing = {
            let mut latest = lock(&LATEST);
            let shared = latest.upgrade().filter(|it| it.root == root && it.began >= time);
            let listing = shared.unwrap_or_else(|| {
                Arc::new(Self { root, began: SystemTime::now(), files: OnceCell::new() })
            });
            *latest = Arc::downgrade(&listing);
            listing
        };
        listing.files.get_or_init(|| files_under(&listing.root)).await;
        listing
    }

    /// The sorted paths of the files that were edited or added since `time`, which is before this
    /// listing, or were deleted since this listing. It lists the tree again.
    pub(crate) async fn changed_since(self: Arc<Self>, time: SystemTime) -> Option<Vec<String>> {
        self.files.get()?.as_ref()?;
        let now = files_under(&self.root).await?;
        offload(move || self.compare(now, time)).await.ok()
    }

    fn compare(&self, now: Vec<File>, time: SystemTime) -> Vec<String> {
        let before = self.files.get().into_iter().flatten().flatten();
        let mut before: HashMap<_, _> = before.map(|file| (&*file.path, file)).collect();
        // A time that has yet to come is from a wrong clock, and tells nothing.
        let meanwhile = time..=SystemTime::now();
        let (mut changed, mut old_but_new_here) = (Vec::new(), Vec::new());
        for file in now {
            match before.remove(&*file.path) {
                _ if meanwhile.contains(&file.modified) => changed.push(file.path),
                Some(old) if *old == file => {}
                Some(_) => changed.push(file.path),
                None => old_but_new_here.push(file.path),
            }
        }
        // Those were moved here, unless they have only ceased to be ignored.
        if !changed.iter().any(|path| path.ends_with(".gitignore")) {
            changed.extend(old_but_new_here);
        }
        // A file that is still there has only come to be ignored.
        let is_gone = |path: &&str| fs::symlink_metadata(self.root.join(path)).is_err();
        changed.extend(before.into_keys().filter(is_gone).map(String::from));
        changed.sort_unstable();
        changed
    }
}

/// The files of a tree and of its submodules, unless that takes too long.
async fn files_under(root: &Path) -> Option<Vec<File>> {
    let list = async {
        let (mut files, mut trees) = (Vec::new(), vec![String::new()]);
        while let Some(tree) = trees.pop() {
            // A submodule that git cannot list does not hide the rest.
            let paths = git::paths(&root.join(&tree)).await;
            let (paths, root) = (paths.or((!tree.is_empty()).then(Vec::new))?, root.to_owned());
            if files.len() + paths.len() > MAX_FILES {
                return None;
            }
            let read = move |is_dropped: &dyn Fn() -> bool| {
                let paths = paths.into_iter().take_while(|_| !is_dropped());
                examine(&root, paths.map(|path| format!("{tree}{path}")))
            };
            let (found, submodules) = offload_steps(read).await.ok()?;
            files.extend(found);
            trees.extend(submodules);
        }
        Some(files)
    };
    timeout(LISTING_TIME, list).await.ok()?
}

/// The files at these paths, and the paths of the submodules among them, with a `/` at their ends.
fn examine(root: &Path, paths: impl Iterator<Item = String>) -> (Vec<File>, Vec<String>) {
    let (mut files, mut submodules) = (Vec::<File>::new(), Vec::new());
    for path in paths.filter(|path| !path.ends_with('/')) {
        let place = root.join(&path);
        let Ok(found) = fs::symlink_metadata(&place) else { continue };
        if found.is_dir() {
            submodules.extend(place.join(".git").exists().then(|| path + "/"));
        } else if let Ok(modified) = found.modified() {
            files.push(File {
                path,
                modified,
                size: found.len(),
                permissions: found.permissions(),
            });
        }
    }
    // During a merge, git names a file once for each side.
    files.dedup_by(|file, earlier| file.path == earlier.path);
    (files, submodules)
}
