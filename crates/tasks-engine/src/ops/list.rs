//! Listing tasks.

use futures_util::{StreamExt, stream};
use tasks_core::{ListQuery, Owner, Page, Result};
use tokio::time::{timeout, timeout_at};

use super::load::correct_page;
use crate::{
    Engine, Millis, Record, Scan, Select, Window, now, run::STORE_TIMEOUT, signals::Topic,
};

/// How many other processes' tasks are asked about at once.
const MAX_ASKED: usize = 64;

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
        let engine = self.clone();
        let _ =
            timeout(STORE_TIMEOUT, tokio::spawn(async move { engine.try_recover().await })).await;
        let window = Window { since: 0, ..Window::of(&query) };
        let local = self.unstored_tasks(None);
        let mut records = self.parts().store.scan(Scan::Page(window.clone())).await?;
        correct_page(&mut records, &window, &local);
        self.page(records, &query, now()).await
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
