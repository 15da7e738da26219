//! Records in memory, indexed so that a call's cost does not grow with how many are kept.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use dashmap::DashMap;
use tasks_core::{Owner, Result, TaskId};
use tasks_engine::{
    Changed, Changes, Edit, Ledger, OwnerState, Record, Scan, Select, Signals, Store, StoredEvent,
    Totals, Window, clock,
};
use tasks_os::files::ProcessFolder;

/// Whether a record is live, its rank and its id. A listing runs from the greatest to the least.
type SortKey = (bool, u64, TaskId);

pub(crate) struct MemoryStore {
    /// Holding an entry is the owner's lock.
    owners: DashMap<Owner, OwnerTasks>,
    /// Locked after an owner, never before.
    all: Mutex<AllTasks>,
    signals: Signals,
    /// The store outlives every task's writes, so it holds the folder of their logs.
    _folder: ProcessFolder,
}

/// One owner's state.
#[derive(Default)]
struct OwnerTasks {
    ledger: Ledger,
    records: HashMap<TaskId, Box<Record>>,
    order: BTreeSet<SortKey>,
    noticed: BTreeSet<TaskId>,
    keys: HashMap<String, TaskId>,
    events: HashMap<TaskId, VecDeque<StoredEvent>>,
}

#[derive(Default)]
struct AllTasks {
    owners: BTreeMap<String, (TaskId, Owner)>,
    order: BTreeSet<SortKey>,
}

impl MemoryStore {
    pub(crate) fn new(signals: Signals, folder: ProcessFolder) -> Self {
        Self { owners: DashMap::new(), all: Mutex::default(), signals, _folder: folder }
    }

