//! What the settings are made from, besides the environment.
//!
//! A server reads these once and hands them to each detached worker on its stdin. So a worker has
//! its server's settings whatever has happened to the file, and `ps` shows none of them.

use std::{
    ffi::OsString,
    io::{self, BufRead, Read},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// Room for the largest settings file and command line, with every byte escaped.
const MAX_LINE_BYTES: u64 = 32 << 20;

/// It holds secrets, so it has no `Debug`. Paths are `OsString`s, since serde refuses a `PathBuf`
/// that is not UTF-8.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sources {
    pub(super) config_path: OsString,
    pub(super) config_text: String,
    /// The name and value of each setting that was given as a flag.
    pub(super) flags: Vec<(String, String)>,
    /// The state folder, once it has been resolved. The working folder may later move or vanish.
    pub(super) resolved_home: Option<OsString>,
}

impl Sources {
    pub(crate) fn to_line(&self) -> Result<String> {
        Ok(serde_json::to_string(self)? + "\n")
    }

    /// Reads the first line of stdin, and leaves the rest.
    pub(crate) fn from_stdin() -> Result<Self> {
        let mut line = String::new();
        io::stdin().lock().take(MAX_LINE_BYTES).read_line(&mut line)?;
        // The parser's own message could quote a secret.
        serde_json::from_str(&line).ok().context("stdin does not begin with a server's settings")
    }
}
