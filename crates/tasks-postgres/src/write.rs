//! One transaction for the writes of several owners, in two round trips: lock and read, then store
//! and commit.
//!
//! If the connection is lost in the second, the writes may or may not have happened, and a worker
//! that guessed would run a task twice or never. So each transaction also stores a random token.
//! The next try takes the owner's lock, by when the first has ended one way or the other, and looks.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use futures_util::future::{join3, try_join};
use tasks_core::{Error, Owner, Result};
use tasks_engine::{Changed, Changes, Edit, Ledger, Select, Signals};
use tokio::sync::oneshot;

use crate::{
    changes,
    connect::Client,
    database::{ATTEMPT_TIMEOUT, Attempt, Database, unique_number},
    fault::Fault,
    hints::{Hints, Topic},
    queue,
    select::{self, Found},
    statement::{Statement, pipeline},
};

/// An advisory lock needs no row, so a write that changes nothing never touches the disk. All
/// processes lock in one order, so they cannot deadlock.
const LOCK: &str = "
    SELECT pg_advisory_xact_lock(x'7461736b'::integer, hash)
    FROM (SELECT hashtext(owner) AS hash FROM unnest($1::text[]) owner ORDER BY hash) sorted";
const FENCE: &str = "SELECT FROM tasks.runners WHERE name = $1 AND expires > clock_timestamp()";
const REMEMBER: &str =
    "INSERT INTO tasks.commits VALUES ($1, clock_timestamp() + make_interval(secs => $2))";
const COMMITTED: &str = "SELECT FROM tasks.commits WHERE token = $1";

/// One call of [`Store::write`](tasks_engine::Store::write).
pub(crate) struct Write {
    pub(crate) owner: Owner,
    select: Select,
    stage: Stage,
    caller: oneshot::Sender<Result<bool>>,
}

enum Stage {
    New(Edit),
    Decided {
        /// The ledger that the changes build on.
        seen: Ledger,
        changes: Box<Changes>,
        /// The token of a commit whose answer was lost.
        in_doubt: Option<i64>,
    },
    Stored(Changed),
    /// Nothing is to be stored, and this is the caller's result.
    Over(Result<bool>),
}

impl Write {
    pub(crate) fn new(
        owner: Owner,
        select: Select,
        edit: Edit,
        caller: oneshot::Sender<Result<bool>>,
    ) -> Self {
        Self { owner, select, stage: Stage::New(edit), caller }
    }

    pub(crate) fn has_caller(&self) -> bool {
        !self.caller.is_closed()
    }

    /// Wakes this process's waiters, and answers the caller. `tried` is how its transaction ended.
    pub(crate) fn finish(self, database: &Database, tried: Result<()>) {
        let result = match self.stage {
            Stage::Stored(changed) => {
                database.waiters.signals.wake(&changed);
                Ok(true)
            }
            Stage::Over(result) => result,
            // It may have given this runner a task that nothing here runs. With the lease gone,
            // the others will find that task and say that it is lost.
            Stage::Decided { in_doubt: Some(_), .. } => Err(database.lapse()),
            Stage::New(_) | Stage::Decided { .. } => tried.and(Err(interrupted())),
        };
        let _ = self.caller.send(result);
    }

    /// Decides what to store, now that the owner is locked and has this state.
    async fn decide(&mut self, client: &Client, found: Found) -> Result<(), Fault> {
        if let Stage::Decided { changes, in_doubt, .. } = &mut self.stage
            && let Some(token) = *in_doubt
        {
            if client.execute(COMMITTED, &[&token]).await? > 0 {
                self.stage = Stage::Stored(Changed::of(&self.owner, changes));
                return Ok(());
            }
            *in_doubt = None;
        }
        let Found { state, taken } = found;
        let seen = state.ledger.clone();
        self.stage = match std::mem::replace(&mut self.stage, Stage::Over(Ok(true))) {
            // An edit runs a producer's code, whose panic must not cost the other owners anything.
            Stage::New(edit) => match catch_unwind(AssertUnwindSafe(|| edit(state))) {
                Ok(Some(changes)) => {
                    Stage::Decided { seen, changes: changes.into(), in_doubt: None }
                }
                Ok(None) => Stage::Over(Ok(true)),
                Err(_) => Stage::Over(Err(Error::unavailable("a write was interrupted"))),
            },
            Stage::Decided { seen: before, .. } if before != seen => {
                Stage::Over(Err(interrupted()))
            }
            stage => stage,
        };
        if let Stage::Decided { changes, .. } = &self.stage
            && changes.inserted.iter().any(|new| taken.iter().any(|id| id == new.id.as_str()))
        {
            self.stage = Stage::Over(Ok(false));
        }
        Ok(())
    }

