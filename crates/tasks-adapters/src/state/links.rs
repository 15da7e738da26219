//! The conversations whose owner is not named after their own id.
//!
//! `/clear` gives a conversation a new id, and its live tasks go with it. A later resume knows only
//! the new id, so a file under `hosts/links` leads from that to the owner.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use tasks_core::Owner;

use super::files;

const MAX_LINKS: usize = 1_000;

pub(super) struct Links(PathBuf);

impl Links {
    pub(super) fn new(state_folder: &Path) -> Self {
        Self(state_folder.join("hosts/links"))
    }

    /// The owner of the conversation with this id.
    pub(super) fn owner(&self, id: &str) -> Owner {
        Owner::new(fs::read_to_string(self.path(id)).unwrap_or_else(|_| id.into()))
    }

    pub(super) fn set(&self, id: &str, owner: &Owner) -> io::Result<()> {
        if self.owner(id) == *owner {
            return Ok(());
        }
        files::write(&self.path(id), owner.as_str())
    }

    pub(super) fn sweep(&self) {
        files::sweep(&self.0, MAX_LINKS, Duration::MAX);
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(files::name_for(id))
    }
}
