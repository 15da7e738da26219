//! `cancel_task`.

use tasks_core::{Control, Observe, Result};

use super::Call;
use crate::text::one_line;

impl Call<'_> {
    pub(super) async fn cancel_task(&mut self) -> Result<()> {
        let id = self.hold_subject()?;
        let reason = self.args.text("reason").map(|reason| one_line(reason, 200));
        self.tools.tasks.control(&id, Control::cancel(reason)).await?;
        self.tools.in_flight.after_earlier_calls().await;
        self.sections.push(self.watch(&id, Observe::default()).await?);
        Ok(())
    }
}
