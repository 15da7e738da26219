//! Creating, checking and connecting to the database file, and explaining its failures.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};
use tasks_core::{Error, Result};
use tasks_os::{
    files::{FileId, open_private},
    lock::FileLock,
};

use crate::transaction::Transaction;

const FORMAT: i64 = 1;
const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);
/// `TASK` in ASCII. It tells our file from another program's.
const APPLICATION_ID: i64 = 0x5441_534b;
/// A database of up to this many pages is checked whole when it is opened. In a larger one that
/// would slow every start, so damage shows when a query reaches it.
const CHECKED_PAGES: i64 = 256;

/// A connection to one file.
pub(crate) struct Opened {
    pub(crate) connection: Connection,
    pub(crate) file: FileId,
    /// Whether it locks every other connection out, and so must be closed after each use. That is
    /// the only way to open the file on a disk that has no room for SQLite's shared index.
    pub(crate) is_exclusive: bool,
}

/// The id of the database file, or `None` if that has been deleted or emptied.
pub(crate) fn current_file(path: &Path) -> io::Result<Option<FileId>> {
    match FileId::with_length(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.map(|(id, length)| (length > 0).then_some(id)),
    }
}

/// Opens or creates the file. One that is not ours to use is left as it is. This blocks.
pub(crate) fn open(path: &Path, check_integrity: bool) -> Result<Opened> {
    let unwritable = |error: io::Error| unwritable(path, &error);
    let is_missing = current_file(path).map_err(unwritable)?.is_none();
    let _creating = is_missing.then(|| create(path)).transpose().map_err(unwritable)?;
    let (file, length) = FileId::with_length(path).map_err(unwritable)?;
    // SQLite takes a file of one byte for an empty one.
    if length == 1 {
        return Err(damaged(path, "it is not a database of tasks"));
    }
    let open = |is_exclusive| {
        let mut connection = connect(path, is_exclusive)?;
        let verdict = prepare(&mut connection, path, check_integrity)?;
        if verdict.is_ok() {
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        }
        Ok(verdict.map(|()| Opened { connection, file, is_exclusive }))
    };
    let opened =
        open(false).or_else(|error| if may_lack_room(&error) { open(true) } else { Err(error) });
    opened.map_err(|error| explain(path, &error))?
}

/// A connection that never waits for a lock, if the file is there and has this format.
pub(crate) fn open_to_glance(path: &Path) -> Option<Connection> {
    current_file(path).ok()??;
    let connection = Connection::open_with_flags(path, FLAGS).ok()?;
    connection.busy_timeout(Duration::ZERO).ok()?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).ok()?;
    let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0)).ok();
    (number("application_id")? == APPLICATION_ID && number("user_version")? == FORMAT)
        .then_some(connection)
}

/// Makes a new file in place of a missing or empty one, and returns a lock that keeps others from
/// doing the same until it has been set up.
fn create(path: &Path) -> io::Result<FileLock> {
    let mut attempts = 0;
    let lock = loop {
        match FileLock::acquire(&path.with_extension("db-create")) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && wait_for_turn(attempts) => {}
            lock => break lock?,
        }
        attempts += 1;
    };
    if current_file(path)?.is_none() {
        // Processes that still have the old file open must share nothing with the new one.
        for extension in ["db-wal", "db-shm", "db"] {
            let _ = fs::remove_file(path.with_extension(extension));
        }
        open_private(path, File::options().write(true).create(true))?;
    }
    Ok(lock)
}

pub(crate) fn may_lack_room(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

fn connect(path: &Path, is_exclusive: bool) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_with_flags(path, FLAGS)?;
    connection.busy_handler(Some(wait_for_turn))?;
    connection.set_prepared_statement_cache_capacity(32);
    // Without this, a statement with a bound LIMIT is planned again at every use.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // Until the file has been accepted, closing must not copy the WAL into it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    if is_exclusive {
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    }
    // A commit survives the death of any process. A power cut may lose the last few, whole.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")?;
    Ok(connection)
}

