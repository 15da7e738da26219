//! Listing tasks.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use tasks_core::{ListQuery, Owner, Page, Result};
use tokio::time::{timeout, timeout_at};

use super::load::correct_page;
use crate::{
    Engine, Millis, PartStream, Record, Scan, Select, Window, now, run::STORE_TIMEOUT,
    signals::Topic,
};

/// How many other processes' tasks are asked about at once.
const MAX_ASKED: usize = 64;
/// How many finished tasks one part of a long list has.
const PART: usize = 256;

impl Engine {
    pub(crate) async fn list_tasks(&self, by: &Owner, query: ListQuery) -> Result<Page> {
        let deadline = self.deadline(query.wait);
        let mut changes = self.subscribe(by, Topic::Everything, query.wait).await;
        if query.changed_since.is_none() {
            self.check_stored(Some(by)).await?;
        }
        loop {
            changes.take();
            let state = self.read(by, Select::Page(Window::of(&query))).await?;
            let is_answer = !state.records.is_empty() || query.wait.is_zero();
            if is_answer || timeout_at(deadline, changes.changed()).await.is_err() {
                let now = state.now();
                let mut page = self.page(state.records, &query, now).await?;
                page.revision = state.ledger.revision.max(query.changed_since.unwrap_or(0));
                return Ok(page);
            }
        }
    }

    pub(crate) async fn list_all(&self, query: ListQuery) -> Result<Page> {
        let records = self.scan_page(Window { since: 0, ..Window::of(&query) }).await?;
        self.page(records, &query, now()).await
    }

    /// The live tasks, and then the others by their rank, which no change to the list moves.
    pub(crate) async fn list_in_parts(&self, mut query: ListQuery) -> Result<PartStream> {
        (query.offset, query.limit) = (0, usize::MAX);
        let live = self.scan_page(Window::of(&ListQuery::live())).await?;
        let listed: HashSet<_> = live.iter().map(|record| record.id.clone()).collect();
        let first = stream::iter([Ok(self.page(live, &query, now()).await?.tasks)]);
        if Window::of(&query).live {
            return Ok(first.boxed());
        }
        let start = (self.clone(), query, listed, (i64::MAX as u64, String::new()));
        let rest = stream::try_unfold(start, |(engine, query, listed, below)| async move {
            let mut records =
                engine.parts().store.finished_below(below.clone(), query.status, PART).await?;
            let last = records.last().map(|record| (record.rank, record.id.to_string()));
            let Some(last) = last.filter(|last| *last < below) else { return Ok(None) };
            records.retain(|record| !listed.contains(&record.id));
            let tasks = engine.page(records, &query, now()).await?.tasks;
            Ok(Some((tasks, (engine, query, listed, last))))
        });
        Ok(first.chain(rest).boxed())
    }

    /// A page of any owner's records, once dead runners have been dealt with.
    async fn scan_page(&self, window: Window) -> Result<Vec<Record>> {
        let engine = self.clone();
        let _ =
            timeout(STORE_TIMEOUT, tokio::spawn(async move { engine.try_recover().await })).await;
        let local = self.unstored_tasks(None);
        let mut records = self.parts().store.scan(Scan::Page(window.clone())).await?;
        correct_page(&mut records, &window, &local);
        Ok(records)
    }

    async fn page(&self, mut records: Vec<Record>, query: &ListQuery, now: Millis) -> Result<Page> {
        let mut page = Page::default();
        page.more = records.len() > query.limit;
        records.truncate(query.limit);
        let latest = stream::iter(records).map(|record| self.with_unstored(record));
        let mut records: Vec<_> = latest.buffered(MAX_ASKED).collect().await;
        let window = Window { since: 0, ..Window::of(query) };
        records.retain(|record| window.admits(record));
        page.tasks = self.snapshots(&records, now).await?;
        Ok(page)
    }
}
