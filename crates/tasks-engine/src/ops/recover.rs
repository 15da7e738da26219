//! Dealing with what dead processes left: lost tasks, parked tasks and leases.

use std::{
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use tasks_core::{Close, Owner, Result};
use tokio::time::timeout;

use crate::{
    Engine, OwnerState, Record, Scan, Select,
    engine::to_completion,
    now,
    run::{LocalTask, STORE_TIMEOUT},
    state::{Change, Draft, Halt, give_back, millis},
};

const STARTER_GONE: &str = "the server that started it died, or lost the database for too long";

impl Engine {
    /// Notes that this process serves an owner. The first time, the owner's parked tasks resume.
    pub(crate) async fn note_owner(&self, owner: &Owner) -> &Self {
        self.start_sweeper();
        self.parts().signals.note_activity();
        if self.peers().is_some() && self.0.present.insert(owner.clone(), Instant::now()).is_none()
        {
            let (engine, owner) = (self.clone(), owner.clone());
            let recovery = to_completion(async move { engine.recover_owner(&owner).await });
            if let Ok(Err(error)) = timeout(STORE_TIMEOUT, recovery).await {
                tracing::warn!(%error, "could not recover an owner's tasks");
            }
        }
        self
    }

    /// Resumes an owner's parked tasks, and gives back the notices that dead processes leased.
    async fn recover_owner(&self, owner: &Owner) -> Result<()> {
        if self.parts().resumes {
            for record in self.read(owner, Select::live()).await?.records {
                self.resume(&record).await?;
            }
        }
        let noticed = || Select::Noticed(Vec::new());
        let records = self.parts().store.read(owner, noticed()).await?.records;
        let leases = records.iter().flat_map(|record| &record.notices).flat_map(|it| &it.lease);
        let dead = self.dead_among(leases.map(|lease| lease.holder.as_str()).collect()).await;
        if dead.is_empty() {
            return Ok(());
        }
        let free = move |draft: &mut Draft| {
            for record in &mut draft.records {
                give_back(record, |lease| dead.contains(&lease.holder));
            }
            Ok(())
        };
        self.edit(owner, noticed(), free).await
    }

    /// Reads from the store, and first deals with any task whose runner has died.
    pub(super) async fn read_without_orphans(
        &self,
        owner: &Owner,
        select: &Select,
    ) -> Result<OwnerState> {
        let mut state = self.parts().store.read(owner, select.clone()).await?;
        let remote = state.records.iter().filter(|record| self.is_remote(record));
        let runners: Vec<_> = remote.flat_map(|it| it.runner.as_deref()).collect();
        if self.serves(owner) {
            runners.iter().for_each(|runner| self.follow(runner));
        }
        let dead = self.dead_among(runners).await;
        let is_orphan = |it: &Record| it.live && it.runner.iter().any(|it| dead.contains(it));
        if !state.records.iter().any(is_orphan) {
            return Ok(state);
        }
        let recovery = async {
            for record in state.records.iter().filter(|record| is_orphan(record)) {
                self.orphan(record).await?;
            }
            self.parts().store.read(owner, select.clone()).await
        };
        if let Ok(Ok(recovered)) = timeout(STORE_TIMEOUT, Box::pin(recovery)).await {
            state = recovered;
        }
        // If the store could not take the change, the answer must still have it.
        let now = state.now();
        for record in state.records.iter_mut().filter(|record| is_orphan(record)) {
            record.apply(Change::Orphaned, now);
        }
        Ok(state)
    }

    pub(super) async fn dead_among(&self, mut runners: Vec<&str>) -> Vec<String> {
        let mut dead = Vec::new();
        let Some(peers) = self.peers() else { return dead };
        runners.sort_unstable();
        runners.dedup();
        for runner in runners {
            if runner != peers.name() && peers.is_dead(runner).await {
                dead.push(runner.to_owned());
            }
        }
        dead
    }

    /// Marks every dead runner's tasks `lost`, or parks them if they are resumable. It also stops
    /// the tasks that [end with](Record::ends_with) a dead one, if they are queued or run here.
    pub async fn recover(&self) -> Result<()> {
        let Some(peers) = self.peers() else { return Ok(()) };
        for runner in peers.dead().await? {
            for record in self.parts().store.scan(Scan::Runner(Some(runner.clone()))).await? {
                match record.runner {
                    Some(_) => self.orphan(&record).await?,
                    None => {
                        self.stop(&record, Some(STARTER_GONE.to_owned()), Duration::ZERO).await?
                    }
                }
            }
            peers.forget(&runner).await?;
        }
        for task in self.local_tasks(None) {
            self.stop_without_starter(&task).await;
        }
        Ok(())
    }

    /// Stops a task that runs here if the process that it [ends with](Record::ends_with) is dead.
    pub(crate) async fn stop_without_starter(&self, task: &LocalTask) {
        if let (Some(starter), Some(peers)) = (&task.ends_with, self.peers())
            && peers.is_dead(starter).await
            && let Some(running) = self.running(&task.id)
        {
            running.halt(Halt::Cancel(Some(STARTER_GONE.to_owned())), self.limits().grace);
        }
    }

    /// As [`recover`](Self::recover), for callers that must go on if it fails, as on a full disk.
    #[doc(hidden)]
    pub async fn try_recover(&self) {
        if let Err(error) = self.recover().await {
            tracing::debug!(%error, "could not recover dead runners' tasks");
        }
    }

    /// Marks a dead runner's task `lost`, or parks it. Its processes are not signalled, because a
    /// stored pid may be another process's by now.
    async fn orphan(&self, record: &Record) -> Result<()> {
        let len = self.parts().logs.lengths(vec![record.log()]).await?.pop().unwrap_or(0);
        let (id, runner) = (record.id.clone(), record.runner.clone());
        let expired = now().saturating_sub(millis(self.limits().keep_for));
        let changed = self.edit(&record.owner, Select::ids([id.clone()]), move |draft| {
            if !draft.get(&id).is_ok_and(|record| record.live && record.runner == runner) {
                return Ok(None);
            }
            // An unreadable record is left for a version that can read it, until it is too old.
            if draft.records[0].is_stand_in {
                draft.removed.extend((draft.records[0].created_at <= expired).then_some(id));
                return Ok(None);
            }
            Ok(Some(draft.apply(&id, [Change::Logged(len), Change::Orphaned])?.clone()))
        });
        let Some(record) = changed.await? else { return Ok(()) };
        self.leave_queue(&record).await;
        // A parent that is parked keeps its children.
        if record.has_children && !record.live {
            tokio::spawn(self.close_owner(&record.owner.child(&record.id), Close::Cancel));
        }
        self.resume(&record).await
    }

    /// Runs the task here if it is parked, its owner is here, and this process can.
    async fn resume(&self, record: &Record) -> Result<()> {
        if record.live
            && (record.runner.is_none() && record.pool.is_none())
            && self.serves(&record.owner)
            && !self.0.leaving.load(Ordering::SeqCst)
            && self.parts().producers.get(&record.kind).is_ok()
        {
            // The sweep then resumes its children too, whether or not it asks about them.
            if record.has_children {
                self.0.present.insert(record.owner.child(&record.id), Instant::now());
            }
            self.take(&record.owner, &record.id).await?;
        }
        Ok(())
    }

    /// Resumes the parked tasks whose owners are here, and cancels those that waited too long.
    pub(crate) async fn resume_parked(&self) -> Result<()> {
        if self.peers().is_none() {
            return Ok(());
        }
        let cutoff = now().saturating_sub(millis(self.limits().keep_for));
        for record in self.parts().store.scan(Scan::Runner(None)).await? {
            if record.parked_at.is_some_and(|at| at < cutoff) {
                let reason = Some("its owner did not return".to_owned());
                self.stop(&record, reason, Duration::ZERO).await?;
            } else {
                self.resume(&record).await?;
            }
        }
        Ok(())
    }

    /// Forgets the owners that were here longest ago, so that their number has a bound.
    pub(crate) fn forget_absent(&self) {
        const KEPT: usize = 10_000;
        let mut times: Vec<_> = self.0.present.iter().map(|entry| *entry.value()).collect();
        times.sort_unstable_by(|a, b| b.cmp(a));
        if let Some(cutoff) = times.get(KEPT) {
            self.0.present.retain(|_, seen| *seen > *cutoff);
        }
    }
}
