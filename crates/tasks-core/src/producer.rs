//! The trait that each kind of work implements.

use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use crate::{BoxError, Field, Kind, Layout, Outcome, Result, Sandbox, TaskContext};

/// One kind of work. The [crate's front page](crate) has an example.
#[async_trait]
pub trait Producer: Send + Sync + 'static {
    /// Its arguments, read from [`TaskSpec::args`](crate::TaskSpec::args).
    type Args: DeserializeOwned + Send + 'static;

    /// Describes the kind. It is asked once, at registration.
    fn info(&self) -> ProducerInfo;

    /// Refuses bad arguments before anything starts, or says what the task is. It must be quick.
    fn check(&self, args: &Self::Args) -> Result<Label>;

    /// As [`check`](Self::check), for a task that runs only [`after`](crate::TaskSpec::after) others.
    /// Implement it to leave out checks of what those may make, such as a folder.
    fn check_early(&self, args: &Self::Args) -> Result<Label> {
        self.check(args)
    }

    /// Refuses a start after [`check`](Self::check), for what takes a program to find out. It is
    /// not asked about a task that runs only [`after`](crate::TaskSpec::after) others.
    async fn preflight(&self, _args: Self::Args, _sandbox: Option<&Sandbox>) -> Result<()> {
        Ok(())
    }

    /// Does the work. An error or a panic fails this task alone.
    ///
    /// Return soon after [`TaskContext::stopped`]. Two seconds past the stop's grace period this
    /// future is dropped, so tie whatever must not outlive the task to a destructor.
    async fn run(&self, args: Self::Args, cx: TaskContext) -> Result<Outcome, BoxError>;
}

/// Describes a kind of work to the registry and the tools.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProducerInfo {
    /// The kind.
    pub kind: Kind,
    /// A few words for the model.
    pub description: String,
    /// Its arguments.
    pub fields: Vec<Field>,
    /// Whether it answers [`TaskContext::request`]. If not, every request is refused for it.
    pub interactive: bool,
    /// Whether it has no early result, so that starting it should return at once.
    pub immediate: bool,
    /// Whether it is safe to run again. A durable backend then stores its arguments, and resumes
    /// it from its last [`checkpoint`](TaskContext::checkpoint) when its owner returns.
    pub resumable: bool,
    /// Whether it starts tasks through [`TaskContext::children`], and so counts toward the depth.
    pub parent: bool,
    /// Whether it runs programs, and does so under [`TaskContext::sandbox`].
    pub sandboxed: bool,
    /// Whether its tasks can run `tasks step` and `tasks agent`, of which a model is then told.
    pub steps: bool,
}

impl ProducerInfo {
    /// A kind with no fields yet.
    pub fn new(kind: Kind, description: impl Into<String>) -> Self {
        Self {
            kind,
            description: description.into(),
            fields: Vec::new(),
            interactive: false,
            immediate: false,
            resumable: false,
            parent: false,
            sandboxed: false,
            steps: false,
        }
    }

    /// Adds to [`fields`](Self::fields).
    #[must_use]
    pub fn field(mut self, field: Field) -> Self {
        self.fields.push(field);
        self
    }

    /// Sets [`interactive`](Self::interactive).
    #[must_use]
    pub fn interactive(self) -> Self {
        Self { interactive: true, ..self }
    }

    /// Sets [`immediate`](Self::immediate).
    #[must_use]
    pub fn immediate(self) -> Self {
        Self { immediate: true, ..self }
    }

    /// Sets [`resumable`](Self::resumable).
    #[must_use]
    pub fn resumable(self) -> Self {
        Self { resumable: true, ..self }
    }

    /// Sets [`parent`](Self::parent).
    #[must_use]
    pub fn parent(self) -> Self {
        Self { parent: true, ..self }
    }

    /// Sets [`sandboxed`](Self::sandboxed).
    #[must_use]
    pub fn sandboxed(self) -> Self {
        Self { sandboxed: true, ..self }
    }
}

/// What a producer says about a task before it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label {
    /// What the task is. Backends keep the first 200 bytes, on one line.
    pub text: String,
    /// Its first [`Snapshot::detail`](crate::Snapshot::detail), such as when a timer is due.
    pub detail: Option<String>,
    /// Its [`Snapshot::fingerprint`](crate::Snapshot::fingerprint).
    pub fingerprint: Option<u64>,
    /// The terminal that its output is written to, if any. Its text is then what that shows.
    pub terminal: Option<Layout>,
    /// Its [`Snapshot::output_delay`](crate::Snapshot::output_delay).
    pub output_delay: Option<String>,
    /// Its [`Snapshot::cwd`](crate::Snapshot::cwd), if that is known by now. See
    /// [`TaskContext::works_in`].
    pub cwd: Option<String>,
    /// Its [deadline](crate::TaskSpec::deadline), unless it is given one.
    pub deadline: Option<Duration>,
}

impl Label {
    /// A label with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets [`detail`](Self::detail).
    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }

    /// Says what makes two tasks the same work, so that a model is told when it starts a twin.
    /// Only a hash is kept.
    #[must_use]
    pub fn identity(mut self, identity: impl AsRef<[u8]>) -> Self {
        // FNV-1a: the hash is stored, and the standard library's may change between releases.
        let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        self.fingerprint = Some(identity.as_ref().iter().fold(0xcbf2_9ce4_8422_2325, step));
        self
    }
}
