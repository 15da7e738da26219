//! A home folder as release 1's `tasks setup` left it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{BINARY, Lab};

/// A folder for each host. `dot-` stands for a name's leading dot, and `{program}` for the binary.
const SETUP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release_1/setup");

impl Lab {
    /// Writes the files that release 1's `tasks setup HOST` wrote for the user, over any that are
    /// there. They name the current binary.
    pub(crate) fn set_up_as_release_1(&self, host: &str) {
        let (source, program) = (Path::new(SETUP).join(host), fs::canonicalize(BINARY).unwrap());
        for name in files_below(&source) {
            let text = fs::read_to_string(source.join(&name)).unwrap();
            let path = self.root.join(name.to_str().unwrap().replace("dot-", "."));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text.replace("{program}", program.to_str().unwrap())).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        }
    }
}

/// Every file in a folder at any depth, by its path from there.
pub(crate) fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_below(&entry.path()).iter().map(|below| name.join(below)));
        } else {
            files.push(name);
        }
    }
    files
}
