//! Leasing notices, and ending a lease.

use std::{mem, time::Duration};

use tasks_core::{Claim, Delivery, Owner, Receipt, Result, Shown};
use tokio::time::{Instant, sleep_until};

use crate::{
    Book, Engine, Select,
    offload::to_completion,
    state::{Draft, Lease, acknowledge, due, give_back, millis, next_chance},
};

impl Engine {
    pub(crate) async fn claim_notices(&self, by: &Owner, mut claim: Claim) -> Result<Delivery> {
        let deadline = self.deadline(claim.wait);
        let mut changes = self.subscribe(by, claim.wait).await;
        loop {
            changes.take();
            let last_try = Instant::now() >= deadline;
            let mut retry = None;
            // A waiter only reads until there is something to take.
            let worth_a_write = (last_try || claim.refill) && !claim.peek || {
                let book = self.parts().store.read(by, Select::Noticed(Vec::new())).await?;
                retry = self.retry_in(&book, &claim);
                let seen = self.deliver(&mut Draft::new(book), &claim);
                if claim.peek && (last_try || seen.notices.len() + seen.more > 0) {
                    let mut unleased = seen;
                    unleased.receipt = Receipt::default();
                    return Ok(unleased);
                }
                seen.notices.len() + seen.more > 0
            };
            if worth_a_write {
                let mut leased =
                    to_completion(self.clone().lease(by.clone(), claim.clone())).await?;
                let delivery = &leased.delivery;
                if last_try || delivery.notices.len() + delivery.more > 0 || !claim.shown.is_empty()
                {
                    return Ok(mem::take(&mut leased.delivery));
                }
                claim.refill = false;
                continue;
            }
            let alarm = retry.map_or(deadline, |retry| self.deadline(retry).min(deadline));
            tokio::select! {
                () = changes.changed() => {}
                () = sleep_until(alarm) => {}
            }
        }
    }

    /// How long until a lease runs out or the wake budget refills, which no signal announces.
    fn retry_in(&self, book: &Book, claim: &Claim) -> Option<Duration> {
        let wake =
            Some(book.ledger.next_wake(self.limits())).filter(|&at| claim.wake && at > book.now());
        let at = next_chance(&book.records, book.now()).into_iter().chain(wake).min()?;
        Some(Duration::from_millis(at - book.now()))
    }

    async fn lease(self, owner: Owner, claim: Claim) -> Result<Leased> {
        let select =
            Select::Noticed(claim.shown.iter().map(|shown| shown.task_id.clone()).collect());
        let engine = self.clone();
        let delivery = self.edit(&owner, select, move |draft| Ok(engine.deliver(draft, &claim)));
        Ok(Leased { delivery: delivery.await?, engine: self, owner })
    }

    /// Decides a claim.
    fn deliver(&self, draft: &mut Draft, claim: &Claim) -> Delivery {
        let (limits, now) = (self.limits(), draft.now);
        let lease = Lease {
            token: fastrand::u64(..),
            holder: self.name().to_owned(),
            until: now + millis(limits.notice_lease),
        };
        if claim.refill {
            draft.ledger.rested_at = 0;
        }
        let mut due = due(&draft.records, claim, now);
        if claim.wake && draft.ledger.next_wake(limits) > now {
            due.clear();
        }
        let mut delivery = Delivery::default();
        delivery.more = due.len().saturating_sub(claim.limit);
        // What is over the limit is the least urgent, and then the newest.
        let mut chosen = due.clone();
        chosen.sort_by_key(|&(index, _)| draft.records[index].notify < claim.urgency);
        chosen.truncate(claim.limit);
        due.retain(|place| chosen.contains(place));
        if claim.wake && !due.is_empty() {
            draft.ledger.spend_wake(limits, now);
        }

        delivery.receipt.lease = lease.token;
        for (index, place) in due {
            let record = &mut draft.records[index];
            record.notices[place].lease = Some(lease.clone());
            let notice = record.notices[place].notice(self.snapshot(record, now));
            let mut covered = Shown::new(record.id.clone());
            covered.notices.push(notice.number);
            delivery.receipt.covers.push(covered);
            delivery.notices.push(notice);
        }
        for shown in &claim.shown {
            let Ok(record) = draft.get(&shown.task_id) else { continue };
            record.lease_shown(shown, &lease, now);
            let mut told = record.clone();
            acknowledge(&mut told, shown);
            if told != *record {
                delivery.receipt.covers.push(shown.clone());
            }
        }
        delivery
    }

    /// Gives back what a receipt leased, after marking what it covers as `told` or not.
    pub(crate) async fn end_lease(&self, by: &Owner, receipt: Receipt, told: bool) -> Result<()> {
        if receipt.covers.is_empty() {
            return Ok(());
        }
        let select = Select::ids(receipt.covers.iter().map(|shown| shown.task_id.clone()));
        let edit = move |draft: &mut Draft| {
            for record in &mut draft.records {
                let id = record.id.clone();
                for shown in receipt.covers.iter().filter(|shown| told && shown.task_id == id) {
                    acknowledge(record, shown);
                }
                give_back(record, |lease| lease.token == receipt.lease);
            }
            Ok(())
        };
        self.edit(by, select, edit).await
    }
}

/// A delivery on its way to the caller. If the caller has gone, dropping it gives the notices back.
struct Leased {
    delivery: Delivery,
    engine: Engine,
    owner: Owner,
}

impl Drop for Leased {
    fn drop(&mut self) {
        let receipt = mem::take(&mut self.delivery.receipt);
        if !receipt.covers.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (engine, owner) = (self.engine.clone(), self.owner.clone());
            runtime.spawn(async move { engine.end_lease(&owner, receipt, false).await });
        }
    }
}
