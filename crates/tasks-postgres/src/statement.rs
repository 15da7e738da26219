//! Statements that own their parameters, so that several can be sent in one round trip.

use futures_util::future::try_join_all;
use tokio_postgres::{Row, types::ToSql};

use crate::{connect::Client, fault::Fault};

#[derive(Default)]
pub(crate) struct Statement {
    pub(crate) sql: String,
    values: Vec<Box<dyn ToSql + Send + Sync>>,
}

impl Statement {
    pub(crate) fn new(sql: &str) -> Self {
        Self { sql: sql.to_owned(), values: Vec::new() }
    }

    /// The same, with the next parameter.
    pub(crate) fn with(mut self, value: impl ToSql + Send + Sync + 'static) -> Self {
        self.values.push(Box::new(value));
        self
    }

    /// The same, with an array as the next parameter: one value for each of the rows.
    pub(crate) fn with_column<R, T: ToSql + Send + Sync + 'static>(
        self,
        rows: &[R],
        value: impl Fn(&R) -> T,
    ) -> Self {
        self.with(rows.iter().map(value).collect::<Vec<_>>())
    }

    /// Adds a parameter, and returns its placeholder.
    pub(crate) fn bind(&mut self, value: impl ToSql + Send + Sync + 'static) -> String {
        self.values.push(Box::new(value));
        format!("${}", self.values.len())
    }

    pub(crate) fn params(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.values.iter().map(|value| &**value as _).collect()
    }
}

/// Prepares statements. When the returned future is first polled, it sends them all, in this order.
/// It gives the rows of each.
pub(crate) async fn pipeline<'a>(
    client: &'a Client,
    statements: &'a [Statement],
) -> Result<impl Future<Output = Result<Vec<Vec<Row>>, tokio_postgres::Error>> + 'a, Fault> {
    let mut queries = Vec::new();
    for statement in statements {
        let prepared = client.prepare_cached(&statement.sql).await?;
        queries.push(async move { client.query(&prepared, &statement.params()).await });
    }
    Ok(try_join_all(queries))
}
