//! Records in memory, with the indexes that keep each call's cost apart from how many are kept.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use dashmap::DashMap;
use tasks_core::{Owner, Result, TaskId};
use tasks_engine::{
    Book, Changes, Edit, Ledger, Record, Scan, Select, Signals, Store, StoredEvent, Totals, Window,
    clock,
};

use crate::folder::LogFolder;

/// A record's place in a listing, which runs backwards through these.
type Place = (bool, u64, TaskId);

pub(crate) struct MemoryStore {
    /// Holding an entry is the owner's lock.
    owners: DashMap<Owner, Shelf>,
    /// Locked after an owner, never before.
    everyone: Mutex<Everyone>,
    signals: Signals,
    /// Here because the store lives until the last runner has stopped writing.
    _folder: LogFolder,
}

/// One owner's state.
#[derive(Default)]
struct Shelf {
    ledger: Ledger,
    records: HashMap<TaskId, Box<Record>>,
    places: BTreeSet<Place>,
    noticed: BTreeSet<TaskId>,
    keys: HashMap<String, TaskId>,
    events: HashMap<TaskId, VecDeque<StoredEvent>>,
}

#[derive(Default)]
struct Everyone {
    owners: BTreeMap<String, (TaskId, Owner)>,
    places: BTreeSet<Place>,
}

impl MemoryStore {
    pub(crate) fn new(signals: Signals, folder: LogFolder) -> Self {
        Self { owners: DashMap::new(), everyone: Mutex::default(), signals, _folder: folder }
    }

    fn everyone(&self) -> MutexGuard<'_, Everyone> {
        self.everyone.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find<T>(&self, id: &TaskId, take: impl FnOnce(&Shelf) -> Option<T>) -> Option<T> {
        let owner = self.everyone().owners.get(id.as_str())?.1.clone();
        take(&*self.owners.get(&owner)?)
    }

