//! The set of producers that a registry runs, with their types erased.

use std::{fmt, sync::Arc};

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Error, Field, Kind, Label, Producer, ProducerInfo, Result, Sandbox, TaskSpec, backend::Job,
};

/// The names that `start_task` had in release 1 for the fields common to all kinds. The list never
/// grows, since a host's producer may have any other name.
const RESERVED: &[&str] = &[
    "kind",
    "label",
    "description",
    "wait_for",
    "wait_for_port",
    "yield_ms",
    "yield_time_ms",
    "timeout_ms",
    "notify",
    "after",
    "detach",
];

/// The kinds of work that a registry can run. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct Producers {
    entries: Vec<(ProducerInfo, Arc<dyn Erased>)>,
}

/// Checked arguments, ready to run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Prepared {
    /// What the producer said about them.
    pub label: Label,
    /// The work.
    pub job: Job,
}

impl Producers {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a producer.
    ///
    /// All kinds share one flat tool schema, so two may use a name only for the very same
    /// [`Field`]. Names that differ only in letter case, `_` or `-` are the same name.
    ///
    /// A name that was free in release 1 stays free for a host's own producer. A built-in field
    /// that came later [gives way](Field::gives_way), whichever producer is added first: it is
    /// dropped if its name is taken, and loses any alias that is.
    ///
    /// # Errors
    /// If its kind is taken, or one of its field names is.
    pub fn with(mut self, producer: impl Producer) -> Result<Self> {
        let info = producer.info();
        let kind = info.kind.clone();
        if self.get(&kind).is_ok() {
            return Err(Error::invalid(format!("the kind {kind} has a producer already")));
        }
        self.entries.push((info, Arc::new(producer)));
        self.give_way();
        for field in self.get(&kind)?.fields.iter().filter(|it| it.shared_with.is_none()) {
            let taken = self.names(|other| other != field && other.shared_with.is_none());
            if let Some(name) = field.names().find(|name| taken.contains(&Field::fold(name))) {
                return Err(Error::invalid(format!(
                    "the field name {name:?} of the kind {kind} is taken; rename it"
                )));
            }
        }
        Ok(self)
    }

    /// Each kind's description, in the order of registration.
    pub fn infos(&self) -> Vec<ProducerInfo> {
        self.entries.iter().map(|(info, _)| info.clone()).collect()
    }

    /// One kind's description, or an error that lists the kinds.
    pub fn get(&self, kind: &Kind) -> Result<&ProducerInfo> {
        self.entry(kind).map(|(info, _)| info)
    }

    /// Reads and checks the arguments of a new task. Nothing runs yet.
    pub fn prepare(&self, kind: &Kind, args: &Value) -> Result<Prepared> {
        let label = self.entry(kind)?.1.check(args)?;
        Ok(Prepared { label, job: self.resume(kind, args)? })
    }

    /// As [`prepare`](Self::prepare), for a task that first waits for others. See
    /// [`Producer::check_early`].
    pub fn prepare_early(&self, kind: &Kind, args: &Value) -> Result<Prepared> {
        let label = self.entry(kind)?.1.check_early(args)?;
        Ok(Prepared { label, job: self.resume(kind, args)? })
    }

    /// See [`Producer::preflight`].
    pub async fn preflight(&self, spec: &TaskSpec) -> Result<()> {
        self.entry(&spec.kind)?.1.preflight(&spec.args, spec.sandbox.as_ref())?.await
    }

    /// The work of a task that was accepted earlier. It is not checked again: a timer's moment,
    /// for one, may have passed since.
    pub fn resume(&self, kind: &Kind, args: &Value) -> Result<Job> {
        Arc::clone(&self.entry(kind)?.1).job(args)
    }

    /// Takes from the fields that give way each name that another field has.
    fn give_way(&mut self) {
        let taken = self.names(|field| !field.gives_way);
        let is_free = |name: &String| !taken.contains(&Field::fold(name));
        let infos = self.infos();
        let is_shared = |field: &Field| {
            let partner = infos.iter().filter(|it| Some(&it.kind) == field.shared_with.as_ref());
            let mut theirs = partner.flat_map(|info| &info.fields);
            theirs.any(|it| it.name == field.name && it.field_type == field.field_type)
        };
        for (info, _) in &mut self.entries {
            info.fields.retain(|it| !it.gives_way || is_free(&it.name) || is_shared(it));
            for field in info.fields.iter_mut().filter(|field| field.gives_way) {
                field.aliases.retain(is_free);
            }
        }
    }

    /// The reserved names and those of the fields that count, folded.
    fn names(&self, counts: impl Fn(&Field) -> bool) -> Vec<String> {
        let fields = self.entries.iter().flat_map(|(info, _)| &info.fields);
        let names = fields.filter(|field| counts(field)).flat_map(Field::names);
        names.chain(RESERVED.iter().copied()).map(Field::fold).collect()
    }

