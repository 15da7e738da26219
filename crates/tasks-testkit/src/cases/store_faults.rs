//! A store that is slow, locked or failing holds up no stop, no deadline and no answer.
//!
//! This is not part of the conformance suite, since only a backend's own tests know how to disturb
//! its store.

use tasks_core::{Cause, ListQuery, Registry, Signal, Start, Status};

use super::*;
use crate::Script;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Each write takes longer than a caller waits for it.
    Slow,
    /// No write ends.
    Locked,
    /// Each write is an error.
    Failing,
}

pub trait Disturb: Backend {
    /// Puts the store into this state or, with `None`, back in order.
    fn disturb(&self, fault: Option<Fault>) -> impl Future<Output = ()>;
}

/// What is to become of a task while the store is disturbed.
#[derive(Clone, Copy, Debug)]
enum Fate {
    Exits { code: i32, ticks: u64 },
    MissesItsDeadline,
    IsCancelled,
    IsPausedAndCancelled,
    FollowsTheFirst,
}

/// Checks a random set of tasks under each fault.
pub fn check<B: Disturb>() {
    for (seed, fault) in (1..).zip([Fault::Slow, Fault::Locked, Fault::Failing]) {
        run(async |backend: &B| {
            let checked = nothing_waits(backend, fault, &fates(seed)).await;
            checked.map_err(|error| format!("{fault:?}: {error}").into())
        });
    }
}

/// One task of each fate, and a few more. The first completes.
fn fates(seed: u64) -> Vec<Fate> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut all = vec![Fate::MissesItsDeadline, Fate::IsCancelled, Fate::IsPausedAndCancelled];
    all.push(Fate::FollowsTheFirst);
    all.extend((0..4).map(|_| Fate::Exits { code: random.i32(0..3), ticks: random.u64(0..600) }));
    random.shuffle(&mut all);
    all.insert(0, Fate::Exits { code: 0, ticks: 0 });
    all
}

async fn nothing_waits<B: Disturb>(backend: &B, fault: Fault, fates: &[Fate]) -> Checked {
    let Rig { registry, tasks, scripts } = rig(backend).await;
    let mut started: Vec<TaskHandle> = Vec::new();
    for &fate in fates {
        let spec = match fate {
            Fate::Exits { code, ticks } => {
                let script = (0..ticks).fold(Script::new().gate("go"), |it, _| it.tick("tick"));
                script.write("last words\n").exit(code).into()
            }
            Fate::MissesItsDeadline => Script::new().idle().deadline(Duration::from_secs(2)),
            Fate::FollowsTheFirst => Script::new().after(started[0].id()),
            _ => Script::new().idle().into(),
        };
        started.push(tasks.start(spec).await?);
    }

    // The fault lasts until every answer has come, so no answer can have waited for its end.
    backend.disturb(Some(fault)).await;
    scripts.open("go");
    let mut statuses = Vec::new();
    for (task, &fate) in started.iter().zip(fates) {
        statuses.push(meet(task, fate).await.map_err(|error| format!("{fate:?}: {error}"))?);
    }
    scripts.until_running(0).await;
    let mut notices = Vec::new();
    while notices.iter().filter(|it: &&Notice| it.cause == Cause::Ended).count() < fates.len() {
        let more = told(&tasks, LONG).await?;
        assert!(!more.is_empty(), "{fault:?}: only {notices:#?}");
        notices.extend(more);
    }
    for (task, fate) in started.iter().zip(fates) {
        let own = notices.iter().filter(|notice| notice.task.id == *task.id());
        let ticks = own.map(|it| if let Cause::Tick { count, .. } = it.cause { count } else { 0 });
        let expected = if let Fate::Exits { ticks, .. } = *fate { ticks } else { 0 };
        assert_eq!(ticks.sum::<u64>(), expected, "{fault:?}");
    }

    // Once the store is back it gets the newest state, with nothing left to tell.
    backend.disturb(None).await;
    registry.shutdown().await?;
    assert!(tasks.list(ListQuery::live()).await?.tasks.is_empty(), "{fault:?}");
    for (task, status) in started.iter().zip(statuses) {
        assert_eq!(task.snapshot().await?.status, status, "{fault:?}");
    }
    assert_eq!(started[0].output().await?, "last words\n", "{fault:?}");
    let is_told =
        async || Ok(tasks.list(ListQuery::default()).await?.tasks.iter().all(|it| it.reported));
    eventually(is_told).await?;
    assert_eq!(told(&tasks, BRIEF).await?, [], "{fault:?}");
    Ok(())
}

/// Brings a task to its fate, checks what is said of it, and returns its status.
async fn meet(task: &TaskHandle, fate: Fate) -> Result<Status> {
    if let Fate::IsPausedAndCancelled = fate {
        assert_eq!(task.signal(Signal::Stop).await?.status, Status::Paused);
    }
    let (end, expected) = match fate {
        Fate::IsCancelled | Fate::IsPausedAndCancelled => (task.cancel().await?, Status::Cancelled),
        Fate::Exits { code: 0, .. } | Fate::FollowsTheFirst => {
            (task.wait(LONG).await?, Status::Completed)
        }
        _ => (task.wait(LONG).await?, Status::Failed),
    };
    assert_eq!(end.status, expected, "{fate:?}");
    if let Fate::Exits { code, .. } = fate {
        assert_eq!((end.exit_code, &*task.output().await?), (Some(code), "last words\n"));
    }
    Ok(end.status)
}