    /// Returns false if an id is taken.
    fn store(&self, shelf: &mut Shelf, changes: Changes) -> bool {
        let mut everyone = self.everyone();
        if changes.inserted.iter().any(|record| everyone.owners.contains_key(record.id.as_str())) {
            return false;
        }
        for id in changes.updated.iter().map(|record| &record.id).chain(&changes.removed) {
            if let Some(old) = shelf.take(id) {
                everyone.places.remove(&old);
            }
        }
        for id in &changes.removed {
            shelf.events.remove(id);
            everyone.owners.remove(id.as_str());
        }
        for record in &changes.inserted {
            everyone
                .owners
                .insert(record.id.to_string(), (record.id.clone(), record.owner.clone()));
        }
        for record in changes.inserted.into_iter().chain(changes.updated) {
            everyone.places.insert(place(&record));
            shelf.put(record);
        }
        for event in changes.events {
            let events = shelf.events.entry(event.task.clone()).or_default();
            events.push_back(event);
            events.drain(..events.len().saturating_sub(changes.max_events));
        }
        shelf.ledger = changes.ledger;
        true
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn read(&self, owner: &Owner, select: Select) -> Result<Book> {
        let empty = || Book { clock: clock(), ..Book::default() };
        Ok(self.owners.get(owner).map_or_else(empty, |shelf| shelf.book(&select)))
    }

    async fn write(&self, owner: &Owner, select: Select, edit: Edit) -> Result<bool> {
        let mut shelf = self.owners.entry(owner.clone()).or_default();
        let stored = edit(shelf.book(&select)).map(|changes| self.store(&mut shelf, changes));
        drop(shelf);
        self.owners.remove_if(owner, |_, shelf| shelf.ledger.is_empty());
        if stored == Some(true) {
            self.signals.changed(owner);
        }
        Ok(stored != Some(false))
    }

    async fn events(&self, id: &TaskId, count: usize) -> Result<Vec<StoredEvent>> {
        let last = |shelf: &Shelf| {
            let events = shelf.events.get(id)?;
            Some(events.range(events.len().saturating_sub(count)..).cloned().collect())
        };
        Ok(self.find(id, last).unwrap_or_default())
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Record>> {
        let ids = scan_ids(&self.everyone(), &scan);
        let records = ids.iter().filter_map(|id| self.find(id, |shelf| shelf.record(id).cloned()));
        Ok(match &scan {
            Scan::Page(window) => {
                let admitted = records.filter(|record| window.admits(record));
                admitted.skip(window.offset).take(window.limit).collect()
            }
            _ => records.collect(),
        })
    }

    async fn totals(&self) -> Result<Totals> {
        Ok(self.owners.iter().fold(Totals::default(), |sum, shelf| Totals {
            finished: sum.finished + shelf.ledger.finished,
            log_bytes: sum.log_bytes + shelf.ledger.log_bytes,
        }))
    }
}

impl Shelf {
    fn record(&self, id: &TaskId) -> Option<&Record> {
        self.records.get(id).map(Box::as_ref)
    }

    fn book(&self, select: &Select) -> Book {
        let records = match select {
            Select::Named { ids, key } => {
                self.each_once(ids.iter().chain(key.as_ref().and_then(|key| self.keys.get(key))))
            }
            Select::Noticed(ids) => self.each_once(ids.iter().chain(&self.noticed)),
            Select::Oldest(count) => {
                oldest(&self.places, *count).filter_map(|id| self.record(id)).cloned().collect()
            }
            Select::Page(window) => {
                let records = listed(&self.places, window).filter_map(|id| self.record(id));
                let admitted = records.filter(|record| window.admits(record));
                admitted.skip(window.offset).take(window.limit).cloned().collect()
            }
        };
        Book { clock: clock(), ledger: self.ledger.clone(), records }
    }

    fn each_once<'a>(&self, ids: impl Iterator<Item = &'a TaskId>) -> Vec<Record> {
        let ids: BTreeSet<_> = ids.collect();
        ids.into_iter().filter_map(|id| self.record(id)).cloned().collect()
    }

    fn put(&mut self, record: Record) {
        self.places.insert(place(&record));
        self.noticed.extend(record.is_noticed().then(|| record.id.clone()));
        self.keys.extend(record.key.clone().map(|key| (key, record.id.clone())));
        self.records.insert(record.id.clone(), Box::new(record));
    }

    /// Takes a record out, and returns the place that it had.
    fn take(&mut self, id: &TaskId) -> Option<Place> {
        let record = self.records.remove(id)?;
        self.noticed.remove(id);
        if let Some(key) = &record.key {
            self.keys.remove(key);
        }
        self.places.take(&place(&record))
    }
}

/// The ids that a scan may want, in its order.
fn scan_ids(everyone: &Everyone, scan: &Scan) -> Vec<TaskId> {
    match scan {
        Scan::Page(window) => {
            let enough = window.status.map_or(window.offset + window.limit, |_| usize::MAX);
            listed(&everyone.places, window).take(enough).cloned().collect()
        }
        Scan::Prefix(prefix, count) => {
            let from = everyone.owners.range(prefix.clone()..);
            let matching = from.take_while(|(id, _)| id.starts_with(prefix));
            matching.take(*count).map(|(_, (id, _))| id.clone()).collect()
        }
        Scan::Oldest(count) => oldest(&everyone.places, *count).cloned().collect(),
        // The one runner here is never dead, and parks nothing.
        Scan::Runner(_) => Vec::new(),
    }
}

fn place(record: &Record) -> Place {
    (record.live, record.rank, record.id.clone())
}

fn listed<'a>(places: &'a BTreeSet<Place>, window: &Window) -> impl Iterator<Item = &'a TaskId> {
    places.iter().rev().take_while(|(live, ..)| *live || !window.live).map(|(.., id)| id)
}

fn oldest(places: &BTreeSet<Place>, count: usize) -> impl Iterator<Item = &TaskId> {
    places.iter().take_while(|(live, ..)| !live).take(count).map(|(.., id)| id)
}
