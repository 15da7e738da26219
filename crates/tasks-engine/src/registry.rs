//! The engine as a [`Registry`] and an [`Operator`], and the macro that implements both for a backend.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tasks_core::{
    Capabilities, Claim, Close, Collect, Collected, Control, Delivery, ListQuery, Observation,
    Observe, Operator, Owner, Page, Receipt, Registry, Restart, Result, Snapshot, TaskId, TaskSpec,
    backend::Job,
};

use crate::{
    Engine, Scan, Signals, now,
    signals::{Subscription, Topic},
};

/// What [`Operator::all_changes`] returns, under a name that [`backend!`](crate::backend) can use.
#[doc(hidden)]
pub type ChangeStream = BoxStream<'static, ()>;
/// The same, for `Operator::overview_in_parts`.
#[doc(hidden)]
pub type PartStream = BoxStream<'static, Result<Vec<Snapshot>>>;

#[async_trait]
impl Registry for Engine {
    async fn start(&self, by: &Owner, spec: TaskSpec) -> Result<Snapshot> {
        let awaited = [spec.after.as_slice(), &spec.after_ready].concat();
        match self.note_owner(by).await.start_task(by, spec).await {
            Err(error) => Err(self.explain_refusal(by, &awaited, error).await),
            started => started,
        }
    }

    async fn adopt(&self, by: &Owner, spec: TaskSpec, job: Job) -> Result<Snapshot> {
        self.note_owner(by).await.adopt_job(by, spec, job).await
    }

    async fn prepare_restart(&self, by: &Owner, id: &TaskId) -> Result<Restart> {
        let restart = |owner| async move { self.restart_of(&owner, id).await };
        self.note_owner(by).await.on_task_or_step(by, id, restart).await
    }

    async fn list(&self, by: &Owner, query: ListQuery) -> Result<Page> {
        self.note_owner(by).await.list_tasks(by, query).await
    }

    async fn observe(&self, by: &Owner, id: &TaskId, query: Observe) -> Result<Observation> {
        let query = &query;
        let observe = |owner| async move { self.observe_task(&owner, id, query.clone()).await };
        self.note_owner(by).await.on_task_or_step(by, id, observe).await
    }

    async fn control(&self, by: &Owner, id: &TaskId, control: Control) -> Result<Snapshot> {
        let control = &control;
        let act = |owner| async move { self.control_task(&owner, id, control.clone()).await };
        self.note_owner(by).await.on_task_or_step(by, id, act).await
    }

    async fn claim(&self, by: &Owner, query: Claim) -> Result<Delivery> {
        self.note_owner(by).await.claim_notices(by, query).await
    }

    async fn commit(&self, by: &Owner, receipt: Receipt) -> Result<()> {
        self.end_lease(by, receipt, true).await
    }

    async fn release(&self, by: &Owner, receipt: Receipt) -> Result<()> {
        self.end_lease(by, receipt, false).await
    }

    async fn close(&self, by: &Owner, how: Close) -> Result<()> {
        self.close_owner(by, how).await
    }

    async fn shutdown(&self) -> Result<()> {
        self.leave();
        self.stopped().await
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.producers = self.parts().producers.infos();
        capabilities.durable = self.peers().is_some();
        capabilities.detach = self.parts().detach;
        (capabilities.sandbox, capabilities.loops) = (true, true);
        capabilities.limits = self.limits().clone();
        capabilities
    }
}

#[async_trait]
impl Operator for Engine {
    async fn overview(&self, query: ListQuery) -> Result<Page> {
        self.list_all(query).await
    }

    async fn overview_in_parts(&self, query: ListQuery) -> Result<PartStream> {
        self.list_in_parts(query).await
    }

    async fn all_changes(&self) -> Result<ChangeStream> {
        let changes = self.subscribe(Signals::everyone(), Topic::Everything, Duration::MAX).await;
        let next = |mut changes: Subscription| async {
            changes.changed().await;
            changes.take();
            Some(((), changes))
        };
        Ok(stream::unfold(changes, next).boxed())
    }

