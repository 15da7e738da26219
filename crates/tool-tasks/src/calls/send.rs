//! `send_input`.

use tasks_core::{Control, Error, ErrorKind, Input, Layout, Observe, Result, TaskId, Watch};

use super::Call;
use crate::{ApprovalRequest, text};

impl Call<'_> {
    pub(super) async fn send_input(&mut self, call_id: Option<String>) -> Result<()> {
        let id = self.hold_subject().await?;
        let controls = self.controls()?;
        let mut query = Observe::within(self.yield_time());
        query.watches.extend(self.pattern("wait_for")?.map(Watch::Pattern));
        let is_watched = !query.watches.is_empty();
        (query.until_question, query.until_settled) = (!is_watched, is_watched);

        if controls.is_empty() {
            self.args.notes.push("nothing was sent; for Enter alone, set enter to true".into());
        } else if let Err(error) = self.deliver(&id, controls, call_id).await {
            return Err(match error.kind() {
                ErrorKind::Finished => self.refuse_ended(&id).await?,
                _ => error,
            });
        }
        self.tools.in_flight.after_earlier_calls().await;
        let mut section = self.watch(&id, query).await?;
        section.timed_out &= is_watched;
        self.explain_silence([&mut section]).await;
        self.sections.push(section);
        Ok(())
    }

    fn controls(&mut self) -> Result<Vec<Control>> {
        let mut side =
            |name| self.args.size(name, (*Layout::SIDES.end()).into()).unwrap_or(0) as u16;
        let (rows, cols) = (side("rows"), side("cols"));
        let mut input = Input::text(self.args.text("text").unwrap_or_default());
        input.enter = self.args.flag("enter").unwrap_or(!input.text.is_empty())
            && !input.text.ends_with(['\n', '\r']);
        input.keys = self.args.list("keys").map(str::parse).collect::<Result<_>>()?;
        input.eof = self.args.is_on("eof");

        let resize = (rows > 0 || cols > 0).then_some(Control::resize(rows, cols));
        let input = (input != Input::default()).then_some(Control::Input(input));
        let signal = self.args.choice("signal")?.map(Control::Signal);
        Ok([resize, input, signal].into_iter().flatten().collect())
    }

    async fn deliver(
        &self,
        id: &TaskId,
        controls: Vec<Control>,
        call_id: Option<String>,
    ) -> Result<()> {
        let tasks = &self.tools.tasks;
        let task = tasks.observe(id, Observe::default()).await?.snapshot;
        if !task.live {
            // Nobody should be asked to approve what cannot happen.
            return Err(Error::new(ErrorKind::Finished, "it has ended"));
        }
        self.approve(ApprovalRequest::Input { task, controls: controls.clone(), call_id }).await?;
        for control in controls {
            tasks.control(id, control).await?;
        }
        Ok(())
    }

    /// Shows how the task ended, and makes the error that says so.
    async fn refuse_ended(&mut self, id: &TaskId) -> Result<Error> {
        self.tools.in_flight.after_earlier_calls().await;
        let section = self.watch(id, Observe::default()).await?;
        let mut outcome = vec![section.task.status.to_string()];
        outcome.extend(text::details(&section.task));
        self.sections.push(section);
        let outcome = outcome.join("; ");
        let fault = format!("{id} has ended ({outcome}) and takes no input; start a new task");
        Ok(Error::new(ErrorKind::Finished, fault))
    }
}