    fn entry(&self, kind: &Kind) -> Result<&(ProducerInfo, Arc<dyn Erased>)> {
        self.entries.iter().find(|(info, _)| info.kind == *kind).ok_or_else(|| {
            let kinds = self.kinds().join(", ");
            Error::invalid(format!("unknown kind \"{kind}\"; use one of: {kinds}"))
        })
    }

    fn kinds(&self) -> Vec<&str> {
        self.entries.iter().map(|(info, _)| info.kind.as_str()).collect()
    }
}

impl fmt::Debug for Producers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.kinds()).finish()
    }
}

type Check<'a> = BoxFuture<'a, Result<()>>;

trait Erased: Send + Sync {
    fn check(&self, args: &Value) -> Result<Label>;
    fn check_early(&self, args: &Value) -> Result<Label>;
    fn preflight<'a>(&'a self, args: &Value, sandbox: Option<&'a Sandbox>) -> Result<Check<'a>>;
    fn job(self: Arc<Self>, args: &Value) -> Result<Job>;
}

impl<P: Producer> Erased for P {
    fn check(&self, args: &Value) -> Result<Label> {
        Producer::check(self, &read::<P>(args)?)
    }

    fn check_early(&self, args: &Value) -> Result<Label> {
        Producer::check_early(self, &read::<P>(args)?)
    }

    fn preflight<'a>(&'a self, args: &Value, sandbox: Option<&'a Sandbox>) -> Result<Check<'a>> {
        Ok(Producer::preflight(self, read::<P>(args)?, sandbox))
    }

    fn job(self: Arc<Self>, args: &Value) -> Result<Job> {
        let args = read::<P>(args)?;
        Ok(Job::new(|cx| async move { self.run(args, cx).await }))
    }
}

fn read<P: Producer>(args: &Value) -> Result<P::Args> {
    P::Args::deserialize(args).map_err(|error| {
        let cause = error.to_string();
        Error::invalid(format!("bad arguments: {}", &cause[..cause.floor_char_boundary(300)]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BoxError, Outcome, TaskContext};

    struct Described(&'static str, Field);

    #[async_trait::async_trait]
    impl Producer for Described {
        type Args = Value;

        fn info(&self) -> ProducerInfo {
            ProducerInfo::new(Kind::from_static(self.0), "").field(self.1.clone())
        }

        fn check(&self, _: &Value) -> Result<Label> {
            Ok(Label::default())
        }

        async fn run(&self, _: Value, _: TaskContext) -> Result<Outcome, BoxError> {
            Ok(Outcome::success())
        }
    }

    #[test]
    fn clashes_fail_at_registration() {
        let url = Field::text("url", "Where");
        let set = Producers::new().with(Described("fetch", url.clone())).unwrap();
        let add = |kind, field| set.clone().with(Described(kind, field));
        assert!(add("fetch", Field::text("other", "")).is_err());
        assert!(add("post", Field::flag("url", "")).is_err());
        assert!(add("post", Field::text("address", "").alias("url")).is_err());
        assert!(add("post", Field::text("label", "")).is_err());
        assert!(add("post", Field::integer("timeoutMs", "")).is_err());
        assert!(add("post", url).is_ok());
    }

    /// What is left of a built-in field beside a host's, which is the same in either order.
    fn beside(built_in: &Field, hosts: &Field) -> Vec<Field> {
        let [one, other] = [[0, 1], [1, 0]].map(|order| {
            let both = [("ours", built_in), ("theirs", hosts)];
            let producers = order.map(|at| Described(both[at].0, both[at].1.clone()));
            let set = producers.into_iter().try_fold(Producers::new(), Producers::with).unwrap();
            let fields = |kind| set.get(&Kind::from_static(kind)).unwrap().fields.clone();
            assert_eq!(fields("theirs"), std::slice::from_ref(hosts));
            fields("ours")
        });
        assert_eq!(one, other);
        one
    }

    #[test]
    fn a_field_that_gives_way_loses_only_what_is_taken() {
        let plain = Field::text("max_age", "").gives_way();
        let ours = plain.clone().alias("ttl");
        assert_eq!(beside(&ours, &Field::text("max_age", "")), []);
        assert_eq!(beside(&ours, &Field::flag("fresh", "").alias("maxAge")), []);
        assert_eq!(beside(&ours, &Field::integer("TTL", "")), [plain]);
        assert_eq!(beside(&ours, &Field::text("url", "")), [ours]);
    }

    #[test]
    fn two_fields_that_give_way_still_clash_with_each_other() {
        let url = Field::text("url", "").gives_way();
        let set = Producers::new().with(Described("fetch", url.clone())).unwrap();
        assert!(set.clone().with(Described("post", Field::flag("url", "").gives_way())).is_err());
        assert!(set.with(Described("post", url)).is_ok());
    }
}
