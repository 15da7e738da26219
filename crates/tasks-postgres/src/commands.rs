//! Requests to a task's runner, such as input or a stop, and their replies.
//!
//! Taking a command erases it. So it is served at most once, and typed input does not linger.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tasks_core::{Error, Result, TaskId};
use tasks_engine::{Command, Engine, Look};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::Row;

use crate::{
    database::{Database, Params, column, unique_number},
    format::{decode, encode},
    hints::Topic,
    peers::Liveness,
};

/// How long a runner has to reply: a little more than the engine gives its producer.
const REPLY_TIMEOUT: Duration = Duration::from_secs(12);

const SEND: &str = "
    INSERT INTO tasks.commands
    VALUES ($1, $2, $3, $4, NULL, clock_timestamp() + make_interval(secs => $5))
    ON CONFLICT DO NOTHING";
const TAKE: &str = "
    UPDATE tasks.commands SET command = NULL FROM (
        SELECT id, command FROM tasks.commands
        WHERE runner = $1 AND command IS NOT NULL AND expires > clock_timestamp() FOR UPDATE
    ) taken WHERE commands.id = taken.id
    RETURNING commands.id, task, taken.command";
const REPLY: &str = "UPDATE tasks.commands SET reply = $2 WHERE id = $1";
const COLLECT: &str = "DELETE FROM tasks.commands WHERE id = $1 AND (reply IS NOT NULL OR $2)
                       RETURNING reply, command IS NOT NULL";

/// What a row asks of a runner.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Request {
    /// Answered with a `Result<Reply>`.
    Command(Command),
    /// Answered with a `Result<Seen>`.
    Look(Look),
}

/// Has `runner` serve a request.
pub(crate) async fn send<T: DeserializeOwned>(
    database: &Database,
    liveness: &Liveness,
    runner: &str,
    task: &TaskId,
    request: Request,
) -> Result<T> {
    let id = unique_number().cast_signed();
    let mut replied = database.waiters.subscribe(Topic::Reply(id));
    let lifetime = (REPLY_TIMEOUT + database.lease.expires_after()).as_secs_f64();
    let params: &Params = &[&id, &runner, &task.as_str(), &encode(&request)?, &lifetime];
    database.announce(SEND, params, Topic::Command(runner)).await?;

    let deadline = Instant::now() + REPLY_TIMEOUT;
    loop {
        let is_late = timeout_at(deadline, replied.changed()).await.is_err();
        let is_last = is_late || liveness.is_dead(database, runner).await;
        let rows = database.query(COLLECT, &[&id, &is_last]).await?;
        let (reply, untaken): (Option<&str>, bool) = match rows.first() {
            Some(row) => (column(row, 0)?, column(row, 1)?),
            None => (None, false),
        };
        if let Some(reply) = reply {
            return decode(reply)?;
        } else if is_last {
            let result = if untaken { "nothing was done" } else { "it may have been done" };
            return Err(Error::unavailable(format!(
                "the worker that runs {task} does not answer, and {result}; check on the task"
            )));
        }
    }
}

/// Serves this runner's commands for as long as it is polled.
pub(crate) async fn serve(database: &Arc<Database>, engine: &Engine) {
    let mut sent = database.waiters.subscribe(Topic::Command(&database.runner));
    while sent.changed().await.is_ok() {
        match database.query(TAKE, &[&database.runner]).await {
            Ok(rows) => rows.into_iter().for_each(|row| {
                tokio::spawn(answer(Arc::clone(database), engine.clone(), row));
            }),
            Err(error) => tracing::debug!(%error, "could not take commands"),
        }
    }
}

async fn answer(database: Arc<Database>, engine: Engine, row: Row) -> Result<()> {
    let id: i64 = column(&row, 0)?;
    let served = async {
        let task: TaskId = column::<&str>(&row, 1)?.parse()?;
        match decode(column(&row, 2)?)? {
            Request::Command(command) => encode(&engine.serve(&task, command).await),
            Request::Look(look) => encode(&engine.look(&task, look).await),
        }
    };
    let Ok(reply) = timeout(REPLY_TIMEOUT, served).await else { return Ok(()) };
    let reply = reply.or_else(|error| encode(&Err::<(), Error>(error)))?;
    database.announce(REPLY, &[&id, &reply], Topic::Reply(id)).await.map(drop)
}
