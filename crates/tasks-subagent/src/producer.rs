//! The producer of the kind `agent`: which agents there are, and what a request may ask.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tasks_bash::{BashProducer, TaskWorktree};
use tasks_core::{
    BoxError, Error, Field, Kind, Label, Outcome, Producer, ProducerInfo, Result, Sandbox,
    TaskContext, async_trait,
};
use tool_tasks::{Approval, Settings, text::one_line};

use crate::{Agent, Child, Subagent, answer::Schema, turns};

const MAX_PROMPT_BYTES: usize = 1 << 20;

/// The room for agents' names in the tool schema. An error always lists them all.
const MAX_NAMES_BYTES: usize = 120;

/// The producer of the kind `agent`. Start one of its tasks with [`Subagent`].
pub struct SubagentProducer {
    agents: BTreeMap<String, Box<dyn Agent>>,
    approval: Arc<dyn Approval>,
    settings: Settings,
    linger: Duration,
    folders: Option<BashProducer>,
}

impl SubagentProducer {
    /// No agents yet. Pass the policy of the parent's tools: it judges every subagent's tool calls
    /// and permission requests, at any depth.
    pub fn new(approval: impl Approval) -> Self {
        let producer = Self {
            agents: BTreeMap::new(),
            approval: Arc::new(approval),
            settings: Settings::default(),
            linger: Duration::from_secs(30 * 60),
            folders: None,
        };
        producer.tool_settings(Settings::default())
    }

    /// Offers `agent` under `name`, in place of any earlier one of that name.
    #[must_use]
    pub fn agent(mut self, name: impl Into<String>, agent: impl Agent) -> Self {
        self.agents.insert(name.into(), Box::new(agent));
        self
    }

    /// Sets the budgets and waits of [`Child::tools`]. `wakes` is ignored: a subagent is woken.
    #[must_use]
    pub fn tool_settings(self, mut settings: Settings) -> Self {
        settings.wakes = true;
        Self { settings, ..self }
    }

    /// Sets how long a subagent whose turn has ended waits for a notice from its own tasks: 30
    /// minutes. Then it completes and they are stopped, so a forgotten server cannot hold it
    /// forever. A teammate waits for as long as it is open.
    #[must_use]
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger, ..self }
    }

    /// Offers the fields `cwd` and `worktree`. `launcher` finds the folders, and runs git. Every
    /// agent must then work in its [`Child::folder`], as an `AcpAgent` does.
    #[must_use]
    pub fn folders(self, launcher: BashProducer) -> Self {
        Self { folders: Some(launcher), ..self }
    }

    /// The folder that a request names, and what finds it.
    fn folder<'a>(&'a self, args: &'a Subagent) -> Result<Option<(&'a BashProducer, &'a Path)>> {
        let none = || Error::unsupported("this host's agents take no cwd and no worktree");
        args.folder().map(|cwd| Ok((self.folders.as_ref().ok_or_else(none)?, cwd))).transpose()
    }

    async fn converse(
        &self,
        args: Subagent,
        folder: Option<PathBuf>,
        cx: &TaskContext,
    ) -> Result<Outcome, BoxError> {
        let (name, agent) = self.find(args.agent.as_deref())?;
        let (approval, settings) = (self.approval.clone(), self.settings.clone());
        let child =
            Child::new(cx.clone(), name.into(), approval, settings, folder, args.schema.is_some());
        let conversation = tokio::select! {
            opened = agent.open(child.clone()) => opened?,
            _ = cx.stopped() => return Ok(Outcome::stopped()),
        };
        Ok(turns::run(conversation, args, cx, &child, self.linger).await)
    }

    fn find(&self, name: Option<&str>) -> Result<(&str, &dyn Agent)> {
        let mut agents = self.agents.iter();
        let found = match name.map(str::trim) {
            Some(name) => (self.agents.get_key_value(name))
                .or_else(|| agents.find(|(known, _)| known.eq_ignore_ascii_case(name))),
            None => agents.next().filter(|_| self.agents.len() == 1),
        };
        found.map(|(name, agent)| (name.as_str(), &**agent)).ok_or_else(|| {
            let names = self.names();
            Error::invalid(match name {
                _ if self.agents.is_empty() => "no agent is configured".to_owned(),
                Some(name) => {
                    format!("unknown agent {:?}; use one of: {names}", one_line(name, 60))
                }
                None => format!("`agent` is missing; use one of: {names}"),
            })
        })
    }

    fn names(&self) -> String {
        self.agents.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

#[async_trait]
impl Producer for SubagentProducer {
    type Args = Subagent;

    fn info(&self) -> ProducerInfo {
        let names = format!("One of: {}", one_line(&self.names(), MAX_NAMES_BYTES));
        let info = ProducerInfo::new(Kind::AGENT, "a subagent; its answer is the output")
            .field(Field::text("prompt", "The whole job; it sees nothing else").telltale())
            .field(Field::text("agent", names).alias("subagent_type").telltale())
            .field(Field::flag("keep_open", "Take more messages by send_input, until eof"))
            .interactive()
            .parent()
            .sandboxed();
        let cwd = Field::text("cwd", "An agent's too").shared_with(Kind::BASH);
        if self.folders.is_some() { info.field(cwd).field(TaskWorktree::field()) } else { info }
    }

    fn check(&self, args: &Subagent) -> Result<Label> {
        let mut label = self.check_early(args)?;
        if let Some((launcher, cwd)) = self.folder(args)? {
            let folder = launcher.folder(cwd)?;
            let is_known = folder.is_absolute() && !args.worktree;
            label.cwd = folder.to_str().filter(|_| is_known).map(String::from);
        }
        Ok(label)
    }

    fn check_early(&self, args: &Subagent) -> Result<Label> {
        self.folder(args)?;
        args.schema.as_ref().map(Schema::new).transpose()?;
        let (name, _) = self.find(args.agent.as_deref())?;
        if args.prompt.trim().is_empty() {
            return Err(Error::invalid("`prompt` is missing; say what the agent should do"));
        }
        if args.prompt.len() > MAX_PROMPT_BYTES {
            return Err(Error::invalid("`prompt` is over 1 MiB; put it in a file and name that"));
        }
        Ok(Label::new(format!("{name}: {}", one_line(&args.prompt, 200))))
    }

    async fn preflight(&self, args: Subagent, sandbox: Option<&Sandbox>) -> Result<()> {
        match self.folder(&args)?.filter(|_| args.worktree) {
            Some((launcher, cwd)) => TaskWorktree::check(launcher, cwd, sandbox).await,
            None => Ok(()),
        }
    }

    async fn run(&self, args: Subagent, cx: TaskContext) -> Result<Outcome, BoxError> {
        let (worktree, folder) = match self.folder(&args)? {
            Some((launcher, cwd)) if args.worktree => {
                let worktree = TaskWorktree::create(launcher, cwd, &cx).await?;
                let folder = worktree.folder().to_owned();
                (Some(worktree), Some(folder))
            }
            Some((launcher, cwd)) => (None, Some(launcher.folder(cwd)?)),
            None => (None, None),
        };
        let outcome = self.converse(args, folder, &cx).await;
        if let Some(worktree) = worktree {
            worktree.close().await;
        }
        outcome
    }
}

impl fmt::Debug for SubagentProducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.agents.keys()).finish()
    }
}
