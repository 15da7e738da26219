//! An outcome and its notice commit together, and each notice is told once.

use std::collections::HashSet;

use tasks_core::{Cause, Input, Notify, Registry, Shown, Start, Status};
use tokio::sync::mpsc;

use super::*;
use crate::Script;

const ROUNDS: usize = 2_000;

fn waking(wait: Duration) -> Claim {
    let mut claim = Claim::within(wait);
    (claim.urgency, claim.wake) = (Notify::Wake, true);
    claim
}

pub async fn a_notice_stays_until_it_is_committed<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new().exit(2)).await?;
    let claimed = tasks.claim(Claim::within(LONG)).await?;
    let first = claimed.notices()[0].clone();
    assert_eq!((&first.cause, first.status), (&Cause::Ended, Status::Failed));
    assert!(told(&tasks, BRIEF).await?.is_empty(), "a leased notice is nobody else's");

    drop(claimed);
    assert!(!task.snapshot().await?.reported);
    assert_eq!(told(&tasks, LONG / 2).await?, [first]);
    assert!(task.snapshot().await?.reported);
    assert!(told(&tasks, BRIEF).await?.is_empty());
    Ok(())
}

pub async fn a_lease_runs_out<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, .. } = limited(backend, |limits| limits.notice_lease = BRIEF).await;
    tasks.start(Script::new()).await?;
    let abandoned = registry.claim(tasks.owner(), Claim::within(LONG)).await?;
    assert_eq!(told(&tasks, LONG).await?, abandoned.notices);
    registry.release(tasks.owner(), abandoned.receipt).await?;
    assert!(told(&tasks, 2 * BRIEF).await?.is_empty());
    Ok(())
}

pub async fn a_shown_outcome_is_not_delivered<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new()).await?;
    let seen = tasks.observe(task.id(), Observe::within(LONG)).await?;
    let mut claim = Claim::default();
    claim.except.push(task.id().clone());
    assert!(tasks.claim(claim).await?.notices().is_empty(), "it is held back");

    let (mut claim, mut shown) = (Claim::default(), Shown::new(task.id().clone()));
    shown.notices = seen.notices.iter().map(|notice| notice.number).collect();
    claim.shown.push(shown);
    let claimed = tasks.claim(claim).await?;
    assert!(claimed.notices().is_empty() && told(&tasks, BRIEF).await?.is_empty());
    claimed.commit().await?;
    assert!(task.snapshot().await?.reported);
    Ok(())
}

pub async fn a_watch_fires_once<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let script = Script::new().write("rea").write("dy 1\nready 2\n").write("ready 3\n");
    let task = tasks.start(script.watch("ready")).await?;
    task.wait(LONG).await?;
    let statuses: Vec<_> = told(&tasks, LONG).await?.iter().map(|notice| notice.status).collect();
    assert_eq!(statuses, [Status::Working, Status::Completed]);
    assert_eq!(task.wait_for("ready", LONG).await?.ok_or("no match")?.line, "ready 3");
    Ok(())
}

pub async fn a_question_is_told_once<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new().ask("Name?").read().ask("Sure?").read().idle()).await?;
    let asked = async |wait| {
        let mut query = Observe::within(wait);
        query.until_question = true;
        tasks.observe(task.id(), query).await
    };
    assert_eq!(asked(LONG).await?.snapshot.status, Status::InputRequired);
    assert_eq!(told(&tasks, LONG).await?[0].cause, Cause::Asked("Name?".into()));
    assert!(asked(BRIEF).await?.timed_out);

    task.send(Input::line("Ada")).await?;
    assert_eq!(asked(LONG).await?.snapshot.question.as_deref(), Some("Sure?"));
    assert_eq!(task.send(Input::line("yes")).await?.status, Status::Working);
    assert!(told(&tasks, BRIEF).await?.is_empty(), "an answered question is withdrawn");
    Ok(())
}

pub async fn unread_ticks_merge<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    tasks.start(Script::new().tick("a").tick("b").tick("c")).await?.wait(LONG).await?;
    let causes: Vec<_> = told(&tasks, LONG).await?.into_iter().map(|notice| notice.cause).collect();
    assert_eq!(causes, [Cause::tick("c", 3), Cause::Ended]);
    Ok(())
}

