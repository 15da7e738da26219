//! A transaction whose `BEGIN` and `COMMIT` are compiled once. rusqlite's parses them every time.

use std::ops::Deref;

use rusqlite::{Connection, Result};

/// Dropping it without a commit rolls it back.
pub(crate) struct Transaction<'a>(&'a Connection);

impl<'a> Transaction<'a> {
    /// One whose queries see one moment.
    pub(crate) fn read(connection: &'a mut Connection) -> Result<Self> {
        Self(connection).begin("BEGIN")
    }

    /// One that holds the write lock.
    pub(crate) fn write(connection: &'a mut Connection) -> Result<Self> {
        Self(connection).begin("BEGIN IMMEDIATE")
    }

    pub(crate) fn commit(self) -> Result<()> {
        self.run("COMMIT")
    }

    fn begin(self, statement: &str) -> Result<Self> {
        self.run(statement).map(|()| self)
    }

    fn run(&self, statement: &str) -> Result<()> {
        self.0.prepare_cached(statement)?.execute([]).map(drop)
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // SQLite has rolled back by itself after some failures.
        if !self.0.is_autocommit() {
            let _ = self.run("ROLLBACK");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_commit_keeps_a_change() -> Result<()> {
        let mut connection = Connection::open_in_memory()?;
        connection.execute("CREATE TABLE numbers (number)", [])?;
        Transaction::write(&mut connection)?.execute("INSERT INTO numbers VALUES (1)", [])?;
        let kept = Transaction::write(&mut connection)?;
        kept.execute("INSERT INTO numbers VALUES (2)", [])?;
        kept.commit()?;
        let sum = "SELECT sum(number) FROM numbers";
        assert_eq!(Transaction::read(&mut connection)?.query_row(sum, [], |row| row.get(0)), Ok(2));
        Ok(())
    }
}
