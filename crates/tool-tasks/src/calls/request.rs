//! Reading the arguments of `start_task` into a request to the registry.

use std::time::Duration;

use serde_json::Value;
use tasks_core::{Error, Field, ProducerInfo, Restart, Result, TaskSpec, Watch};

use super::Call;

const MAX_DEADLINE: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

impl Call<'_> {
    /// The task that the call asks for, and its kind. For a restart, that is the old task with what
    /// the call gives anew.
    pub(super) async fn request(&mut self) -> Result<(TaskSpec, ProducerInfo)> {
        let restart = self.restart().await?;
        let kind = restart.as_ref().map(|restart| &restart.spec.kind);
        let (info, args) = self.args.producer(&self.offer.producers, kind)?;
        let info = info.clone();
        let mut spec = match restart {
            Some(mut restart) => {
                if let Value::Object(own) = &mut restart.spec.args {
                    for (name, value) in args {
                        // A producer gets a flag only if it is true.
                        if value == false {
                            own.remove(&name)
                        } else {
                            own.insert(name, value)
                        };
                    }
                }
                restart.into_spec()?
            }
            None => TaskSpec::new(info.kind.clone(), args.into()),
        };
        self.read_common_fields(&mut spec).await?;
        let is_new_watch = |it: &Watch| matches!(it, Watch::Every(_)) || *it == Watch::ANY_PORT;
        let needs_loops = spec.queue.is_some()
            || !spec.after_ready.is_empty()
            || spec.watches.iter().any(is_new_watch);
        if needs_loops && !self.offer.loops {
            let fault =
                "this registry has no queue, watch, wait_for_listen or :ready; leave it out";
            return Err(Error::unsupported(fault));
        }
        Ok((spec, info))
    }

    async fn restart(&self) -> Result<Option<Restart>> {
        // The value is not ours if a host's producer has a field of that name.
        let fields = self.offer.producers.iter().flat_map(|info| &info.fields);
        let is_ours = fields.flat_map(Field::names).all(|name| Field::fold(name) != "restart");
        let Some(name) = self.filled("restart").filter(|_| is_ours) else { return Ok(None) };
        let id = self.task_called(&name).await?;
        self.tools.tasks.handle(id).prepare_restart().await.map(Some)
    }

    /// Sets what the call gives of the fields that all kinds have.
    async fn read_common_fields(&mut self, spec: &mut TaskSpec) -> Result<()> {
        let deadline = self.args.duration("timeout_ms", MAX_DEADLINE).filter(|it| !it.is_zero());
        spec.deadline = deadline.or(spec.deadline);
        spec.label = self.filled("label").or(spec.label.take());
        spec.queue = self.filled("queue").or(spec.queue.take());
        spec.notify = self.args.choice("notify")?.unwrap_or(spec.notify);
        spec.detach = self.args.flag("detach").unwrap_or(spec.detach);
        let [after, after_ready] = self.predecessors().await?;
        if !after.is_empty() || !after_ready.is_empty() {
            (spec.after, spec.after_ready) = (after, after_ready);
        }
        let listens = self.args.flag("wait_for_listen");
        spec.watches.retain(|watch| *watch != Watch::ANY_PORT || listens != Some(false));
        let watches = [
            self.pattern("wait_for")?.map(Watch::Pattern),
            self.args.port("wait_for_port")?.map(Watch::Port),
            (listens == Some(true)).then_some(Watch::ANY_PORT),
            self.pattern("watch")?.map(Watch::Every),
        ];
        watches.into_iter().flatten().for_each(|watch| spec.set_watch(watch));
        Ok(())
    }

    /// A text that is more than spaces.
    fn filled(&self, name: &str) -> Option<String> {
        self.args.text(name).filter(|text| !text.trim().is_empty()).map(str::to_owned)
    }
}
