//! A process's variables. Windows takes `Path` and `PATH` for one name, and keeps its spelling.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
};

/// A whole environment. A variable may hold a secret, so it has no `Debug`.
#[derive(Default)]
#[allow(missing_debug_implementations)]
pub struct Environment(BTreeMap<OsString, (OsString, OsString)>);

impl Environment {
    /// This process's own.
    pub fn inherited() -> Self {
        env::vars_os().collect()
    }

    /// A variable's value.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&OsString> {
        self.0.get(&key(name.as_ref())).map(|(_, value)| value)
    }

    /// Sets a variable.
    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        let name = name.into();
        self.0.insert(key(&name), (name, value.into()));
    }

    /// Removes a variable.
    pub fn remove(&mut self, name: impl AsRef<OsStr>) {
        self.0.remove(&key(name.as_ref()));
    }

    /// The names and values, in the order that Windows requires.
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &(OsString, OsString)> {
        self.0.values()
    }
}

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<T: IntoIterator<Item = (OsString, OsString)>>(variables: T) -> Self {
        Self(variables.into_iter().map(|variable| (key(&variable.0), variable)).collect())
    }
}

fn key(name: &OsStr) -> OsString {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.into() }
}
