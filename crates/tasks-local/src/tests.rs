//! The engine over a store in memory that can be disturbed, and whose reads are counted.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use tasks_core::{
    Claim, Error, ErrorKind, Limits, Notify, Owner, Producers, Result, Start, Status, TaskId, Tasks,
};
use tasks_engine::{
    Edit, Engine, FileLogs, OwnerState, Parts, Record, Scan, Select, Signals, Store, StoredEvent,
    Totals,
};
use tasks_testkit::{
    Backend, Script, ScriptProducer,
    cases::store_faults::{self, Disturb, Fault},
};
use tokio::sync::{oneshot, watch};

use crate::{registry::log_folder, store::MemoryStore};

const LONG: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
struct Controls {
    fault: watch::Sender<Option<Fault>>,
    reads: Arc<AtomicUsize>,
    /// How long a write takes after it has read the clock.
    commit_time: watch::Sender<Duration>,
    /// If set, the next read gives what is sent here.
    next_read: Arc<Mutex<Option<oneshot::Receiver<OwnerState>>>>,
}

struct Disturbed(MemoryStore, Controls);

#[async_trait]
impl Store for Disturbed {
    async fn read(&self, owner: &Owner, select: Select) -> Result<OwnerState> {
        self.1.reads.fetch_add(1, Ordering::Relaxed);
        let answer = self.1.next_read.lock().unwrap().take();
        match answer {
            Some(answer) => Ok(answer.await.unwrap()),
            None => self.0.read(owner, select).await,
        }
    }

    async fn write(&self, owner: &Owner, select: Select, edit: Edit) -> Result<bool> {
        let mut faults = self.1.fault.subscribe();
        let fault = *faults.wait_for(|&fault| fault != Some(Fault::Locked)).await.unwrap();
        match fault {
            Some(Fault::Failing) => return Err(Error::unavailable("the store is failing")),
            Some(_) => tokio::time::sleep(Duration::from_millis(1300)).await,
            None => {}
        }
        let (written, commit_time) =
            (self.0.write(owner, select, edit).await, *self.1.commit_time.borrow());
        if !commit_time.is_zero() {
            tokio::time::sleep(commit_time).await;
        }
        written
    }

    async fn events(&self, id: &TaskId, count: usize) -> Result<Vec<StoredEvent>> {
        self.0.events(id, count).await
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Record>> {
        self.0.scan(scan).await
    }

    async fn totals(&self) -> Result<Totals> {
        self.0.totals().await
    }
}

impl Backend for Controls {
    type Registry = Engine;

    async fn create() -> Self {
        Self::default()
    }

    async fn open(&self, producers: Producers, limits: Limits) -> Engine {
        let (folder, signals) = (log_folder().unwrap(), Signals::default());
        let logs = Arc::new(FileLogs::new(folder.path().to_owned()));
        let store = Disturbed(MemoryStore::new(signals.clone(), folder), self.clone());
        Engine::new(Parts { limits, ..Parts::new(Arc::new(store), logs, signals, producers) })
    }
}

impl Disturb for Controls {
    async fn disturb(&self, fault: Option<Fault>) {
        self.fault.send_replace(fault);
    }
}

async fn controlled(max_tasks: usize) -> (Tasks, ScriptProducer, Controls) {
    let (controls, scripts, mut limits) =
        (Controls::default(), ScriptProducer::new(), Limits::default());
    limits.max_tasks = max_tasks;
    let engine = controls.open(Producers::new().with(scripts.clone()).unwrap(), limits).await;
    (Tasks::new(Arc::new(engine), "me"), scripts, controls)
}

#[test]
fn nothing_waits_for_a_store_that_is_slow_locked_or_failing() {
    store_faults::check::<Controls>();
}

#[tokio::test]
async fn a_lost_task_that_finishes_during_a_read_is_still_found() {
    let (tasks, scripts, controls) = controlled(Limits::default().max_tasks).await;
    let task = tasks.start(Script::new().gate("go")).await.unwrap();
    scripts.until_running(1).await;
    let (answer, next_read) = oneshot::channel();
    *controls.next_read.lock().unwrap() = Some(next_read);
    let finish = async {
        scripts.open("go");
        task.wait(LONG).await.unwrap();
        answer.send(OwnerState::default()).unwrap();
    };
    let (found, ()) = tokio::join!(biased; task.wait(LONG), finish);
    assert_eq!(found.unwrap().status, Status::Completed);
}

#[tokio::test]
async fn a_finished_task_takes_no_place_while_its_end_is_unstored() {
    let (tasks, scripts, controls) = controlled(1).await;
    let first = tasks.start(Script::new().gate("go")).await.unwrap();
    controls.disturb(Some(Fault::Failing)).await;
    scripts.open("go");
    first.wait(LONG).await.unwrap();
    controls.disturb(None).await;
    tasks.start(Script::new().idle()).await.unwrap();
    assert_eq!(tasks.start(Script::new()).await.unwrap_err().kind(), ErrorKind::Limit);
}

#[tokio::test]
async fn a_slow_start_does_not_set_a_tasks_clock_back() {
    let (tasks, scripts, controls) = controlled(Limits::default().max_tasks).await;
    controls.commit_time.send_replace(Duration::from_millis(300));
    let last = tasks.start(Script::new().gate("go")).await.unwrap();
    controls.commit_time.send_replace(Duration::ZERO);
    let first = tasks.start(Script::new()).await.unwrap();
    first.wait(LONG).await.unwrap();
    scripts.open("go");
    last.wait(LONG).await.unwrap();
    let claimed = tasks.claim(Claim::default()).await.unwrap();
    assert!(claimed.notices().iter().map(|notice| &notice.task.id).eq([first.id(), last.id()]));
}

async fn counted() -> (Tasks, ScriptProducer, impl Fn() -> usize) {
    let (tasks, scripts, controls) = controlled(1000).await;
    (tasks, scripts, move || controls.reads.swap(0, Ordering::Relaxed))
}

#[tokio::test]
async fn a_task_wakes_none_of_those_who_wait_for_others() {
    let (tasks, scripts, reads) = counted().await;
    for _ in 0..100 {
        let (task, tasks) = (tasks.start(Script::new().idle()).await.unwrap(), tasks.clone());
        let mut urgent = Claim::within(LONG);
        urgent.urgency = Notify::Interrupt;
        tokio::spawn(async move { drop(tokio::join!(task.wait(LONG), tasks.claim(urgent))) });
    }
    scripts.until_running(100).await;
    let run = async || tasks.start(Script::new()).await.unwrap().wait(LONG).await.unwrap();
    run().await;
    reads();
    run().await;
    assert!(reads() <= 2);
}

#[tokio::test]
async fn a_chain_reads_a_few_times_for_each_step() {
    let (tasks, scripts, reads) = counted().await;
    let mut last = tasks.start(Script::new().gate("go")).await.unwrap();
    for _ in 0..100 {
        last = tasks.start(Script::new().after(last.id())).await.unwrap();
    }
    scripts.open("go");
    assert!(last.wait(LONG).await.unwrap().status.is_terminal());
    assert!(reads() <= 400);
}
