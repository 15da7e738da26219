//! Claiming notices for a host, which commits or releases them with a later request.
//!
//! The lease is in the registry and the receipt is with the client, so any server can end it.

use serde_json::{Value, json};
use tasks_core::{Claim, Receipt, Shown, TaskId};
use tool_tasks::Message;

use super::{Request, invalid, refused};
use crate::{handler::Answer, request_state::RequestState};

impl Request<'_> {
    pub(super) async fn claim(self) -> Answer<Value> {
        let message = self.tools.inbox().take().await.map_err(refused)?;
        Ok(self.hand_over(message).await)
    }

    pub(super) async fn wake(self) -> Answer<Value> {
        let message = self.tools.inbox().wake(self.wait()?).await.map_err(refused)?;
        Ok(self.hand_over(message).await)
    }

    pub(super) async fn commit(&self) -> Answer<Value> {
        self.tools.inbox().commit(self.receipt()?).await.map_err(refused)?;
        Ok(json!({}))
    }

    pub(super) async fn release(&self) -> Answer<Value> {
        self.tools.tasks().reclaim(self.receipt()?).release().await.map_err(refused)?;
        Ok(json!({}))
    }

    pub(super) async fn user_spoke(&self) -> Answer<Value> {
        self.tools.inbox().end_waits();
        // It takes no notices. The host claims those once it can record them, maybe after a turn ends.
        let mut refill = Claim::default();
        (refill.refill, refill.limit) = (true, 0);
        drop(self.tools.tasks().claim(refill).await.map_err(refused)?);
        Ok(json!({}))
    }

    /// The notices stay leased only if the answer is written.
    async fn hand_over(self, message: Option<Message>) -> Value {
        let mut batch = json!({
            "owner": self.name,
            "text": message.as_ref().map_or("", Message::text),
            "notices": message.as_ref().map_or(&[][..], Message::notices),
            "more": message.as_ref().map_or(0, Message::more),
            "receipt": null,
        });
        if let Some(claimed) = message.map(Message::into_claimed) {
            batch["receipt"] = write(claimed.receipt()).into();
            let keep = async move {
                claimed.keep_leased();
                Ok(())
            };
            RequestState::of(self.context).set_result(self.state.defer(keep).await);
        }
        batch
    }

    fn receipt(&self) -> Answer<Receipt> {
        read(&self.param::<String>("receipt")?)
            .ok_or_else(|| invalid("receipt must be the text that came with the notices"))
    }
}

/// A message's receipt covers nothing but notices.
fn write(receipt: &Receipt) -> String {
    let covers = Vec::from_iter(receipt.covers.iter().map(|it| (&it.task_id, &it.notices)));
    json!((receipt.lease, covers)).to_string()
}

fn read(text: &str) -> Option<Receipt> {
    let (lease, covers): (u64, Vec<(TaskId, Vec<u64>)>) = serde_json::from_str(text).ok()?;
    let mut receipt = Receipt::default();
    receipt.lease = lease;
    for (id, notices) in covers {
        let mut shown = Shown::new(id);
        shown.notices = notices;
        receipt.covers.push(shown);
    }
    Some(receipt)
}
