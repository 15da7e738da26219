//! The conformance suite, and what only this backend does.

mod collection;
mod faults;
mod format;
mod sharing;

use std::{path::Path, sync::Arc, time::Duration};

use tasks_core::{Limits, Producers, Tasks};
use tasks_sqlite::SqliteRegistry;
use tasks_testkit::{Backend, ScriptProducer};
use tempfile::TempDir;

const LONG: Duration = Duration::from_secs(20);

struct Sqlite(TempDir);

impl Backend for Sqlite {
    type Registry = SqliteRegistry;

    async fn create() -> Self {
        Self(TempDir::new().unwrap())
    }

    async fn open(&self, producers: Producers, limits: Limits) -> SqliteRegistry {
        SqliteRegistry::builder(self.0.path(), producers).limits(limits).open().await.unwrap()
    }
}

tasks_testkit::conformance!(Sqlite);

async fn open(folder: &Path, scripts: &ScriptProducer) -> tasks_core::Result<Arc<SqliteRegistry>> {
    SqliteRegistry::open(folder, Producers::new().with(scripts.clone())?).await.map(Arc::new)
}

async fn tasks(folder: &Path, scripts: &ScriptProducer) -> Tasks {
    Tasks::new(open(folder, scripts).await.unwrap(), "me")
}

/// A connection such as another program would have.
fn connect(folder: &Path) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(folder.join("tasks.db")).unwrap();
    connection.busy_timeout(LONG).unwrap();
    connection
}