/// How long a query waits behind others of this process, which may each wait for a lock.
pub(crate) const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);

/// Waits about 30 s in all. SQLite's own handler backs off to 100 ms, and so starves a waiter
/// among writers that each take a fraction of a millisecond.
fn wait_for_turn(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 20 { 100 } else { 1000 }));
    attempts < 30_000
}

/// Checks the format, or sets up an empty database. The inner error is a refusal.
fn prepare(
    connection: &mut Connection,
    path: &Path,
    check_integrity: bool,
) -> rusqlite::Result<Result<()>> {
    let (mut id, mut format, mut tables) = identify(connection)?;
    if (id, format, tables) == (0, 0, 0) {
        // This one statement does not call the busy handler when two processes race to it.
        let mut attempts = 0;
        while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
            attempts += 1;
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || !wait_for_turn(attempts)
            {
                return Err(error);
            }
        }
        let transaction = Transaction::write(connection)?;
        if identify(&transaction)? == (0, 0, 0) {
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
        }
        (id, format, tables) = identify(&transaction)?;
        transaction.commit()?;
    }

    if id == APPLICATION_ID && format > FORMAT {
        return Ok(Err(Error::unavailable(format!(
            "{} has format {format}, from a newer version of tasks, and this one reads format \
             {FORMAT}; upgrade tasks, or use another state folder. The file was not changed",
            path.display()
        ))));
    }
    if id != APPLICATION_ID || format != FORMAT || tables == 0 {
        return Ok(Err(damaged(path, "it is not a database of tasks")));
    }
    if connection.is_readonly(rusqlite::MAIN_DB)? {
        return Ok(Err(unwritable(path, &"it is read-only")));
    }
    let pages: i64 = connection.pragma_query_value(None, "page_count", |row| row.get(0))?;
    if check_integrity && pages <= CHECKED_PAGES {
        let verdict: String =
            connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Ok(Err(damaged(path, "it fails SQLite's integrity check")));
        }
    }
    Ok(Ok(()))
}

/// The application id, the format and the size of the schema, as of one moment.
fn identify(connection: &Connection) -> rusqlite::Result<(i64, i64, i64)> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    connection.query_row(sql, [], |row| row.try_into())
}

pub(crate) fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let shown = path.display();
    match (error.sqlite_error_code(), error) {
        (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
        | (_, rusqlite::Error::FromSqlConversionFailure(..)) => damaged(path, &error.to_string()),
        (Some(ErrorCode::DiskFull), _) => Error::unavailable(format!(
            "the disk that holds {shown} is full; free some space (`tasks gc` removes old logs) \
             and try again"
        )),
        (Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied), _) => {
            unwritable(path, error)
        }
        (Some(ErrorCode::DatabaseBusy), _) => locked(path),
        _ => Error::unavailable(format!("{shown} failed: {error}; check that its disk has room")),
    }
}

pub(crate) fn locked(path: &Path) -> Error {
    Error::unavailable(format!(
        "another process has held {} for 30 s; if it is suspended, resume or end it",
        path.display()
    ))
}

fn damaged(path: &Path, how: &str) -> Error {
    Error::unavailable(format!(
        "{} is damaged ({how}); to start afresh, move it and its -wal and -shm files away, or \
         use another state folder. The file was not changed",
        path.display()
    ))
}

pub(crate) fn unwritable(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::unavailable(format!(
        "cannot write to {}: {cause}; fix that, or use another state folder",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    #[test]
    fn a_statement_with_a_bound_limit_is_planned_once() -> rusqlite::Result<()> {
        let connection = connect(Path::new(":memory:"), false)?;
        let mut statement = connection.prepare("SELECT name FROM sqlite_schema LIMIT ?1")?;
        assert!(!statement.exists([1])? && !statement.exists([2])?);
        assert_eq!(statement.get_status(StatementStatus::RePrepare), 0);
        Ok(())
    }
}
