//! Reading records: from the store or, where that is behind, from this process's memory.

use std::{
    future::ready,
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tasks_core::{Error, Owner, Result, TaskId};
use tokio::time::timeout;

use crate::{
    Engine, Millis, OwnerState, Record, Select, Window,
    engine::lock,
    run::{LocalTask, STORE_TIMEOUT},
    state::merge,
};

/// How long a read gets before memory answers, while the store is known to be slow.
const SLOW_STORE_TIMEOUT: Duration = Duration::from_millis(100);

impl Engine {
    /// One task's record and the store's time.
    pub(crate) async fn load(&self, owner: &Owner, id: &TaskId) -> Result<(Record, Millis)> {
        let mut state = self.read(owner, Select::ids([id.clone()])).await?;
        match state.records.pop() {
            Some(record) if record.is_stand_in => Err(record.unreadable()),
            Some(record) => Ok((record, state.now())),
            None => Err(Error::not_found(id)),
        }
    }

    /// As [`load`](Self::load), with what another process that runs it has been unable to store.
    pub(crate) async fn load_latest(&self, owner: &Owner, id: &TaskId) -> Result<(Record, Millis)> {
        let (stored, now) = self.load(owner, id).await?;
        Ok((self.with_unstored(stored).await, now))
    }

    /// A stored record, with what another process that runs it has been unable to store.
    pub(super) async fn with_unstored(&self, stored: Record) -> Record {
        let unstored = match self.peers() {
            Some(peers) if self.is_remote(&stored) && !stored.is_stand_in => {
                peers.unstored(&stored).await
            }
            _ => None,
        };
        unstored.map(|own| merge(&own, &stored)).unwrap_or(stored)
    }

    /// The record of a task that this process runs, if the store is behind it.
    pub fn unstored(&self, id: &TaskId) -> Option<Record> {
        let task = self.running(id)?.task().filter(|task| task.is_behind())?.clone();
        Some(task.for_others(task.record()))
    }

    /// Some of an owner's state, as it truly is: with the changes that this process has been unable
    /// to store, and with no task live whose runner has died.
    pub(crate) async fn read(&self, owner: &Owner, mut select: Select) -> Result<OwnerState> {
        let mut local: Vec<_> = match &select {
            Select::Named { ids, .. } => ids.iter().flat_map(|id| self.local(owner, id)).collect(),
            _ => self.unstored_tasks(Some(owner)),
        };
        for task in &local {
            task.until_stored().await;
        }
        // The store speaks for a task that is done by now: if it lacks that one, it was collected.
        local.retain(|task| !task.is_released() && task.final_record().is_none());
        if let Select::Noticed(ids) = &mut select {
            ids.extend(local.iter().map(|task| task.id.clone()));
        }

        let from_store = async {
            let mut state = self.read_without_orphans(owner, &select).await?;
            match &select {
                Select::Page(window) => correct_page(&mut state.records, window, &local),
                _ => self.correct_named(&mut state.records, &local),
            }
            Ok(state)
        };
        let mut state = self.read_or(from_store, || self.read_memory(owner, &select)).await?;
        let rested_at = lock(&self.0.unstored_wakes).get(owner).copied();
        state.ledger.rested_at = state.ledger.rested_at.max(rested_at.unwrap_or(0));
        Ok(state)
    }

    /// Corrects the records of these tasks, each of which was asked for by its id.
    fn correct_named(&self, records: &mut Vec<Record>, local: &[Arc<LocalTask>]) {
        for task in local {
            match records.iter_mut().find(|record| record.id == task.id) {
                Some(record) if !record.is_stand_in => *record = task.reconcile(record.clone()),
                _ => {
                    self.store_again(task);
                    records.retain(|record| record.id != task.id);
                    records.push(task.record());
                }
            }
        }
    }

    /// What memory alone can say, if that is an answer.
    fn read_memory(&self, owner: &Owner, select: &Select) -> Option<OwnerState> {
        let local = match select {
            Select::Named { ids, key: None } => {
                ids.iter().map(|id| self.local(owner, id)).collect::<Option<_>>()?
            }
            Select::Noticed(_) => self.local_tasks(Some(owner)),
            _ => return None,
        };
        let state = state_of(&local)?;
        let is_named = matches!(select, Select::Named { .. });
        (is_named || state.records.iter().any(Record::is_noticed)).then_some(state)
    }

    /// The store's answer to a read or, if that is slow or an error, memory's.
    pub(crate) async fn read_or<T>(
        &self,
        from_store: impl Future<Output = Result<T>>,
        from_memory: impl Fn() -> Option<T>,
    ) -> Result<T> {
        let is_slow = &self.0.reads_are_slow;
        let wait = if is_slow.load(Ordering::Relaxed) { SLOW_STORE_TIMEOUT } else { STORE_TIMEOUT };
        let from_store =
            async { from_store.await.inspect(|_| is_slow.store(false, Ordering::Relaxed)) };
        let from_memory = || {
            is_slow.store(true, Ordering::Relaxed);
            ready(from_memory())
        };
        store_or_memory(wait, from_store, from_memory).await
    }

    /// The copy in memory of an owner's task, if this process runs it.
    pub(crate) fn local(&self, owner: &Owner, id: &TaskId) -> Option<Arc<LocalTask>> {
        self.running(id)?.task().filter(|task| task.owner == *owner && !task.is_released()).cloned()
    }

    /// The tasks that this process runs, for one owner or for all.
    pub(crate) fn local_tasks(&self, owner: Option<&Owner>) -> Vec<Arc<LocalTask>> {
        let tasks = self.0.running.iter().filter_map(|running| running.task().cloned());
        tasks
            .filter(|it| owner.is_none_or(|owner| it.owner == *owner) && !it.is_released())
            .collect()
    }

    /// Those of them that have changes to store.
    pub(crate) fn unstored_tasks(&self, owner: Option<&Owner>) -> Vec<Arc<LocalTask>> {
        let unstored: Vec<_> = lock(&self.0.unstored)
            .iter()
            .filter(|(_, its_owner)| owner.is_none_or(|owner| *its_owner == owner))
            .map(|(id, owner)| (id.clone(), owner.clone()))
            .collect();
        unstored.iter().filter_map(|(id, owner)| self.local(owner, id)).collect()
    }

    pub(crate) fn mark_unstored(&self, task: &LocalTask, is_unstored: bool) {
        let mut unstored = lock(&self.0.unstored);
        if is_unstored {
            unstored.insert(task.id.clone(), task.owner.clone());
        } else {
            unstored.remove(&task.id);
        }
    }

    /// Checks that the store still has the tasks that this process runs, by reading the oldest.
    pub(crate) async fn check_stored(&self, owner: Option<&Owner>) -> Result<()> {
        let oldest = self.local_tasks(owner).into_iter().min_by_key(|task| task.launched);
        let Some(task) = oldest else { return Ok(()) };
        self.read(&task.owner, Select::ids([task.id.clone()])).await.map(drop)
    }

    /// Stores every task again, since the store has lost or damaged this one.
    pub(crate) fn store_again(&self, lost: &LocalTask) {
        if !lost.is_behind() {
            self.local_tasks(None).iter().for_each(|task| task.fall_behind());
        }
    }
}

/// These tasks' copies, as if they had been read from the store.
pub(super) fn state_of(local: &[Arc<LocalTask>]) -> Option<OwnerState> {
    let (clock, records) = (local.first()?.now() * 1000, local.iter().map(|task| task.record()));
    Some(OwnerState { clock, records: records.collect(), ..OwnerState::default() })
}

/// Corrects a page of records for the changes to these tasks that the store may lack.
pub(super) fn correct_page(records: &mut Vec<Record>, window: &Window, local: &[Arc<LocalTask>]) {
    for task in local {
        match records.iter_mut().find(|record| record.id == task.id) {
            Some(record) if !record.is_stand_in => *record = task.reconcile(record.clone()),
            None if window.offset == 0 => records.push(task.last_known()),
            _ => {}
        }
    }
    records.retain(|it| window.admits(it) || local.iter().all(|task| task.id != it.id));
    records.sort_by_key(|record| std::cmp::Reverse((record.live, record.rank)));
    records.truncate(window.limit);
}

/// Waits for the store's answer. If that fails or takes longer than `wait`, memory's answer is
/// taken instead, as soon as it has one.
pub(super) async fn store_or_memory<T, F: Future<Output = Option<T>>>(
    wait: Duration,
    from_store: impl Future<Output = Result<T>>,
    from_memory: impl Fn() -> F,
) -> Result<T> {
    let (mut from_store, mut wait) = (pin!(from_store), wait);
    loop {
        let result = if wait.is_zero() { None } else { timeout(wait, &mut from_store).await.ok() };
        match result {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(error)) => return from_memory().await.ok_or(error),
            None => {}
        }
        if let Some(answer) = from_memory().await {
            return Ok(answer);
        }
        wait = STORE_TIMEOUT;
    }
}
