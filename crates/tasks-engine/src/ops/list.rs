//! Listing tasks.

use tasks_core::{ListQuery, Owner, Page, Result};
use tokio::time::timeout_at;

use crate::{Engine, Millis, Record, Scan, Select, Window, now};

impl Engine {
    pub(crate) async fn list_tasks(&self, by: &Owner, query: ListQuery) -> Result<Page> {
        let deadline = self.deadline(query.wait);
        let mut changes = self.subscribe(by, query.wait).await;
        loop {
            changes.take();
            let book = self.read(by, Select::Page(Window::of(&query))).await?;
            let is_answer = !book.records.is_empty() || query.wait.is_zero();
            if is_answer || timeout_at(deadline, changes.changed()).await.is_err() {
                let now = book.now();
                let mut page = self.page(book.records, &query, now).await?;
                page.revision = book.ledger.revision.max(query.changed_since.unwrap_or(0));
                return Ok(page);
            }
        }
    }

    pub(crate) async fn list_all(&self, query: ListQuery) -> Result<Page> {
        self.try_recover().await;
        let window = Window { since: 0, ..Window::of(&query) };
        self.page(self.parts().store.scan(Scan::Page(window)).await?, &query, now()).await
    }

    async fn page(&self, mut records: Vec<Record>, query: &ListQuery, now: Millis) -> Result<Page> {
        let mut page = Page::default();
        page.more = records.len() > query.limit;
        records.truncate(query.limit);
        page.tasks = self.snapshots(&records, now).await?;
        Ok(page)
    }
}
