//! The store in PostgreSQL.

use std::mem;

use tasks_bash::BashProducer;
use tasks_core::{Error, Result};
use tasks_postgres::{PostgresRegistry, secret_variables};

use crate::{Builder, builder::Store};

pub(crate) type Configure =
    Box<dyn FnOnce(tasks_postgres::Builder) -> tasks_postgres::Builder + Send>;

impl Builder {
    /// Keeps tasks in this database, where [workers](Self::open_worker) take them. `configure` sets
    /// what is particular to PostgreSQL, such as the pool.
    ///
    /// Commands do not inherit a `PGPASSWORD` that the registry uses. Other producers that start
    /// processes must remove the [`secret_variables`] themselves.
    pub fn postgres(
        mut self,
        url: impl Into<String>,
        configure: impl FnOnce(tasks_postgres::Builder) -> tasks_postgres::Builder + Send + 'static,
    ) -> Self {
        self.store = Store::Postgres(url.into(), Box::new(configure));
        self
    }

    /// Opens the [database](Self::postgres) for a [`Worker`](tasks_postgres::Worker), which runs
    /// tasks on this machine.
    pub async fn open_worker(mut self) -> Result<PostgresRegistry> {
        match mem::take(&mut self.store) {
            Store::Postgres(url, configure) => self.open_postgres(url, configure).await,
            _ => Err(Error::invalid("a worker needs a database; call `postgres` on the builder")),
        }
    }

    pub(crate) async fn open_postgres(
        &mut self,
        url: String,
        configure: Configure,
    ) -> Result<PostgresRegistry> {
        let bash = mem::take(&mut self.bash);
        self.bash = secret_variables(&url).into_iter().fold(bash, BashProducer::remove_env);
        let postgres = PostgresRegistry::builder(url, self.producers()?);
        let postgres = postgres.limits(self.limits.clone());
        let postgres = self.alert.take().into_iter().fold(postgres, tasks_postgres::Builder::alert);
        configure(postgres).open().await
    }
}
