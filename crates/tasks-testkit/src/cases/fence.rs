//! The lookup is the fence.

use tasks_core::{
    Control, Error, Input, ListQuery, Operator, Receipt, Registry, Shown, Start, Status,
};

use super::*;
use crate::Script;

pub async fn another_owners_id_looks_unknown<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new().read()).await?;
    let other = Tasks::new(registry, "other");
    let (id, unknown) = (task.id(), Err(Error::not_found(task.id())));

    assert_eq!(other.handle(id.clone()).snapshot().await, unknown);
    assert_eq!(other.control(id, Control::cancel(None)).await, unknown);
    assert_eq!(other.control(id, Control::Input(Input::line("x"))).await, unknown);
    assert_eq!(other.start(Script::new().after(id)).await.err(), unknown.err());
    assert_eq!(task.snapshot().await?.status, Status::Working);
    Ok(())
}

pub async fn lists_and_notices_stay_with_their_owner<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, .. } = rig(backend).await;
    let task = tasks.start(Script::new()).await?;
    let notice = tasks.observe(task.id(), Observe::within(LONG)).await?.notices.remove(0);
    let other = Tasks::new(registry.clone(), "other");

    assert!(other.list(ListQuery::default()).await?.tasks.is_empty());
    assert!(told(&other, BRIEF).await?.is_empty());
    let (mut forged, mut shown) = (Receipt::default(), Shown::new(task.id().clone()));
    shown.notices.push(notice.number);
    forged.covers.push(shown);
    registry.commit(other.owner(), forged).await?;
    assert_eq!(told(&tasks, LONG).await?.len(), 1);
    Ok(())
}

pub async fn the_operator_sees_every_owner<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, .. } = rig(backend).await;
    let live = tasks.start(Script::new().idle()).await?;
    let done = Tasks::new(registry.clone(), "other").start(Script::new()).await?;
    done.wait(LONG).await?;

    let all = registry.overview(ListQuery::default()).await?.tasks;
    assert_eq!(all.iter().map(|task| &task.id).collect::<Vec<_>>(), [live.id(), done.id()]);
    assert_eq!(registry.find("script-").await?.len(), 2);
    assert_eq!(registry.find(done.id().as_str()).await?[0].owner.as_str(), "other");
    assert!(registry.find("%").await?.is_empty());
    Ok(())
}
