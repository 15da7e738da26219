//! The stored format: its version, and the steps that lead to it.

use serde::{Serialize, de::DeserializeOwned};
use tasks_core::{Error, Result};
use tokio_postgres::Client;

use crate::fault::Fault;

/// Step `n` makes format `n + 1` of format `n`, and stores that version. A released step is frozen.
const STEPS: &[&str] = &[include_str!("format-1.sql")];

/// Creates the tables or brings them up to date. Processes that start together take turns.
pub(crate) async fn migrate(client: &mut Client) -> Result<(), Fault> {
    let sql = client.transaction().await?;
    // The number spells "tasks".
    sql.batch_execute("SELECT pg_advisory_xact_lock(x'7461736b73'::bigint)").await?;
    let survey = "SELECT current_setting('server_encoding'),
                         EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tasks'),
                         ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = 'tasks')";
    let found = sql.query_one(survey, &[]).await?;
    let (encoding, has_schema, tables): (&str, bool, Vec<&str>) =
        (found.try_get(0)?, found.try_get(1)?, found.try_get(2)?);
    let refuse = |message: String| Err(Fault::Permanent(Error::unsupported(message)));
    if !["UTF8", "SQL_ASCII"].contains(&encoding) {
        return refuse(format!("its encoding is {encoding}; create it with ENCODING 'UTF8'"));
    }

    let version: i32 = if tables.contains(&"format") {
        if sql.query_opt("SELECT FROM tasks.format", &[]).await?.is_none() {
            // Someone has emptied the tables. They have the only format that there is.
            sql.batch_execute("INSERT INTO tasks.format VALUES (1)").await?;
        }
        sql.query_one("SELECT version FROM tasks.format", &[]).await?.try_get(0)?
    } else if tables.is_empty() {
        0
    } else {
        return refuse("its schema \"tasks\" holds other tables; use another database".to_owned());
    };
    let Some(steps) = STEPS.get(version as usize..) else {
        let known = STEPS.len();
        return refuse(format!("it has format {version} and this release knows {known}; upgrade"));
    };
    // Not IF NOT EXISTS, which asks for a privilege even if an administrator has made the schema.
    if !has_schema {
        sql.batch_execute("CREATE SCHEMA tasks").await?;
    }
    for step in steps {
        sql.batch_execute(step).await?;
    }
    Ok(sql.commit().await?)
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::invalid(format!("cannot store: {error}")))
}

pub(crate) fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        // Not the error's text, which may quote a task's arguments.
        let column = error.column();
        Error::unavailable(format!("the database holds a damaged row (bad JSON at byte {column})"))
    })
}
