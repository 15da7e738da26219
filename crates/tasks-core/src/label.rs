//! Finding a task by its label.

use crate::{Error, ErrorKind, ListQuery, Page, Result, Snapshot, error::excerpt};

/// How many finished tasks are read at once.
const PAGE: usize = 1000;
/// How many ids an error lists.
const MAX_LISTED: usize = 16;

/// The live task that has this label, in any letter case, or else the latest. `list` lists the
/// tasks to choose from. One that has its outcome is not live here, whatever it left running: an
/// old success must not hide a new failure.
///
/// # Errors
/// If several live tasks have the label. The error lists them.
#[doc(hidden)]
pub async fn find_by_label<F: Future<Output = Result<Page>>>(
    label: &str,
    list: impl Fn(ListQuery) -> F,
) -> Result<Option<Snapshot>> {
    let label = label.trim().to_lowercase();
    let has_it = |task: &Snapshot| task.label.to_lowercase() == label;
    let mut live = list(ListQuery::live()).await?.tasks;
    live.retain(|task| has_it(task) && !task.status.is_terminal() && task.replaced_by.is_none());
    if live.len() > 1 {
        let ids: Vec<_> = live.iter().take(MAX_LISTED).map(|task| task.id.as_str()).collect();
        let (count, label, ids) = (live.len(), excerpt(&label), ids.join(", "));
        let fault = format!("{count} live tasks have the label {label:?}; give one's id: {ids}");
        return Err(Error::new(ErrorKind::Invalid, fault));
    }
    let (mut found, mut query) = (live.pop(), ListQuery { limit: PAGE, ..ListQuery::default() });
    while found.is_none() {
        let page = list(query.clone()).await?;
        found = page.tasks.into_iter().rev().filter(has_it).max_by_key(|task| task.created_at);
        query.offset += PAGE;
        if !page.more {
            break;
        }
    }
    Ok(found)
}