pub async fn policies_decide_what_wakes<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    for notify in [Notify::Never, Notify::Defer] {
        tasks.start(Script::new().notify(notify)).await?.wait(LONG).await?;
    }
    assert!(tasks.claim(waking(BRIEF)).await?.notices().is_empty());

    tasks.start(Script::new()).await?;
    let mut peek = waking(LONG);
    peek.peek = true;
    let looked = tasks.claim(peek).await?;
    let claimed = tasks.claim(waking(Duration::ZERO)).await?;
    let policies: Vec<_> = claimed.notices().iter().map(|notice| notice.task.notify).collect();
    assert_eq!(policies, [Notify::Defer, Notify::Wake]);
    assert_eq!(looked.notices(), claimed.notices());
    Ok(())
}

pub async fn wakes_have_a_budget<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = limited(backend, |limits| limits.wake_refill = 100 * LONG).await;
    let mut woken = Vec::new();
    for _ in 0..4 {
        tasks.start(Script::new()).await?.wait(LONG).await?;
        let claimed = tasks.claim(waking(BRIEF)).await?;
        woken.push(claimed.notices().len());
        claimed.commit().await?;
    }
    assert_eq!(woken, [1, 1, 1, 0]);
    let mut refill = waking(Duration::ZERO);
    refill.refill = true;
    assert_eq!(tasks.claim(refill).await?.notices().len(), 1);

    let Rig { registry, .. } =
        limited(backend, |it| (it.max_wakes, it.wake_refill) = (1, BRIEF)).await;
    let tasks = Tasks::new(registry, "patient");
    for _ in 0..3 {
        tasks.start(Script::new()).await?;
        let claimed = tasks.claim(waking(LONG)).await?;
        assert_eq!(claimed.notices().len(), 1, "time refills the budget");
        claimed.commit().await?;
    }
    Ok(())
}

pub async fn notices_over_the_limit_follow<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    for label in ["a", "b", "c"] {
        tasks.start(Script::new().label(label)).await?.wait(LONG).await?;
    }
    let mut two = Claim::default();
    two.limit = 2;
    let mut claimed = tasks.claim(two).await?;
    assert_eq!((claimed.notices().len(), claimed.more()), (2, 1));
    claimed.truncate(1);
    claimed.commit().await?;
    let rest: Vec<_> = told(&tasks, LONG).await?.into_iter().map(|it| it.task.label).collect();
    assert_eq!(rest, ["b", "c"]);
    Ok(())
}

pub async fn dropped_waits_lose_nothing<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = limited(backend, |limits| limits.notice_lease = 100 * LONG).await;
    for round in 0..ROUNDS {
        let task = tasks.start(Script::new()).await?;
        // The number of turns sweeps the moment of the drop across the task's end.
        let turns = (round % 50).pow(2) / 8;
        let waits = async { tokio::join!(task.wait(LONG), tasks.claim(Claim::within(LONG))) };
        drop(dropped_after(turns, waits).await);
        let notices = told(&tasks, LONG).await?;
        assert_eq!(notices.iter().map(|it| &it.task.id).collect::<Vec<_>>(), [task.id()]);
    }
    assert!(told(&tasks, BRIEF).await?.is_empty());
    Ok(())
}

pub async fn concurrent_claims_never_double<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let threads =
        tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build()?;
    let (sender, mut delivered) = mpsc::channel(ROUNDS);
    for _ in 0..4 {
        let (tasks, sender) = (tasks.clone(), sender.clone());
        threads.spawn(async move {
            while let Ok(notices) = told(&tasks, LONG).await {
                for notice in notices {
                    let _ = sender.send(notice.task.id).await;
                }
            }
        });
    }
    drop(sender);
    let rounds = async {
        for _ in 0..ROUNDS / 10 {
            let mut awaited = HashSet::new();
            for _ in 0..10 {
                awaited.insert(tasks.start(Script::new()).await?.id().clone());
            }
            while !awaited.is_empty() {
                let id = delivered.recv().await.ok_or("every claim failed")?;
                awaited.take(&id).ok_or_else(|| format!("{id} was told twice"))?;
            }
        }
        Ok(())
    };
    let result = rounds.await;
    threads.shutdown_background();
    result
}