    fn all(&self) -> MutexGuard<'_, AllTasks> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find<T>(&self, id: &TaskId, take: impl FnOnce(&OwnerTasks) -> Option<T>) -> Option<T> {
        let owner = self.all().owners.get(id.as_str())?.1.clone();
        take(&*self.owners.get(&owner)?)
    }

    /// Returns false if an id is taken.
    fn store(&self, tasks: &mut OwnerTasks, changes: Changes) -> bool {
        let mut all = self.all();
        if changes.inserted.iter().any(|record| all.owners.contains_key(record.id.as_str())) {
            return false;
        }
        for id in changes.updated.iter().map(|record| &record.id).chain(&changes.removed) {
            if let Some(old) = tasks.take(id) {
                all.order.remove(&old);
            }
        }
        for id in &changes.removed {
            tasks.events.remove(id);
            all.owners.remove(id.as_str());
        }
        for record in &changes.inserted {
            all.owners.insert(record.id.to_string(), (record.id.clone(), record.owner.clone()));
        }
        for record in changes.inserted.into_iter().chain(changes.updated) {
            all.order.insert(sort_key(&record));
            tasks.put(record);
        }
        for event in changes.events {
            let events = tasks.events.entry(event.task.clone()).or_default();
            events.push_back(event);
            events.drain(..events.len().saturating_sub(changes.max_events));
        }
        tasks.ledger = changes.ledger;
        true
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn read(&self, owner: &Owner, select: Select) -> Result<OwnerState> {
        let empty = || OwnerState { clock: clock(), ..OwnerState::default() };
        Ok(self.owners.get(owner).map_or_else(empty, |tasks| tasks.owner_state(&select)))
    }

    async fn write(&self, owner: &Owner, select: Select, edit: Edit) -> Result<bool> {
        let mut tasks = self.owners.entry(owner.clone()).or_default();
        let changes = edit(tasks.owner_state(&select));
        let changed = changes.as_ref().map(|changes| Changed::of(owner, changes));
        let stored = changes.map(|changes| self.store(&mut tasks, changes));
        drop(tasks);
        self.owners.remove_if(owner, |_, tasks| tasks.ledger.is_empty());
        changed.inspect(|changed| self.signals.wake(changed));
        Ok(stored != Some(false))
    }

    async fn events(&self, id: &TaskId, count: usize) -> Result<Vec<StoredEvent>> {
        let last = |tasks: &OwnerTasks| {
            let events = tasks.events.get(id)?;
            Some(events.range(events.len().saturating_sub(count)..).cloned().collect())
        };
        Ok(self.find(id, last).unwrap_or_default())
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Record>> {
        let ids = scan_ids(&self.all(), &scan);
        let records = ids.iter().filter_map(|id| self.find(id, |tasks| tasks.record(id).cloned()));
        Ok(match &scan {
            Scan::Page(window) => {
                let admitted = records.filter(|record| window.admits(record));
                admitted.skip(window.offset).take(window.limit).collect()
            }
            _ => records.collect(),
        })
    }

    async fn totals(&self) -> Result<Totals> {
        Ok(self.owners.iter().fold(Totals::default(), |sum, tasks| Totals {
            finished: sum.finished + tasks.ledger.finished,
            log_bytes: sum.log_bytes + tasks.ledger.log_bytes,
        }))
    }
}

impl OwnerTasks {
    fn record(&self, id: &TaskId) -> Option<&Record> {
        self.records.get(id).map(Box::as_ref)
    }

    fn owner_state(&self, select: &Select) -> OwnerState {
        let records = match select {
            Select::Named { ids, key } => {
                self.each_once(ids.iter().chain(key.as_ref().and_then(|key| self.keys.get(key))))
            }
            Select::Noticed(ids) => self.each_once(ids.iter().chain(&self.noticed)),
            Select::Oldest(count) => {
                oldest(&self.order, *count).filter_map(|id| self.record(id)).cloned().collect()
            }
            Select::Page(window) => {
                let records = listed(&self.order, window).filter_map(|id| self.record(id));
                let admitted = records.filter(|record| window.admits(record));
                admitted.skip(window.offset).take(window.limit).cloned().collect()
            }
        };
        OwnerState { clock: clock(), ledger: self.ledger.clone(), records }
    }

    fn each_once<'a>(&self, ids: impl Iterator<Item = &'a TaskId>) -> Vec<Record> {
        let ids: BTreeSet<_> = ids.collect();
        ids.into_iter().filter_map(|id| self.record(id)).cloned().collect()
    }

    fn put(&mut self, record: Record) {
        self.order.insert(sort_key(&record));
        self.noticed.extend(record.is_noticed().then(|| record.id.clone()));
        self.keys.extend(record.key.clone().map(|key| (key, record.id.clone())));
        self.records.insert(record.id.clone(), Box::new(record));
    }

    /// Takes a record out, and returns its sort key.
    fn take(&mut self, id: &TaskId) -> Option<SortKey> {
        let record = self.records.remove(id)?;
        self.noticed.remove(id);
        if let Some(key) = &record.key {
            self.keys.remove(key);
        }
        self.order.take(&sort_key(&record))
    }
}

/// The ids that a scan may want, in its order.
fn scan_ids(all: &AllTasks, scan: &Scan) -> Vec<TaskId> {
    match scan {
        Scan::Page(window) => {
            let enough = window.status.map_or(window.offset + window.limit, |_| usize::MAX);
            listed(&all.order, window).take(enough).cloned().collect()
        }
        Scan::Prefix(prefix, count) => {
            let from = all.owners.range(prefix.clone()..);
            let matching = from.take_while(|(id, _)| id.starts_with(prefix));
            matching.take(*count).map(|(_, (id, _))| id.clone()).collect()
        }
        Scan::Oldest(count) => oldest(&all.order, *count).cloned().collect(),
        // This process is the only runner, so no task has a dead one or is parked.
        Scan::Runner(_) => Vec::new(),
    }
}

fn sort_key(record: &Record) -> SortKey {
    (record.live, record.rank, record.id.clone())
}

fn listed<'a>(order: &'a BTreeSet<SortKey>, window: &Window) -> impl Iterator<Item = &'a TaskId> {
    order.iter().rev().take_while(|(live, ..)| *live || !window.live).map(|(.., id)| id)
}

fn oldest(order: &BTreeSet<SortKey>, count: usize) -> impl Iterator<Item = &TaskId> {
    order.iter().take_while(|(live, ..)| !live).take(count).map(|(.., id)| id)
}
