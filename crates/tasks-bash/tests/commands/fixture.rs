//! A registry, a scratch folder, and ways to wait for what a command does.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use futures_util::StreamExt;
use tasks_bash::BashProducer;
use tasks_core::{
    Input, Limits, Observe, Producers, Snapshot, Status, TaskHandle, TaskSpec, Tasks,
};
use tasks_local::LocalRegistry;
use tasks_os::inspect::{Process, State};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

pub(crate) const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Commands get this as `$setsid`, since macOS lacks that program.
const SETSID: &str = "perl -MPOSIX -e setsid;exec(@ARGV)";
/// Shell text for the pid of the spawner.
pub(crate) const SPAWNER: &str = "$(ps -o ppid= -p $PPID)";

pub(crate) fn supervised() -> BashProducer {
    BashProducer::new().supervisor(env!("CARGO_BIN_EXE_tasks-supervisor"))
}

pub(crate) struct Fixture {
    pub(crate) tasks: Tasks,
    pub(crate) producer: BashProducer,
    pub(crate) dir: PathBuf,
    _scratch: TempDir,
}

impl Fixture {
    pub(crate) fn new(producer: BashProducer) -> Self {
        Self::with_grace(producer, Duration::from_millis(200))
    }

    pub(crate) fn with_grace(producer: BashProducer, grace: Duration) -> Self {
        let scratch = TempDir::new().unwrap();
        let dir = scratch.path().canonicalize().unwrap();
        let producer = producer.cwd(&dir).env("setsid", SETSID);
        let mut limits = Limits::default();
        limits.grace = grace;
        let producers = Producers::new().with(producer.clone()).unwrap();
        let registry = LocalRegistry::builder(producers).limits(limits).build().unwrap();
        Self { tasks: Tasks::new(Arc::new(registry), "tester"), producer, dir, _scratch: scratch }
    }

    pub(crate) async fn start(&self, spec: impl Into<TaskSpec>) -> TaskHandle {
        self.tasks.start(spec).await.unwrap()
    }

    /// Starts a command, and waits until it has printed `ready`.
    pub(crate) async fn ready(&self, spec: impl Into<TaskSpec>) -> TaskHandle {
        let task = self.start(spec).await;
        printed(&task, "ready").await;
        task
    }

    pub(crate) async fn run(&self, spec: impl Into<TaskSpec>) -> (Snapshot, String) {
        ended(&self.start(spec).await).await
    }

    pub(crate) async fn refusal(&self, spec: impl Into<TaskSpec>) -> String {
        self.tasks.start(spec).await.unwrap_err().to_string()
    }

    pub(crate) async fn until(
        &self,
        task: &TaskHandle,
        wanted: impl Fn(&Snapshot) -> bool,
    ) -> Snapshot {
        let mut changes = self.tasks.changes().map(Result::unwrap);
        let found = async {
            loop {
                let snapshot = changes.next().await.unwrap();
                if snapshot.id == *task.id() && wanted(&snapshot) {
                    return snapshot;
                }
            }
        };
        match timeout(TEST_TIMEOUT, found).await {
            Ok(snapshot) => snapshot,
            Err(_) => panic!("{:?} {:?}", task.snapshot().await, task.output().await),
        }
    }

    /// Waits for the task's question of this number, which must be the one that stands.
    pub(crate) async fn question(&self, task: &TaskHandle, number: u64) -> String {
        let asked = self.until(task, |it| it.questions >= number || !it.live).await;
        assert_eq!((asked.status, asked.questions), (Status::InputRequired, number), "{asked:?}");
        asked.question.unwrap()
    }

    pub(crate) async fn screen(&self, task: &TaskHandle) -> tasks_core::Result<String> {
        let mut query = Observe::default();
        query.screen = true;
        Ok(self.tasks.observe(task.id(), query).await?.screen.unwrap())
    }

    pub(crate) fn touch(&self, name: &str) {
        fs::write(self.dir.join(name), "").unwrap();
    }

    /// The pids that commands appended to the file `pids`, once there are `count` of them.
    pub(crate) async fn pids(&self, count: usize) -> Vec<i32> {
        let read = || -> Vec<i32> {
            let text = fs::read_to_string(self.dir.join("pids")).unwrap_or_default();
            text.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
        };
        eventually(|| read().len() >= count).await;
        read()
    }
}

/// Shell text that blocks until the test touches the file `go`.
pub(crate) const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.02; done";

pub(crate) async fn ended(task: &TaskHandle) -> (Snapshot, String) {
    let (snapshot, output) = (task.wait(TEST_TIMEOUT).await.unwrap(), task.output().await.unwrap());
    assert!(snapshot.status.is_terminal(), "{snapshot:?} {output:?}");
    (snapshot, output)
}

pub(crate) async fn printed(task: &TaskHandle, pattern: &str) {
    let found = task.wait_for(pattern, TEST_TIMEOUT).await.unwrap();
    assert!(found.is_some(), "{:?} {:?}", task.snapshot().await, task.output().await);
}

pub(crate) async fn answer(task: &TaskHandle, line: impl Into<String>) {
    task.send(Input::line(line)).await.unwrap();
}

/// For what no event announces: files and other processes.
pub(crate) async fn eventually(condition: impl Fn() -> bool) {
    let met = async {
        while !condition() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(TEST_TIMEOUT, met).await.unwrap();
}

/// The state of a process that is alive.
pub(crate) fn state(pid: i32) -> Option<State> {
    Process::find(pid.cast_unsigned()).map(|it| it.state).filter(|&state| state != State::Ended)
}

pub(crate) fn alive(pids: &[i32]) -> Vec<i32> {
    pids.iter().copied().filter(|&pid| state(pid).is_some()).collect()
}
