//! State folders that are unusual, unwritable or damaged.

use std::{
    fs::{self, File, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::support::{BINARY, Lab, eventually};

const NOBODY: u32 = 65534;

/// The folder and all that is below it.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.flat_map(|entry| tree(&entry.path())).chain([folder.to_owned()]).collect()
}

/// A store with one finished task, which no process has open.
fn database(lab: &Lab) -> PathBuf {
    lab.cli(&["wait", &lab.cli(&["start", "--", "true"]).ok()]).ok();
    eventually("the worker's exit", || lab.processes().is_empty());
    let is_sqlite =
        |file: &PathBuf| fs::read(file).is_ok_and(|it| it.starts_with(b"SQLite format"));
    let path = tree(&lab.state).into_iter().find(is_sqlite).unwrap();
    let connection = rusqlite::Connection::open(&path).unwrap();
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    path
}

#[track_caller]
fn assert_refused(lab: &Lab, database: &Path, cause: &str) {
    let before = fs::read(database).unwrap();
    for args in [&["ls"][..], &["start", "true"], &["gc"], &["mcp"]] {
        let error = lab.cli(args).error();
        assert!(error.contains(database.to_str().unwrap()) && error.contains(cause), "{error}");
    }
    assert!(fs::read(database).unwrap() == before, "the database was changed");
}

#[test]
fn a_long_path_with_spaces_works() {
    let mut lab = Lab::new();
    let home = lab.root.join("my 'state' ?#% é").join(["a long name"; 20].join(" "));
    lab.env.insert("TASKS_HOME".into(), home.to_str().unwrap().into());
    let mut server = lab.server(&[]);
    for detach in [false, true] {
        let id = server
            .start_with("read a; echo \"got $a\"", json!({ "stdin": true, "detach": detach }))
            .id;
        lab.cli(&["send", &id, "it"]).ok();
        assert_eq!(lab.cli(&["logs", "-f", &id]).ok(), "got it\n");
        let log = server.call("get_task", json!({ "task_id": id })).field("log");
        assert!(Path::new(&log).starts_with(&home), "{log}");
    }
}

#[test]
fn the_state_is_private_and_holds_no_values_or_input() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    for detach in [false, true] {
        let more = json!({ "env": ["KEY=hunter2"], "stdin": true, "detach": detach });
        let id = server.start_with("echo up; read a; sleep 600", more).id;
        lab.cli(&["send", &id, "hunter2"]).ok();
    }
    // The one link is that to the program, for scripts.
    for path in tree(&lab.state).into_iter().filter(|path| !path.is_symlink()) {
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path:?} has the mode {mode:o}");
        let bytes = fs::read(&path).unwrap_or_default();
        assert!(!bytes.windows(7).any(|word| word == b"hunter2"), "{path:?}");
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let lab = Lab::new();
    fs::write(&lab.state, "a file").unwrap();
    for verb in ["ls", "mcp"] {
        let error = lab.cli(&[verb]).error();
        assert!(
            error.contains(lab.state.to_str().unwrap()) && error.contains("TASKS_HOME"),
            "{error}"
        );
    }
}

#[test]
fn an_unwritable_folder_is_named() {
    let lab = Lab::new();
    fs::set_permissions(&lab.root, Permissions::from_mode(0o555)).unwrap();
    // Root may write anywhere, so the test runs as nobody, who may not reach the binary by path.
    let mut ls = lab.program(if cfg!(target_os = "linux") { "/proc/self/fd/0" } else { BINARY });
    ls.arg("ls").stdin(File::open(BINARY).unwrap()).current_dir("/");
    if rustix::process::geteuid().is_root() {
        ls.uid(NOBODY).gid(NOBODY);
    }
    let output = ls.output().unwrap();
    fs::set_permissions(&lab.root, Permissions::from_mode(0o700)).unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(error.contains(lab.state.to_str().unwrap()) && error.contains("denied"), "{error}");
}

#[test]
fn a_newer_database_is_refused_and_left_alone() {
    let lab = Lab::new();
    let path = database(&lab);
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    assert_refused(&lab, &path, "newer");
}

#[test]
fn a_damaged_database_is_refused_and_left_alone() {
    let lab = Lab::new();
    let path = database(&lab);
    let whole = fs::read(&path).unwrap();
    let scribbled = [&whole[..4096], &vec![0xaa; whole.len() - 4096]].concat();
    for damaged in [&b"not a database, ".repeat(100), &whole[..whole.len() / 2], &scribbled] {
        fs::write(&path, damaged).unwrap();
        assert_refused(&lab, &path, "damaged");
    }
}

#[test]
fn a_refused_database_does_not_even_get_its_own_wal() {
    let lab = Lab::new();
    let path = database(&lab);
    let newer = rusqlite::Connection::open(&path).unwrap();
    newer
        .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .unwrap();
    newer.pragma_update(None, "user_version", 9).unwrap();
    drop(newer);
    assert_refused(&lab, &path, "newer");
    fs::write(&path, "x").unwrap();
    assert_refused(&lab, &path, "damaged");
}
