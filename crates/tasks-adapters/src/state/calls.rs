//! Telling a server whose call comes next, in hosts whose calls do not say.
//!
//! The hook that runs before a call knows the conversation. It leaves a file under `hosts/calls`,
//! named for what the server will see of that call too, and the server takes it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasks_core::Owner;
use tokio::time::{Instant, sleep};

use super::files;
use crate::process::Process;

/// A call that the user refuses leaves its file behind, so these files are swept.
const MAX_FILES: usize = 256;
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// How long a hook waits for another conversation's call of the same name to reach the server.
const OTHER_CALL_TIMEOUT: Duration = Duration::from_secs(2);
const RECHECK_INTERVAL: Duration = Duration::from_millis(10);

/// Whose call is on its way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Announcement {
    pub(crate) owner: Owner,
    pub(crate) is_subagent: bool,
}

/// What a server finds for a call.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Announced {
    Nothing,
    By(Announcement),
    /// It may be any of several conversations'.
    Unclear,
}

/// The announcements for the calls of one name, in one host process.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Calls {
    /// Each file adds a hook's pid to this, as its extension.
    stem: PathBuf,
}

impl Calls {
    /// The announcements for the call with this id.
    pub(crate) fn by_id(state_folder: &Path, host: &Process, id: &str) -> Self {
        let name = files::name_for(&format!("{} {} {id}", host.pid, host.started));
        Self { stem: state_folder.join("hosts/calls").join(name) }
    }

    /// The announcements for calls to this tool with these arguments.
    pub(crate) fn by_arguments(
        state_folder: &Path,
        host: &Process,
        tool: &str,
        arguments: &Value,
    ) -> Self {
        let mut arguments = if arguments.is_null() { json!({}) } else { arguments.clone() };
        arguments.sort_all_objects();
        Self::by_id(state_folder, host, &format!("{tool} {arguments}"))
    }

    /// `None` says that the hook itself cannot tell whose call it is.
    pub(crate) async fn announce(&self, caller: Option<&Announcement>) -> io::Result<()> {
        let deadline = Instant::now() + OTHER_CALL_TIMEOUT;
        while self.pending().any(|(_, it)| it.as_ref() != caller) && Instant::now() < deadline {
            sleep(RECHECK_INTERVAL).await;
        }
        files::sweep(&self.folder(), MAX_FILES, MAX_AGE);
        let path = self.stem.with_extension(std::process::id().to_string());
        files::write(&path, &serde_json::to_string(&caller)?)
    }

    /// Takes one call's announcement. If they disagree it takes them all, so that a retry is clear.
    pub(crate) fn take(&self) -> Announced {
        let pending: Vec<_> = self.pending().collect();
        let (found, taken) = match pending.first() {
            None => return Announced::Nothing,
            Some((_, Some(first))) if pending.iter().all(|(_, it)| it.as_ref() == Some(first)) => {
                (Announced::By(first.clone()), 1)
            }
            Some(_) => (Announced::Unclear, pending.len()),
        };
        pending.iter().take(taken).for_each(|(path, _)| drop(fs::remove_file(path)));
        found
    }

    fn pending(&self) -> impl Iterator<Item = (PathBuf, Option<Announcement>)> {
        let is_finished = |path: &Path| {
            path.extension().and_then(|it| it.to_str()?.parse::<u32>().ok()).is_some()
        };
        files::list(&self.folder())
            .filter(move |path| path.file_stem() == self.stem.file_name() && is_finished(path))
            .filter_map(|path| {
                let caller = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
                Some((path, caller))
            })
    }

    fn folder(&self) -> PathBuf {
        self.stem.with_file_name("")
    }
}
