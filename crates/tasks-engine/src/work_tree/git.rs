//! Asking git which files count in a work tree.

use std::{env, ffi::OsString, path::Path};

use tasks_os::{
    streams::separate_pipes,
    tree::{Command, Environment, ProcessTree, find_program},
};
use tokio::io::AsyncReadExt;

/// The most bytes of paths that are read.
const MAX_BYTES: u64 = 32 << 20;

/// `ls-files` compares no contents and writes no index, so it runs no filter and no hook. What is
/// left for a repository to configure is a monitor, and the fetch of a partial clone.
const WORDS: [&str; 8] = [
    "git",
    "-c",
    "core.fsmonitor=",
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
];
const NO_FETCH: [(&str, &str); 2] = [("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")];

/// The paths that git tracks or would add, from the tree's root. A submodule is one path, and a
/// repository that is not one has a `/` at its end. Dropping the future kills git.
pub(super) async fn paths(root: &Path) -> Option<Vec<String>> {
    let mut variables = Environment::inherited();
    // A host that was started by a git hook has these for its own repository.
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().for_each(|name| variables.remove(name));
    NO_FETCH.iter().for_each(|(name, value)| variables.set(name, value));
    let file = find_program(WORDS[0].as_ref(), env::split_paths(variables.get("PATH")?)).ok()?;
    let words = WORDS.map(OsString::from).into();
    let command = Command { file, words, folder: root.into(), variables, sandboxed: false };

    let (_, stdout, stderr, streams) = separate_pipes().ok()?;
    let mut git = ProcessTree::start(None, command, streams).await.ok()?;
    let (mut output, mut warnings) = (Vec::new(), tokio::io::sink());
    let (mut stdout, mut stderr) = (stdout.take(MAX_BYTES), stderr);
    let read = async {
        stdout.read_to_end(&mut output).await.ok().filter(|&size| (size as u64) < MAX_BYTES)
    };
    let ignore = async {
        let _ = tokio::io::copy(&mut stderr, &mut warnings).await;
        std::future::pending().await
    };
    tokio::select! {
        size = read => size?,
        never = ignore => never,
    };
    while !git.has_exited() && git.changed().await {}
    let paths = String::from_utf8_lossy(&output);
    git.outcome().success.then(|| paths.split_terminator('\0').map(String::from).collect())
}
