//! The store in a folder, and the copies of the host that run its detached tasks.

use std::{
    env,
    ffi::OsString,
    mem,
    path::{self, PathBuf},
    process,
};

use tasks_core::{Error, Result};
use tasks_sqlite::SqliteRegistry;

use crate::{Builder, builder::Store};

/// The first argument of a worker that [`Builder::detaching`] starts. The state folder follows.
const WORKER_FLAG: &str = "--tasks-detached-worker";

#[derive(Default)]
pub(crate) struct Options {
    worker: Option<Worker>,
    passive: bool,
}

/// How this program is told to be the worker of a detached task.
enum Worker {
    ByFlag,
    ByHost { args: Vec<OsString>, input: Vec<u8> },
}

impl Builder {
    /// Keeps tasks in this folder, so that their history, notices and timers outlast the host.
    pub fn sqlite(mut self, folder: impl Into<PathBuf>) -> Self {
        self.store = Store::Sqlite(folder.into());
        self
    }

    /// Lets tasks in [that folder](Self::sqlite) outlive the host.
    ///
    /// Each gets a copy of this program, which runs `main` up to [`run`](Self::run) or
    /// [`open`](Self::open), and there runs the task and exits. The copy has other arguments, and
    /// must not use its stdin or stdout before that. So a host that reads its arguments uses
    /// [`detaching_with`](Self::detaching_with).
    pub fn detaching(mut self) -> Self {
        self.sqlite.worker = Some(Worker::ByFlag);
        self
    }

    /// As [`detaching`](Self::detaching), but the copy gets these arguments, and its stdin begins
    /// with `input`. It must read exactly that, make the same builder, and call
    /// [`serve_detached`](Self::serve_detached).
    pub fn detaching_with(
        mut self,
        args: impl IntoIterator<Item: Into<OsString>>,
        input: impl Into<Vec<u8>>,
    ) -> Self {
        let (args, input) = (args.into_iter().map(Into::into).collect(), input.into());
        self.sqlite.worker = Some(Worker::ByHost { args, input });
        self
    }

    /// For a short-lived process, which must not resume the timers that the folder holds.
    pub fn passive(mut self) -> Self {
        self.sqlite.passive = true;
        self
    }

    /// Runs the detached task that is handed over on stdin. It takes over the standard streams and
    /// SIGTERM.
    pub async fn serve_detached(mut self) -> Result<()> {
        match mem::take(&mut self.store) {
            Store::Sqlite(folder) => self.serve_in(folder).await,
            _ => {
                Err(Error::invalid("a detached task needs a folder; call `sqlite` on the builder"))
            }
        }
    }

    pub(crate) async fn open_sqlite(&mut self, folder: PathBuf) -> Result<SqliteRegistry> {
        let is_worker = env::args_os().nth(1).is_some_and(|first| first == WORKER_FLAG);
        let given = env::args_os().nth(2).filter(|_| is_worker);
        if let (Some(Worker::ByFlag), Some(folder)) = (&self.sqlite.worker, given) {
            let served = self.serve_in(folder.into()).await;
            process::exit(served.inspect_err(|error| eprintln!("{error}")).is_err().into());
        }
        self.registry_in(folder)?.open().await
    }

    async fn serve_in(&mut self, folder: PathBuf) -> Result<()> {
        self.registry_in(folder)?.as_worker().open().await?.serve_detached().await
    }

    fn registry_in(&mut self, folder: PathBuf) -> Result<tasks_sqlite::Builder> {
        let mut sqlite = SqliteRegistry::builder(&folder, self.producers()?);
        if let Some(worker) = self.sqlite.worker.take() {
            let lost = |what, error| Error::unavailable(format!("cannot find {what}: {error}"));
            let program = tasks_os::daemon::own_program();
            let program = program.map_err(|error| lost("this program's own file", error))?;
            // A worker would otherwise keep our caller's pipes open for as long as its task runs.
            tasks_bash::withhold_inherited_descriptors();
            sqlite = match worker {
                Worker::ByFlag => {
                    let folder =
                        path::absolute(folder).map_err(|it| lost("the state folder", it))?;
                    sqlite.detach_with(program, [WORKER_FLAG.into(), folder.into_os_string()])
                }
                Worker::ByHost { args, input } => {
                    sqlite.detach_with(program, args).worker_input(input)
                }
            };
        }
        let sqlite = self.alert.take().into_iter().fold(sqlite, tasks_sqlite::Builder::alert);
        let sqlite = if self.sqlite.passive { sqlite.passive() } else { sqlite };
        Ok(sqlite.limits(self.limits.clone()))
    }
}
