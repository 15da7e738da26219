//! Dealing with what dead processes left: lost tasks, parked tasks and leases.

use std::{
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use tasks_core::{Close, Owner, Result};

use crate::{
    Book, Engine, Record, Scan, Select, now,
    state::{Change, Draft, give_back, millis},
};

impl Engine {
    /// Notes that an owner is here. The first time, its parked tasks resume.
    pub(crate) async fn greet(&self, owner: &Owner) -> &Self {
        self.start_sweeper();
        if self.peers().is_some()
            && self.0.present.insert(owner.clone(), Instant::now()).is_none()
            && let Err(error) = self.welcome(owner).await
        {
            tracing::warn!(%error, "could not recover an owner's tasks");
        }
        self
    }

    async fn welcome(&self, owner: &Owner) -> Result<()> {
        for record in self.read(owner, Select::live()).await?.records {
            self.resume(&record).await?;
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

    /// Reads a book in which no live task has a dead runner.
    pub(crate) async fn read(&self, owner: &Owner, select: Select) -> Result<Book> {
        let book = self.parts().store.read(owner, select.clone()).await?;
        let remote = book.records.iter().filter(|record| self.is_remote(record));
        let dead =
            self.dead_among(remote.flat_map(|record| record.runner.as_deref()).collect()).await;
        let has_dead_runner = |it: &&Record| it.runner.as_ref().is_some_and(|it| dead.contains(it));
        let orphans: Vec<_> = book.records.iter().filter(has_dead_runner).collect();
        if orphans.is_empty() {
            return Ok(book);
        }
        for record in orphans {
            self.orphan(record).await?;
        }
        self.parts().store.read(owner, select).await
    }

    async fn dead_among(&self, mut runners: Vec<&str>) -> Vec<String> {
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

    /// Marks every dead runner's tasks `lost`, or parks them if they are resumable.
    pub async fn recover(&self) -> Result<()> {
        let Some(peers) = self.peers() else { return Ok(()) };
        for runner in peers.dead().await? {
            for record in self.parts().store.scan(Scan::Runner(Some(runner.clone()))).await? {
                self.orphan(&record).await?;
            }
            peers.bury(&runner).await?;
        }
        Ok(())
    }

    /// Recovery must write. On a full disk it fails, and must not keep room from being made.
    pub(crate) async fn try_recover(&self) {
        if let Err(error) = self.recover().await {
            tracing::debug!(%error, "could not recover dead runners' tasks");
        }
    }

    /// Its processes are not signalled: a stored pid may be someone else's by now.
    async fn orphan(&self, record: &Record) -> Result<()> {
        let len = self.parts().logs.lengths(vec![record.log()]).await?.pop().unwrap_or(0);
        let (id, runner) = (record.id.clone(), record.runner.clone());
        let changed = self.edit(&record.owner, Select::ids([id.clone()]), move |draft| {
            if !draft.get(&id).is_ok_and(|record| record.live && record.runner == runner) {
                return Ok(None);
            }
            Ok(Some(draft.apply(&id, [Change::Logged(len), Change::Orphaned])?.clone()))
        });
        let Some(record) = changed.await? else { return Ok(()) };
        if record.has_children {
            tokio::spawn(self.close_owner(&record.owner.child(&record.id), Close::Cancel));
        }
        self.resume(&record).await
    }

    /// Runs the task here if it is parked, its owner is here, and this process can.
    async fn resume(&self, record: &Record) -> Result<()> {
        if record.live
            && (record.runner.is_none() && record.pool.is_none())
            && self.parts().resumes
            && !self.0.leaving.load(Ordering::SeqCst)
            && self.0.present.contains_key(&record.owner)
            && self.parts().producers.get(&record.kind).is_ok()
        {
            self.take(&record.owner, &record.id).await?;
        }
        Ok(())
    }

    /// Resumes the parked tasks whose owners are here, and cancels those that waited too long.
    pub(crate) async fn tend_parked(&self) -> Result<()> {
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
