//! Leasing notices, and ending a lease.

use std::{future::ready, mem, time::Duration};

use tasks_core::{Claim, Delivery, Error, Limits, Owner, Receipt, Result, Shown, TaskId};
use tokio::time::{Instant, sleep_until, timeout};

use super::load::{state_of, store_or_memory};
use crate::{
    Engine, OwnerState, Record, Select,
    engine::lock,
    run::STORE_TIMEOUT,
    signals::Topic,
    state::{Draft, Lease, acknowledge, due, first_expiry, give_back, millis},
};

impl Engine {
    pub(crate) async fn claim_notices(&self, by: &Owner, mut claim: Claim) -> Result<Delivery> {
        let deadline = self.deadline(claim.wait);
        if claim.refill && !claim.peek {
            let _ = timeout(STORE_TIMEOUT, Box::pin(self.end_rests(by))).await;
        }
        // A wake also waits for its budget, which any change may refill.
        let topic = if claim.wake { Topic::Everything } else { Topic::Notices(claim.urgency) };
        let mut changes = self.subscribe(by, topic, claim.wait).await;
        loop {
            changes.take();
            let is_last = Instant::now() >= deadline;
            // What the caller shows has to be leased whatever else is pending.
            if is_last && !claim.peek && !claim.shown.is_empty() {
                return self.lease(by, &claim).await;
            }
            // Most claims find nothing, and a read tells that without the owner's lock.
            let state = self.read(by, Select::Noticed(Vec::new())).await?;
            let (retry, is_spent) = (self.retry_in(&state, &claim), state.ledger.rested_at > 0);
            let mut seen = self.deliver(&mut Draft::new(state), &claim);
            if !claim.peek && (has_notices(&seen) || claim.refill && is_spent) {
                let leased = self.lease(by, &claim).await?;
                if is_last || has_notices(&leased) || !claim.shown.is_empty() {
                    return Ok(leased);
                }
                // Another claim was quicker, or only the budget was refilled.
                claim.refill = false;
                continue;
            }
            if is_last || has_notices(&seen) {
                seen.receipt = Receipt::default();
                return Ok(seen);
            }
            let alarm = retry.map_or(deadline, |retry| self.deadline(retry).min(deadline));
            tokio::select! {
                () = changes.changed() => {}
                () = sleep_until(alarm) => {}
            }
        }
    }

    /// Gives each of an owner's repeating watches all its notices again.
    async fn end_rests(&self, owner: &Owner) -> Result<()> {
        let mut live = self.read(owner, Select::live()).await?.records;
        live.retain(Record::is_unattended);
        if live.is_empty() {
            return Ok(());
        }
        let attend = |draft: &mut Draft| {
            draft.records.iter_mut().for_each(Record::attend);
            Ok(())
        };
        self.edit(owner, Select::ids(live.into_iter().map(|record| record.id)), attend).await
    }

    /// How long until a lease runs out or the wake budget refills, which no signal announces.
    fn retry_in(&self, state: &OwnerState, claim: &Claim) -> Option<Duration> {
        let wake = Some(state.ledger.next_wake(self.limits()))
            .filter(|&at| claim.wake && at > state.now());
        let at = first_expiry(&state.records, state.now()).into_iter().chain(wake).min()?;
        Some(Duration::from_millis(at - state.now()))
    }

    async fn lease(&self, owner: &Owner, claim: &Claim) -> Result<Delivery> {
        if claim.refill {
            lock(&self.0.unstored_wakes).remove(owner);
        }
        let in_store = async {
            let (engine, by, mut claim) = (self.clone(), owner.clone(), claim.clone());
            let select = Select::Noticed(claim.shown.iter().map(|it| it.task_id.clone()).collect());
            let lease = move |draft: &mut Draft| {
                let is_outdated = |stored: &&Record| {
                    engine.local(&by, &stored.id).is_some_and(|it| it.has_told_more_than(stored))
                };
                claim
                    .except
                    .extend(draft.records.iter().filter(is_outdated).map(|it| it.id.clone()));
                Ok(Leased { delivery: engine.deliver(draft, &claim), engine, owner: by })
            };
            Ok(mem::take(&mut self.edit(owner, select, lease).await?.delivery))
        };
        let in_memory = || async {
            // The store may still be readable, and know that another process has told a notice.
            let noticed =
                self.local_tasks(Some(owner)).into_iter().filter(|it| it.record().is_noticed());
            let ids: Vec<_> = noticed.map(|task| task.id.clone()).collect();
            if !ids.is_empty() {
                let _ = self.read(owner, Select::ids(ids)).await;
            }
            self.lease_in_memory(owner, claim)
        };
        store_or_memory(self.write_timeout(owner), in_store, in_memory).await
    }

