//! The engine as a [`Registry`] and an [`Operator`], and the macro that lends both to a backend.

use std::time::Duration;

use async_trait::async_trait;
use tasks_core::{
    Capabilities, Claim, Close, Collected, Control, Delivery, ListQuery, Observation, Observe,
    Operator, Owner, Page, Receipt, Registry, Result, Snapshot, TaskId, TaskSpec, backend::Job,
};

use crate::{Engine, Scan, now};

#[async_trait]
impl Registry for Engine {
    async fn start(&self, by: &Owner, spec: TaskSpec) -> Result<Snapshot> {
        self.greet(by).await.start_task(by, spec).await
    }

    async fn adopt(&self, by: &Owner, spec: TaskSpec, job: Job) -> Result<Snapshot> {
        self.greet(by).await.adopt_job(by, spec, job).await
    }

    async fn list(&self, by: &Owner, query: ListQuery) -> Result<Page> {
        self.greet(by).await.list_tasks(by, query).await
    }

    async fn observe(&self, by: &Owner, id: &TaskId, query: Observe) -> Result<Observation> {
        self.greet(by).await.observe_task(by, id, query).await
    }

    async fn control(&self, by: &Owner, id: &TaskId, control: Control) -> Result<Snapshot> {
        self.greet(by).await.control_task(by, id, control).await
    }

    async fn claim(&self, by: &Owner, query: Claim) -> Result<Delivery> {
        self.greet(by).await.claim_notices(by, query).await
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
        capabilities.limits = self.limits().clone();
        capabilities
    }
}

#[async_trait]
impl Operator for Engine {
    async fn overview(&self, query: ListQuery) -> Result<Page> {
        self.list_all(query).await
    }

    async fn find(&self, prefix: &str) -> Result<Vec<Snapshot>> {
        let records = self.parts().store.scan(Scan::Prefix(prefix.to_owned(), 20)).await?;
        self.snapshots(&records, now()).await
    }

    async fn collect(&self, older_than: Option<Duration>) -> Result<Collected> {
        self.recover().await?;
        self.collect_old(older_than).await
    }
}

/// Makes a backend of a struct with a field `engine`: implements `Registry` and `Operator`, and a
/// `Drop` that tells this process's tasks to stop.
#[macro_export]
macro_rules! backend {
    ($name:ty) => {
        const _: () = {
            use ::tasks_core::{backend::Job, *};

            #[async_trait]
            impl Registry for $name {
                async fn start(&self, by: &Owner, spec: TaskSpec) -> Result<Snapshot> {
                    self.engine.start(by, spec).await
                }
                async fn adopt(&self, by: &Owner, spec: TaskSpec, job: Job) -> Result<Snapshot> {
                    self.engine.adopt(by, spec, job).await
                }
                async fn list(&self, by: &Owner, query: ListQuery) -> Result<Page> {
                    self.engine.list(by, query).await
                }
                async fn observe(
                    &self,
                    by: &Owner,
                    id: &TaskId,
                    query: Observe,
                ) -> Result<Observation> {
                    self.engine.observe(by, id, query).await
                }
                async fn control(
                    &self,
                    by: &Owner,
                    id: &TaskId,
                    control: Control,
                ) -> Result<Snapshot> {
                    self.engine.control(by, id, control).await
                }
                async fn claim(&self, by: &Owner, query: Claim) -> Result<Delivery> {
                    self.engine.claim(by, query).await
                }
                async fn commit(&self, by: &Owner, receipt: Receipt) -> Result<()> {
                    self.engine.commit(by, receipt).await
                }
                async fn release(&self, by: &Owner, receipt: Receipt) -> Result<()> {
                    self.engine.release(by, receipt).await
                }
                async fn close(&self, by: &Owner, how: Close) -> Result<()> {
                    self.engine.close(by, how).await
                }
                async fn shutdown(&self) -> Result<()> {
                    self.engine.shutdown().await
                }
                fn capabilities(&self) -> Capabilities {
                    self.engine.capabilities()
                }
            }

            #[async_trait]
            impl Operator for $name {
                async fn overview(&self, query: ListQuery) -> Result<Page> {
                    self.engine.overview(query).await
                }
                async fn find(&self, prefix: &str) -> Result<Vec<Snapshot>> {
                    self.engine.find(prefix).await
                }
                async fn collect(
                    &self,
                    older_than: Option<::std::time::Duration>,
                ) -> Result<Collected> {
                    self.engine.collect(older_than).await
                }
            }

            impl Drop for $name {
                fn drop(&mut self) {
                    self.engine.leave();
                }
            }
        };
    };
}
