//! Having other processes wake this one when they change the tasks of the owners that it waits on.

use std::sync::Arc;

use dashmap::DashSet;
use tasks_core::{Owner, Result};
use tasks_engine::Signals;
use tokio::sync::Mutex;

use crate::{database::Database, store::execute};

/// How many owners this process listens for before it drops those that nobody waits on.
const MAX_OWNERS: usize = 4096;

/// This process's rows in the table `listeners`.
pub(crate) struct Listeners {
    database: Arc<Database>,
    name: String,
    signals: Signals,
    /// The owners that should have a row.
    owners: DashSet<Owner>,
    /// Held while all rows are being written again.
    repairing: Arc<Mutex<()>>,
}

impl Listeners {
    pub(crate) fn new(database: Arc<Database>, name: String, signals: Signals) -> Arc<Self> {
        Arc::new(Self {
            database,
            name,
            signals,
            owners: DashSet::new(),
            repairing: Arc::default(),
        })
    }

    /// Adds an owner's row in the background, so that a locked store holds no wait up.
    pub(crate) fn add(self: &Arc<Self>, owner: &Owner) {
        if self.owners.insert(owner.clone()) {
            tokio::spawn(Arc::clone(self).store(vec![owner.clone()]));
        }
    }

    /// Checks that the rows are there: a write may have failed, or the table been emptied. While
    /// they are not, each check wakes every waiter.
    pub(crate) async fn check(self: &Arc<Self>) -> Result<()> {
        let (name, wanted) = (self.name.clone(), self.owners.len());
        let query = "SELECT count(*) FROM listeners WHERE runner = ?1";
        let count = move |sql: &rusqlite::Connection| {
            sql.prepare_cached(query)?.query_row([name], |row| row.get(0))
        };
        if wanted > 0 && self.database.read::<i64>(count).await? < wanted as i64 {
            self.signals.all_changed();
            if let Ok(repairing) = Arc::clone(&self.repairing).try_lock_owned() {
                let stored =
                    Arc::clone(self).store(self.owners.iter().map(|it| it.clone()).collect());
                tokio::spawn(async move {
                    let _held = repairing;
                    stored.await
                });
            }
        }
        Ok(())
    }

    async fn store(self: Arc<Self>, owners: Vec<Owner>) -> Result<()> {
        let this = Arc::clone(&self);
        let write = self.database.write(move |sql| {
            if this.owners.len() > MAX_OWNERS {
                let all: Vec<Owner> = this.owners.iter().map(|it| it.clone()).collect();
                for idle in all.iter().filter(|owner| !this.signals.is_awaited(owner)) {
                    this.owners.remove(idle);
                    let statement = "DELETE FROM listeners WHERE owner = ?1 AND runner = ?2";
                    execute(&sql, statement, [idle.as_str(), &this.name])?;
                }
            }
            for owner in &owners {
                let statement = "INSERT OR IGNORE INTO listeners VALUES (?1, ?2)";
                execute(&sql, statement, [owner.as_str(), &this.name])?;
            }
            sql.commit().map(|()| owners)
        });
        // Their waiters may have missed a change before the rows were there.
        write.await?.iter().for_each(|owner| self.signals.changed(owner));
        Ok(())
    }
}
