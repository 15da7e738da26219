//! What a backend must store. It decides nothing.

use async_trait::async_trait;
use tasks_core::{ListQuery, Owner, Result, Status, TaskId};

use crate::{Ledger, Millis, Record, StoredEvent};

/// Storage for records, ledgers and events.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Some of one owner's records and its ledger, as of one moment.
    async fn read(&self, owner: &Owner, select: Select) -> Result<OwnerState>;

    /// With the owner locked, reads its state, hands that to `edit` and stores the changes atomically.
    /// Then it tells [`Signals`](crate::Signals), here and in other processes, even if this
    /// future was dropped meanwhile.
    ///
    /// Returns false, with nothing stored, if an inserted record's id is taken by any owner.
    /// `select` names that id.
    async fn write(&self, owner: &Owner, select: Select, edit: Edit) -> Result<bool>;

    /// A task's last `count` events, oldest first.
    async fn events(&self, id: &TaskId, count: usize) -> Result<Vec<StoredEvent>>;

    /// Records of any owner.
    async fn scan(&self, scan: Scan) -> Result<Vec<Record>>;

    /// Up to `count` of the records of [`Scan::Oldest`], after the first `skip`.
    async fn oldest(&self, skip: usize, count: usize) -> Result<Vec<Record>> {
        Ok(self.scan(Scan::Oldest(skip + count)).await?.into_iter().skip(skip).collect())
    }

    /// Up to `count` records that are not live, by falling rank and id, from below this rank and id.
    #[doc(hidden)]
    async fn finished_below(
        &self,
        below: (u64, String),
        status: Option<Status>,
        count: usize,
    ) -> Result<Vec<Record>> {
        let mut all = self.scan(Scan::Oldest(i32::MAX as usize)).await?;
        all.retain(|it| (it.rank, it.id.as_str()) < (below.0, &below.1));
        all.retain(|it| status.is_none_or(|status| status == it.status()));
        all.sort_by(|a, b| (b.rank, &b.id).cmp(&(a.rank, &a.id)));
        all.truncate(count);
        Ok(all)
    }

    /// The sums of all ledgers.
    async fn totals(&self) -> Result<Totals>;
}

/// Decides a write. It is pure and quick. `None` means that nothing changes.
pub type Edit = Box<dyn FnOnce(OwnerState) -> Option<Changes> + Send>;

/// Which of an owner's records to read. None is returned twice.
#[derive(Clone, derive_more::Debug)]
pub enum Select {
    /// Those with these ids, and the one with this idempotency key.
    Named {
        /// The ids.
        ids: Vec<TaskId>,
        /// The key.
        #[debug(skip)]
        key: Option<String>,
    },
    /// Those that are [noticed](Record::is_noticed), and those with these ids.
    Noticed(Vec<TaskId>),
    /// A page.
    Page(Window),
    /// This many records that are not live, lowest rank first.
    Oldest(usize),
}

impl Select {
    pub(crate) fn ids(ids: impl IntoIterator<Item = TaskId>) -> Self {
        Self::Named { ids: ids.into_iter().collect(), key: None }
    }

    pub(crate) fn live() -> Self {
        Self::Page(Window::of(&ListQuery::live()))
    }
}

/// A page of records: live ones first, and within each group by falling rank.
#[derive(Clone, Debug)]
pub struct Window {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only live ones.
    pub live: bool,
    /// Only those with a greater revision.
    pub since: u64,
    /// How many to skip. It fits an `i32`.
    pub offset: usize,
    /// The most to return. It fits an `i32`.
    pub limit: usize,
}

impl Window {
    /// The query's page and one record more, which shows whether more follow.
    pub(crate) fn of(query: &ListQuery) -> Self {
        let fit = |number: usize| number.min(i32::MAX as usize);
        Self {
            status: query.status,
            live: query.live || query.status.is_some_and(|status| !status.is_terminal()),
            since: query.changed_since.unwrap_or(0),
            offset: fit(query.offset),
            limit: fit(query.limit.saturating_add(1)),
        }
    }

    /// Whether a record passes the filters.
    pub fn admits(&self, record: &Record) -> bool {
        self.status.is_none_or(|status| status == record.status())
            && (record.live || !self.live)
            && record.revision > self.since
    }
}

/// Which records to read, whoever owns them.
#[derive(Clone, Debug)]
pub enum Scan {
    /// A page.
    Page(Window),
    /// Up to this many whose ids start with this text.
    Prefix(String, usize),
    /// This many that are not live, lowest rank first.
    Oldest(usize),
    /// The live ones that this runner has, and the queued ones that
    /// [end with](Record::ends_with) it. With `None`, the parked ones: no runner and no pool.
    Runner(Option<String>),
}

/// Some of an owner's state.
#[derive(Clone, Debug, Default)]
pub struct OwnerState {
    /// Microseconds since the Unix epoch, by the clock that all users of the store share.
    pub clock: u64,
    /// The owner's ledger, or the default if it has none.
    pub ledger: Ledger,
    /// The selected records.
    pub records: Vec<Record>,
}

impl OwnerState {
    pub(crate) fn now(&self) -> Millis {
        self.clock / 1000
    }
}

/// What one write stores.
#[derive(Debug)]
pub struct Changes {
    /// The new ledger. Drop it instead if it [is empty](Ledger::is_empty).
    pub ledger: Ledger,
    /// New records.
    pub inserted: Vec<Record>,
    /// Changed records.
    pub updated: Vec<Record>,
    /// Records to remove, with their events.
    pub removed: Vec<TaskId>,
    /// New events.
    pub events: Vec<StoredEvent>,
    /// How many of its latest events each task keeps.
    pub max_events: usize,
}

/// What all owners keep together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Finished tasks.
    pub finished: u64,
    /// The size of their logs.
    pub log_bytes: u64,
}
