//! What a new process is made of, in the form that `execve` takes and a socket can carry.

use std::{
    collections::BTreeMap,
    ffi::{CStr, OsString},
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

/// A new process's descriptors 0, 1 and 2.
pub(crate) struct Stdio {
    pub(crate) fds: [OwnedFd; 3],
    /// Whether they are a terminal, which then becomes its controlling one.
    pub(crate) terminal: bool,
}

/// A file to execute, with its folder, words and variables.
pub(crate) struct Image {
    /// All of them in that order, each ending in NUL.
    pub(crate) strings: Vec<u8>,
    pub(crate) word_count: usize,
}

impl Image {
    /// `None` if any string holds a NUL.
    pub(crate) fn new(
        file: &Path,
        folder: &Path,
        words: &[OsString],
        variables: &BTreeMap<OsString, OsString>,
    ) -> Option<Self> {
        let mut strings = Vec::new();
        let paths = [file.as_os_str(), folder.as_os_str()];
        for text in paths.into_iter().chain(words.iter().map(OsString::as_os_str)) {
            strings.extend_from_slice(text.as_bytes());
            strings.push(0);
        }
        for (name, value) in variables {
            for part in [name.as_bytes(), b"=", value.as_bytes(), b"\0"] {
                strings.extend_from_slice(part);
            }
        }
        let image = Self { strings, word_count: words.len() };
        (image.all().count() == paths.len() + words.len() + variables.len()).then_some(image)
    }

    pub(crate) fn file(&self) -> &CStr {
        self.all().next().unwrap_or_default()
    }

    pub(crate) fn folder(&self) -> &CStr {
        self.all().nth(1).unwrap_or_default()
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &CStr> {
        self.all().skip(2).take(self.word_count)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &CStr> {
        self.all().skip(2 + self.word_count)
    }

    fn all(&self) -> impl Iterator<Item = &CStr> {
        let mut rest = &self.strings[..];
        std::iter::from_fn(move || {
            let string = CStr::from_bytes_until_nul(rest).ok()?;
            rest = &rest[string.count_bytes() + 1..];
            Some(string)
        })
    }
}
