//! This process's working folder, known by its path.

use std::{
    env, io,
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use super::FileId;

/// The path at which this process entered its working folder, as of an earlier call.
///
/// When a folder is deleted or moved away and then made again, as for a fresh checkout, the process
/// stays in the old one. The path leads to the new one.
pub fn working_folder() -> io::Result<PathBuf> {
    if cfg!(windows) {
        // There it cannot be deleted or moved.
        return env::current_dir();
    }
    static ENTERED: Mutex<Option<(Option<FileId>, PathBuf)>> = Mutex::new(None);
    let mut entered = ENTERED.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = FileId::with_length(".".as_ref()).ok().map(|(id, _)| id);
    match entered.as_ref().filter(|(known, _)| *known == folder) {
        Some((_, path)) if path.is_dir() => Ok(path.clone()),
        Some((_, path)) => Ok(env::current_dir().unwrap_or_else(|_| path.clone())),
        None => Ok(entered.insert((folder, env::current_dir()?)).1.clone()),
    }
}