    /// Decides a claim over the tasks that this process runs. `None` if that leaves nothing to do.
    fn lease_in_memory(&self, owner: &Owner, claim: &Claim) -> Option<Delivery> {
        // This lock also keeps two claims from taking the same notice.
        let mut wakes = lock(&self.0.unstored_wakes);
        let local = self.local_tasks(Some(owner));
        let mut draft = Draft::new(state_of(&local).unwrap_or_default());
        draft.ledger.rested_at = wakes.get(owner).copied().unwrap_or(0);
        let mut delivery = self.deliver(&mut draft, claim);
        if delivery.notices.is_empty() && claim.shown.is_empty() {
            return None;
        }
        let receipt = &mut delivery.receipt;
        for (task, leased) in local.iter().zip(&draft.records) {
            if receipt.covers.iter().any(|shown| shown.task_id == task.id) {
                task.change_delivery(|own| own.copy_leases(leased, receipt.lease));
                task.fall_behind();
            }
        }
        // What the caller shows of other tasks is not leased, but its commit still counts.
        let is_other = |shown: &&Shown| local.iter().all(|task| task.id != shown.task_id);
        receipt.covers.extend(claim.shown.iter().filter(is_other).cloned());
        wakes.insert(owner.clone(), draft.ledger.rested_at);
        wakes.retain(|_, rested_at| *rested_at > draft.now);
        Some(delivery)
    }

    /// How long a write for this owner gets before memory is used instead.
    fn write_timeout(&self, owner: &Owner) -> Duration {
        let is_behind = self.unstored_tasks(Some(owner)).iter().any(|task| task.is_behind());
        if is_behind { Duration::ZERO } else { STORE_TIMEOUT }
    }

    /// Decides a claim.
    fn deliver(&self, draft: &mut Draft, claim: &Claim) -> Delivery {
        let (limits, now) = (self.limits(), draft.now);
        let lease = Lease::new(self.name(), now + millis(limits.notice_lease));
        if claim.refill {
            draft.ledger.rested_at = 0;
        }
        let mut due = due(&draft.records, claim, now);
        if claim.wake && draft.ledger.next_wake(limits) > now {
            due.clear();
        }
        let mut delivery = Delivery::default();
        delivery.more = due.len().saturating_sub(claim.limit);
        // If there are too many, those that are not urgent enough are left out first, then the newest.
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
            let notice = record.notices[place].notice(record, self.snapshot(record, now));
            let mut covered = Shown::new(record.id.clone());
            covered.notices.push(notice.number);
            delivery.receipt.covers.push(covered);
            delivery.notices.push(notice);
        }
        for shown in &claim.shown {
            let Ok(record) = draft.get(&shown.task_id) else {
                // It may be a step, which has no notices to lease.
                delivery.receipt.covers.push(shown.clone());
                continue;
            };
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
        let unknown = self.end_own_lease(by, receipt.clone(), told).await?;
        for id in unknown.iter().filter(|_| told) {
            if let Some(owner) = self.owner_of_step(by, id).await {
                let mut receipt = receipt.clone();
                receipt.covers.retain(|shown| shown.task_id == *id);
                self.end_own_lease(&owner, receipt, told).await?;
            }
        }
        Ok(())
    }

    /// The same, for the owner's own tasks. Returns the ids of any others.
    async fn end_own_lease(&self, by: &Owner, receipt: Receipt, told: bool) -> Result<Vec<TaskId>> {
        if receipt.covers.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<_> = receipt.covers.iter().map(|shown| shown.task_id.clone()).collect();
        let end = move |record: &mut Record| {
            let id = record.id.clone();
            for shown in receipt.covers.iter().filter(|shown| told && shown.task_id == id) {
                acknowledge(record, shown);
            }
            give_back(record, |lease| lease.token == receipt.lease);
        };
        let local: Vec<_> = ids.iter().filter_map(|id| self.local(by, id)).collect();
        local.iter().for_each(|task| task.change_delivery(&end));
        let is_all_local = local.len() == ids.len();

        let (engine, owner) = (self.clone(), by.clone());
        let in_store = tokio::spawn(async move {
            let select = Select::ids(ids.clone());
            let edit = move |draft: &mut Draft| {
                draft.records.iter_mut().for_each(end);
                Ok(ids.into_iter().filter(|id| draft.get(id).is_err()).collect())
            };
            // After this long the lease has run out, and its notices may have been told again.
            let limit = engine.limits().notice_lease.max(Limits::default().notice_lease);
            timeout(limit, engine.edit(&owner, select, edit)).await.ok()
        });
        let in_store = async {
            let result = in_store.await.ok().flatten();
            result
                .unwrap_or_else(|| Err(Error::unavailable("the store does not answer; try again")))
        };
        let in_memory = || {
            local.iter().for_each(|task| task.fall_behind());
            ready(is_all_local.then(Vec::new))
        };
        store_or_memory(self.write_timeout(by), in_store, in_memory).await
    }
}

fn has_notices(delivery: &Delivery) -> bool {
    delivery.notices.len() + delivery.more > 0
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
