//! The first outcome wins, and follows all output.

use tasks_core::{Control, ErrorKind, Input, ListQuery, Signal, Start, Status};

use super::*;
use crate::Script;

pub async fn an_outcome_follows_all_output<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new().repeat("line\n", 100_000).write("last\n").exit(3)).await?;
    let end = task.wait(LONG).await?;
    assert_eq!((end.status, end.exit_code, end.output_len), (Status::Failed, Some(3), 500_005));
    assert_eq!(task.output().await?, "line\n".repeat(100_000) + "last\n");
    Ok(())
}

pub async fn the_first_outcome_wins<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let done = tasks.start(Script::new().exit(0)).await?;
    done.wait(LONG).await?;
    assert_eq!(done.cancel().await?.status, Status::Completed);
    let refusal = done.send(Input::line("late")).await.expect_err("it has ended");
    assert_eq!(refusal.kind(), ErrorKind::Finished);
    assert!(refusal.to_string().contains("exit code 0"), "{refusal}");

    let task = tasks.start(Script::new().idle()).await?;
    for reason in ["first", "second"] {
        let end = tasks.control(task.id(), Control::cancel(Some(reason.into()))).await?;
        assert_eq!((end.status, end.detail.as_deref()), (Status::Cancelled, Some("first")));
    }
    assert_eq!(told(&tasks, LONG).await?.len(), 2);
    Ok(())
}

pub async fn an_error_or_a_panic_fails_one_task<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let bystander = tasks.start(Script::new().idle()).await?;
    scripts.until_running(1).await;
    let before = || Script::new().write("before\n");
    for script in [before().fail("broken"), before().panic("broken")] {
        let task = tasks.start(script).await?;
        let end = task.wait(LONG).await?;
        assert_eq!(end.status, Status::Failed);
        assert!(end.detail.is_some_and(|detail| detail.contains("broken")));
        assert_eq!(task.output().await?, "before\n");
    }
    assert_eq!(bystander.snapshot().await?.status, Status::Working);
    Ok(())
}

pub async fn a_producer_that_ignores_a_stop_is_aborted<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = limited(backend, |limits| limits.grace = BRIEF).await;
    let task = tasks.start(Script::new().hang()).await?;
    scripts.until_running(1).await;
    let end = task.cancel().await?;
    assert_eq!((end.status, end.live), (Status::Cancelled, false));
    assert!(end.detail.is_some_and(|detail| detail.contains("aborted")));
    scripts.until_running(0).await;
    Ok(())
}

pub async fn an_early_finish_stays_live_and_takes_stops<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = limited(backend, |limits| limits.max_tasks = 1).await;
    let task = tasks.start(Script::new().finish(0).idle()).await?;
    let early = task.wait(LONG).await?;
    assert_eq!((early.status, early.live, early.leftovers), (Status::Completed, true, 1));
    assert_eq!(tasks.list(ListQuery::live()).await?.tasks.len(), 1);
    assert_eq!(
        tasks.start(Script::new()).await.map_err(|it| it.kind()).err(),
        Some(ErrorKind::Limit)
    );

    let end = task.cancel().await?;
    assert_eq!((end.status, end.live, end.leftovers), (Status::Completed, false, 0));
    scripts.until_running(0).await;
    assert_eq!(told(&tasks, LONG).await?.len(), 1);
    Ok(())
}

pub async fn a_deadline_fails_the_task<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let end = tasks.start(Script::new().idle().deadline(BRIEF)).await?.wait(LONG).await?;
    assert_eq!(end.status, Status::Failed);
    assert!(end.detail.is_some_and(|detail| detail.contains("deadline")));

    let endless = tasks.start(Script::new().deadline(Duration::MAX)).await?;
    assert_eq!(endless.wait(Duration::MAX).await?.status, Status::Completed);
    Ok(())
}

pub async fn a_deadline_does_not_run_while_paused<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let deadline = Duration::from_secs(3);
    let task = tasks.start(Script::new().idle().deadline(deadline)).await?;
    assert_eq!(task.signal(Signal::Stop).await?.status, Status::Paused);
    assert_eq!(task.wait(deadline + BRIEF).await?.status, Status::Paused);
    task.signal(Signal::Cont).await?;
    let end = task.wait(LONG).await?;
    assert_eq!(end.status, Status::Failed);
    assert!(end.paused >= deadline, "{:?}", end.paused);
    Ok(())
}

pub async fn a_guard_cancels_when_dropped<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let kept = tasks.start(Script::new().idle()).await?.cancel_on_drop().disarm();
    let task = tasks.start(Script::new().idle()).await?;
    drop(task.clone().cancel_on_drop());
    assert_eq!(settled(&tasks, &task).await?.status, Status::Cancelled);
    assert_eq!(kept.snapshot().await?.status, Status::Working);
    Ok(())
}
