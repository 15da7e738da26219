//! The rules of PostgreSQL's client library that differ between systems.

use std::{fs::Metadata, path::Path};

/// The host when nothing names one: the folder of the server's socket, or `localhost` on Windows.
pub fn default_host() -> &'static str {
    // Linux distributions put the socket here. PostgreSQL's own builds put it in `/tmp`.
    const PACKAGED: &str = "/var/run/postgresql";
    if cfg!(windows) {
        "localhost"
    } else if Path::new(PACKAGED).is_dir() {
        PACKAGED
    } else {
        "/tmp"
    }
}

/// Whether a password file is closed to other users. On Windows its folder is trusted to be.
pub fn is_safe_for_passwords(file: &Metadata) -> bool {
    owner_and_mode(file).is_none_or(|(_, mode)| mode & 0o077 == 0)
}

/// The same for a private key, except that root may let a group read one.
pub fn is_safe_for_key(file: &Metadata) -> bool {
    owner_and_mode(file).is_none_or(|(owner, mode)| {
        let forbidden = if owner == 0 { 0o037 } else { 0o077 };
        mode & forbidden == 0
    })
}

#[cfg(unix)]
fn owner_and_mode(file: &Metadata) -> Option<(u32, u32)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.uid(), file.mode()))
}

#[cfg(windows)]
fn owner_and_mode(_: &Metadata) -> Option<(u32, u32)> {
    None
}
