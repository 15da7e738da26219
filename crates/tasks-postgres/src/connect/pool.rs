//! Making the connections of a pool.

use std::sync::Arc;

use deadpool::managed::{self, Metrics, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;

use super::{Address, Setting};
use crate::fault::Fault;

pub(crate) type Pool = managed::Pool<Manager>;
/// A connection from the pool, with its cache of prepared statements.
pub(crate) type Client = managed::Object<Manager>;

/// Takes the place of `deadpool_postgres::Manager`, which can fail only with the driver's errors.
pub(crate) struct Manager {
    pub(crate) address: Arc<Address>,
    pub(crate) settings: Vec<Setting>,
}

impl managed::Manager for Manager {
    type Type = ClientWrapper;
    type Error = Fault;

    async fn create(&self) -> Result<ClientWrapper, Fault> {
        let (client, connection) = self.address.connect(&self.settings).await?;
        let reader = tokio::spawn(async move {
            if let Err(error) = connection.await {
                tracing::debug!(%error, "a connection to the database broke");
            }
        });
        Ok(ClientWrapper::new(client, reader))
    }

    async fn recycle(&self, client: &mut ClientWrapper, _: &Metrics) -> RecycleResult<Fault> {
        if client.is_closed() { Err(RecycleError::message("it is closed")) } else { Ok(()) }
    }
}
