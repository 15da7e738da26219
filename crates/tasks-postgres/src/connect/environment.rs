//! What libpq reads besides the URL: variables, and files in the user's home.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

/// Far more than a bundle of every public authority takes.
const MAX_FILE_BYTES: u64 = 16 << 20;

type LookUp = dyn Fn(&str) -> Option<OsString> + Send + Sync;

/// The variables, and the folders in which files are found by default.
#[derive(Clone)]
pub(crate) struct Environment {
    look_up: Arc<LookUp>,
    home: Option<PathBuf>,
    /// On Windows, the one folder that holds all of libpq's files.
    roaming: Option<PathBuf>,
}

impl Environment {
    pub(crate) fn of_process() -> Self {
        Self {
            look_up: Arc::new(|name| env::var_os(name)),
            home: env::home_dir(),
            roaming: tasks_os::files::roaming_folder().map(|folder| folder.join("postgresql")),
        }
    }

    /// One that takes nothing from this process. Its home is its `HOME`.
    pub(crate) fn of(look_up: impl Fn(&str) -> Option<OsString> + Send + Sync + 'static) -> Self {
        Self { home: look_up("HOME").map(PathBuf::from), look_up: Arc::new(look_up), roaming: None }
    }

    /// An empty variable counts as unset.
    pub(super) fn variable(&self, name: &str) -> Option<OsString> {
        (self.look_up)(name).filter(|value| !value.is_empty())
    }

    pub(super) fn password_file(&self) -> Option<PathBuf> {
        self.user_file(".pgpass", "pgpass.conf")
    }

    pub(super) fn service_file(&self) -> Option<PathBuf> {
        self.user_file(".pg_service.conf", ".pg_service.conf")
    }

    pub(super) fn tls_file(&self, name: &str) -> Option<PathBuf> {
        self.user_file(&format!(".postgresql/{name}"), name)
    }

    fn user_file(&self, in_home: &str, in_roaming: &str) -> Option<PathBuf> {
        match &self.roaming {
            Some(roaming) => Some(roaming.join(in_roaming)),
            None => Some(self.home.as_ref()?.join(in_home)),
        }
    }
}

/// A whole file, unless it is too long to be one of libpq's.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if length as u64 > MAX_FILE_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
