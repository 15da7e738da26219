//! `cancel_task`.

use futures_util::future::{join_all, try_join_all};
use tasks_core::{Control, Error, Observe, Result};

use super::Call;
use crate::{section::Section, text::one_line};

impl Call<'_> {
    pub(super) async fn cancel_task(&mut self) -> Result<()> {
        // All are found first, so that a mistyped name stops nothing.
        let unstopped =
            |error: Error| Error::new(error.kind(), format!("{error}. Nothing was stopped"));
        let mut ids = self.named_tasks("task_ids").await.map_err(unstopped)?;
        if ids.is_empty() || self.args.text("task_id").is_some_and(|it| !it.trim().is_empty()) {
            let id = self.named_task().await?;
            ids.retain(|other| *other != id);
            ids.insert(0, id);
        }
        let (tasks, in_flight) = (&self.tools.tasks, &self.tools.in_flight);
        self.holds.extend(ids.iter().map(|id| in_flight.hold_task(id.clone())));
        let reason = self.args.text("reason").map(|reason| one_line(reason, 200));
        let cancels = ids.iter().map(|id| tasks.control(id, Control::cancel(reason.clone())));
        let failure = join_all(cancels).await.into_iter().find_map(Result::err);
        if let [id] = &ids[..] {
            failure.map_or(Ok(()), Err)?;
            in_flight.after_earlier_calls().await;
            self.sections.push(self.watch(id, Observe::default()).await?);
            return Ok(());
        }
        // If one has failed, the result still shows what became of each.
        in_flight.after_earlier_calls().await;
        for seen in try_join_all(ids.iter().map(|id| tasks.observe(id, Observe::default()))).await?
        {
            let mut section = Section::new(seen);
            section.labelled = true;
            self.sections.push(section);
        }
        self.share_room().await?;
        failure.map_or(Ok(()), Err)
    }
}