    async fn find(&self, prefix: &str) -> Result<Vec<Snapshot>> {
        let records = self.parts().store.scan(Scan::Prefix(prefix.to_owned(), 20)).await?;
        self.snapshots(&records, now()).await
    }

    async fn collect(&self, query: Collect) -> Result<Collected> {
        self.try_recover().await;
        let stray_bytes = self.collect_stray_logs(query.older_than).await?;
        let mut collected = self.collect_old(query.older_than).await?;
        collected.log_bytes += stray_bytes;
        Ok(collected)
    }
}

/// Makes a backend of a struct with a field `engine`: implements `Registry` and `Operator`, and a
/// `Drop` that tells this process's tasks to stop. A backend that replaces its engine also passes
/// the function that gives the current one.
#[macro_export]
macro_rules! backend {
    ($name:ty) => {
        $crate::backend!($name, |backend| backend.engine.clone());
    };
    ($name:ty, $engine:expr) => {
        const _: () = {
            use ::tasks_core::{backend::Job, *};

            const ENGINE: fn(&$name) -> $crate::Engine = $engine;

            #[async_trait]
            impl Registry for $name {
                async fn start(&self, by: &Owner, spec: TaskSpec) -> Result<Snapshot> {
                    ENGINE(self).start(by, spec).await
                }
                async fn adopt(&self, by: &Owner, spec: TaskSpec, job: Job) -> Result<Snapshot> {
                    ENGINE(self).adopt(by, spec, job).await
                }
                async fn prepare_restart(&self, by: &Owner, id: &TaskId) -> Result<Restart> {
                    ENGINE(self).prepare_restart(by, id).await
                }
                async fn list(&self, by: &Owner, query: ListQuery) -> Result<Page> {
                    ENGINE(self).list(by, query).await
                }
                async fn observe(
                    &self,
                    by: &Owner,
                    id: &TaskId,
                    query: Observe,
                ) -> Result<Observation> {
                    ENGINE(self).observe(by, id, query).await
                }
                async fn control(
                    &self,
                    by: &Owner,
                    id: &TaskId,
                    control: Control,
                ) -> Result<Snapshot> {
                    ENGINE(self).control(by, id, control).await
                }
                async fn claim(&self, by: &Owner, query: Claim) -> Result<Delivery> {
                    ENGINE(self).claim(by, query).await
                }
                async fn commit(&self, by: &Owner, receipt: Receipt) -> Result<()> {
                    ENGINE(self).commit(by, receipt).await
                }
                async fn release(&self, by: &Owner, receipt: Receipt) -> Result<()> {
                    ENGINE(self).release(by, receipt).await
                }
                async fn close(&self, by: &Owner, how: Close) -> Result<()> {
                    ENGINE(self).close(by, how).await
                }
                async fn shutdown(&self) -> Result<()> {
                    ENGINE(self).shutdown().await
                }
                fn capabilities(&self) -> Capabilities {
                    ENGINE(self).capabilities()
                }
            }

            #[async_trait]
            impl Operator for $name {
                async fn overview(&self, query: ListQuery) -> Result<Page> {
                    ENGINE(self).overview(query).await
                }
                async fn overview_in_parts(&self, query: ListQuery) -> Result<$crate::PartStream> {
                    ENGINE(self).overview_in_parts(query).await
                }
                async fn all_changes(&self) -> Result<$crate::ChangeStream> {
                    ENGINE(self).all_changes().await
                }
                async fn find(&self, prefix: &str) -> Result<Vec<Snapshot>> {
                    ENGINE(self).find(prefix).await
                }
                async fn collect(&self, query: Collect) -> Result<Collected> {
                    ENGINE(self).collect(query).await
                }
            }

            impl Drop for $name {
                fn drop(&mut self) {
                    ENGINE(self).leave();
                }
            }
        };
    };
}