    fn changes(&self) -> Option<(&Owner, &Changes)> {
        let Stage::Decided { changes, .. } = &self.stage else { return None };
        Some((&self.owner, changes))
    }

    fn set_in_doubt(&mut self, token: Option<i64>) {
        if let Stage::Decided { in_doubt, .. } = &mut self.stage {
            *in_doubt = token;
        }
    }
}

fn interrupted() -> Error {
    Error::unavailable("the database was interrupted, and nothing was changed; try again")
}

/// Writes of different owners.
pub(crate) struct Transaction<'a> {
    pub(crate) database: &'a Database,
    pub(crate) writes: &'a mut [Write],
    /// How long it waits for an owner that another process has locked.
    pub(crate) patience: Duration,
}

impl Attempt for Transaction<'_> {
    type Output = ();

    async fn attempt(&mut self, client: &Client) -> Result<(), Fault> {
        let found = self.lock_and_read(client).await?;
        for (write, found) in self.writes.iter_mut().zip(found) {
            write.decide(client, found).await?;
        }
        if self.writes.iter().all(|write| write.changes().is_none()) {
            return Ok(client.batch_execute("ROLLBACK").await?);
        }
        self.commit(client).await
    }
}

impl Transaction<'_> {
    async fn lock_and_read(&mut self, client: &Client) -> Result<Vec<Found>, Fault> {
        let mut statements = vec![
            Statement::new(LOCK).with_column(self.writes, |write| write.owner.to_string()),
            Statement::new(FENCE).with(self.database.runner.clone()),
        ];
        statements.extend(select::of_owners(self.writes.iter().map(|it| (&it.owner, &it.select))));
        let begin = format!("BEGIN; SET LOCAL lock_timeout = {}", self.patience.as_millis());
        let read = pipeline(client, &statements).await?;
        // Joined statements are sent together, and run in this order.
        let ((), rows) = try_join(client.batch_execute(&begin), read).await?;
        match &rows[..] {
            [_, lease, found @ ..] if !lease.is_empty() => {
                Ok(select::found(found, self.writes.len())?)
            }
            _ => Err(self.database.lapse().into()),
        }
    }

    async fn commit(&mut self, client: &Client) -> Result<(), Fault> {
        let all: Vec<_> = self.writes.iter().filter_map(Write::changes).collect();
        let changed: Vec<_> = all.iter().map(|(owner, it)| Changed::of(owner, it)).collect();
        let (mut statements, hints) = (changes::statements(&all)?, self.hints(&all, &changed));
        let token = unique_number().cast_signed();
        let remember = 2 * (self.database.lease.expires_after() + ATTEMPT_TIMEOUT);
        statements.push(Statement::new(REMEMBER).with(token).with(remember.as_secs_f64()));
        let (store, notify) = (pipeline(client, &statements).await?, Hints::prepare(client).await?);

        self.writes.iter_mut().for_each(|write| write.set_in_doubt(Some(token)));
        // After a failed statement, COMMIT rolls back.
        let (stored, committed, ()) =
            join3(store, client.batch_execute("COMMIT"), hints.send(client, &notify)).await;
        committed?;
        self.writes.iter_mut().for_each(|write| write.set_in_doubt(None));
        stored?;
        let written = self.writes.iter_mut().filter(|write| write.changes().is_some());
        written.zip(changed).for_each(|(write, changed)| write.stage = Stage::Stored(changed));
        Ok(())
    }

    fn hints(&self, all: &[(&Owner, &Changes)], changed: &[Changed]) -> Hints {
        let mut hints = Hints::default();
        hints.add(Topic::Owner(Signals::everyone()));
        for ((_, changes), changed) in all.iter().zip(changed) {
            hints.add_changed(&self.database.runner, changed);
            queue::grown(changes).for_each(|pool| hints.add(pool));
        }
        hints
    }
}
