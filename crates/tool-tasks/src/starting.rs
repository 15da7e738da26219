//! The starts that have been called for and are not yet listed.
//!
//! A host may send several calls at once. One that names a label must then mean the task that an
//! earlier one is starting, and not the last task that had this label.

use std::{sync::Arc, time::Duration};

use tasks_core::{Error, Result};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

/// How long a call waits for such a start, which may itself wait for a person's approval.
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Starting(watch::Sender<Vec<Entry>>);

#[derive(Debug)]
struct Entry {
    /// When its call began. The pointer tells it from any other.
    began: Arc<Instant>,
    /// In lower case. It is `None` while that is not known.
    label: Option<String>,
}

/// One start. Dropping it lets the calls that wait for it go on.
pub(crate) struct Announced<'a>(&'a Starting, Arc<Instant>);

impl Starting {
    pub(crate) fn announce(&self, began: Instant) -> Announced<'_> {
        let began = Arc::new(began);
        self.0.send_modify(|all| all.push(Entry { began: Arc::clone(&began), label: None }));
        Announced(self, began)
    }

    /// Waits for the starts that were called for before `began`, and may have this label.
    pub(crate) async fn until_listed(&self, label: &str, began: Instant) -> Result<()> {
        let (label, mut all) = (label.trim().to_lowercase(), self.0.subscribe());
        let may_be_it = |it: &Entry| *it.began < began && it.label.iter().all(|it| *it == label);
        let listed = timeout(MAX_WAIT, all.wait_for(|all| !all.iter().any(may_be_it))).await;
        listed.map(drop).map_err(|_| {
            Error::unavailable("a task with that label has yet to start; call again once it has")
        })
    }
}

impl Announced<'_> {
    pub(crate) fn set_label(&self, label: &str) {
        self.0.0.send_modify(|all| {
            let own = all.iter_mut().filter(|it| Arc::ptr_eq(&it.began, &self.1));
            own.for_each(|it| it.label = Some(label.trim().to_lowercase()));
        });
    }
}

impl Drop for Announced<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|all| all.retain(|it| !Arc::ptr_eq(&it.began, &self.1)));
    }
}
