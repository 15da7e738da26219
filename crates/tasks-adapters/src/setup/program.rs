//! The path by which a host's files name this program. It is the native program's, never a
//! launcher's, because a hook runs after every tool call. It must also last.

use std::{
    env::{self, consts::EXE_SUFFIX},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tasks_os::files::{self, real_path};

use super::Scope;
use crate::places::{Places, find_program};

/// How the folders begin in which `npx`, `uvx`, `bunx` and `pnpm dlx` keep what they run.
const RUNNERS_FOLDERS: [&str; 4] = ["_npx", "archive-v", "bunx-", "dlx"];
/// The names of caches in a home folder, on any system.
const CACHES: [&str; 3] = [".cache", "cache", "caches"];

#[derive(Debug)]
pub(super) struct Program {
    pub(super) path: PathBuf,
    /// The running program, if that is in a cache and has to be copied to `path`.
    pub(super) cached: Option<PathBuf>,
}

impl Program {
    pub(super) fn find(scope: Scope, places: &Places) -> Result<Self> {
        let own = env::current_exe().and_then(|it| real_path(&it)).context("cannot find myself")?;
        if is_in_a_cache(&own, places) {
            let path = places.home.join(format!(".local/share/tasks/bin/tasks{EXE_SUFFIX}"));
            return Ok(Self { path: path.components().collect(), cached: Some(own) });
        }
        let on_path = find_program("tasks").filter(|it| real_path(it).is_ok_and(|it| it == own));
        let path = match (scope, on_path) {
            // A project's files are shared with people whose folders differ.
            (Scope::Project, Some(_)) => "tasks".into(),
            // A package manager's link outlasts the upgrade that moves the file behind it.
            (_, on_path) => on_path.unwrap_or(own),
        };
        Ok(Self { path, cached: None })
    }
}

fn is_in_a_cache(program: &Path, places: &Places) -> bool {
    let has_folder = |path: &Path, is_wanted: fn(&str) -> bool| {
        path.iter().any(|name| is_wanted(&name.to_string_lossy().to_lowercase()))
    };
    let below = |folder: &Path| program.strip_prefix(real_path(folder).ok()?).ok();
    has_folder(program, |name| RUNNERS_FOLDERS.iter().any(|it| name.starts_with(it)))
        || below(&places.home).is_some_and(|rest| has_folder(rest, |name| CACHES.contains(&name)))
        || below(&places.folder("XDG_CACHE_HOME", ".cache")).is_some()
}

/// Copies a program over one that may be running, and says whether that was another.
pub(super) fn copy(from: &Path, to: &Path, dry_run: bool) -> io::Result<bool> {
    let differs = fs::read(to).ok() != Some(fs::read(from)?);
    if let Some(folder) = to.parent().filter(|_| differs && !dry_run) {
        fs::create_dir_all(folder)?;
        let mut draft = files::temp_file(folder, false)?;
        io::copy(&mut File::open(from)?, &mut draft)?;
        draft.as_file().set_permissions(from.metadata()?.permissions())?;
        draft.as_file().sync_all()?;
        let draft = draft.into_temp_path().keep()?;
        files::replace(&draft, to).inspect_err(|_| drop(fs::remove_file(&draft)))?;
    }
    Ok(differs)
}
