//! Opening the database file, using it off the runtime, and explaining its failures.

use std::{
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};
use tasks_core::{Error, Result};
use tasks_engine::offload;
use tokio::sync::Mutex;

use crate::transaction::Transaction;

const FORMAT: i64 = 1;
/// `TASK` in ASCII. It tells our file from another program's.
const APPLICATION_ID: i64 = 0x5441_534b;
/// A database of up to this many pages is checked whole when it is opened. In a larger one that
/// would slow every start, so damage shows when a query reaches it.
const CHECKED_PAGES: i64 = 256;

/// Two connections, so that reads go on while a write waits for another process.
pub(crate) struct Database {
    path: PathBuf,
    reader: Arc<Mutex<Connection>>,
    writer: Arc<Mutex<Connection>>,
}

impl Database {
    /// Opens or creates the file. One that is not ours to use is left as it is. This blocks.
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(unwritable(&path, &error));
            }
            _ => {}
        }
        // SQLite takes a file of one byte for an empty one.
        if path.metadata().is_ok_and(|file| file.len() == 1) {
            return Err(damaged(&path, "it is not a database of tasks"));
        }
        let failed = |error| explain(&path, &error);
        let mut writer = connect(&path).map_err(failed)?;
        // Closing would copy the WAL into a file that we have refused.
        let leave_alone = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
        writer.set_db_config(leave_alone, true).map_err(failed)?;
        prepare(&mut writer, &path).map_err(failed)??;
        writer.set_db_config(leave_alone, false).map_err(failed)?;
        let reader = connect(&path).map_err(failed)?;
        let [reader, writer] = [reader, writer].map(|it| Arc::new(Mutex::new(it)));
        Ok(Self { path, reader, writer })
    }

    /// Runs queries that see one moment.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(&self.reader, |connection| work(&*Transaction::read(connection)?)).await
    }

    /// Runs `work` with the write lock held, to its end. It commits by itself.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let write = |connection: &mut Connection| {
            let result = Transaction::write(connection).and_then(work);
            let code = result.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
            if matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)) {
                // After a checkpoint the next write reuses the WAL, and does not have to grow it.
                let _ = connection.execute_batch("PRAGMA wal_checkpoint");
            }
            result
        };
        self.run(&self.writer, write).await
    }

    async fn run<T: Send + 'static>(
        &self,
        connection: &Arc<Mutex<Connection>>,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        // Callers queue here, in order, and not each on a thread of its own.
        let mut connection = Arc::clone(connection).lock_owned().await;
        offload(move || work(&mut connection)).await?.map_err(|error| explain(&self.path, &error))
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(wait_for_turn))?;
    connection.set_prepared_statement_cache_capacity(32);
    // Without this, a statement with a bound LIMIT is planned again at every use.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // A commit survives the death of any process. A power cut may lose the last few, whole.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")?;
    Ok(connection)
}

/// Waits about 30 s in all. SQLite's own handler backs off to 100 ms, and so starves a waiter
/// among writers that each take a fraction of a millisecond.
fn wait_for_turn(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 20 { 100 } else { 1000 }));
    attempts < 30_000
}

/// Checks the format, or sets up an empty database. The inner error is a refusal.
fn prepare(connection: &mut Connection, path: &Path) -> rusqlite::Result<Result<()>> {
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
    if pages <= CHECKED_PAGES {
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

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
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
        (Some(ErrorCode::DatabaseBusy), _) => Error::unavailable(format!(
            "another process has held {shown} for 30 s; if it is suspended, resume or end it"
        )),
        _ => Error::unavailable(format!("{shown} failed: {error}; check that its disk has room")),
    }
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
        let connection = connect(Path::new(":memory:"))?;
        let mut statement = connection.prepare("SELECT name FROM sqlite_schema LIMIT ?1")?;
        assert!(!statement.exists([1])? && !statement.exists([2])?);
        assert_eq!(statement.get_status(StatementStatus::RePrepare), 0);
        Ok(())
    }
}
