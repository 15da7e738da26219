//! A look at the store that takes a fraction of the time of opening a registry.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, Result};

use crate::{open::open_to_glance, presence::is_dead};

/// Answers two questions for a process that usually has nothing else to do. It blocks briefly.
///
/// After any failure, each answer is yes. The caller then opens a registry, which names the cause.
#[derive(Debug)]
pub struct Glance {
    connection: RefCell<Option<Connection>>,
    run_folder: PathBuf,
}

impl Glance {
    /// A glance at the registry in this folder. It creates no database.
    pub fn at(folder: &Path) -> Self {
        Self {
            connection: open_to_glance(&folder.join("tasks.db")).into(),
            run_folder: folder.join("run"),
        }
    }

    /// Whether this owner may have any task.
    pub fn has_tasks(&self, owner: &str) -> bool {
        self.ask(|sql| sql.prepare("SELECT 1 FROM tasks WHERE owner = ?1")?.exists([owner]))
    }

    /// Whether this owner may have a notice, or a task whose runner has died.
    pub fn has_news(&self, owner: &str) -> bool {
        self.ask(|sql| {
            let query = "SELECT NULL FROM tasks INDEXED BY tasks_noticed WHERE owner = ?1 AND noticed
                         UNION SELECT runner FROM tasks WHERE owner = ?1 AND live = 1 AND runner NOTNULL";
            let mut statement = sql.prepare(query)?;
            let mut runners = statement.query_map([owner], |row| row.get::<_, Option<String>>(0))?;
            Ok(runners.any(|it| !matches!(it, Ok(Some(name)) if !is_dead(&self.run_folder, &name))))
        })
    }

    fn ask(&self, question: impl FnOnce(&Connection) -> Result<bool>) -> bool {
        let Some(connection) = self.connection.take() else { return true };
        let Ok(answer) = question(&connection) else { return true };
        self.connection.replace(Some(connection));
        answer
    }
}
