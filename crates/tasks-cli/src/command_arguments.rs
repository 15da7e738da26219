//! The arguments with which `run` and `start` are given a command.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use tasks_core::{Kind, Owner, Pattern, Restart, TaskId, TaskSpec, Watch};

use crate::{
    scope::Scope,
    settings::{self, Settings},
};

#[derive(Debug, clap::Args)]
pub(crate) struct CommandArguments {
    /// Give the command a terminal
    #[arg(long)]
    pty: bool,
    /// Keep the command's stdin open; otherwise it is empty
    #[arg(long)]
    stdin: bool,
    /// Set a variable; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// Stop the command after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = settings::duration)]
    deadline: Option<Duration>,
    /// What lists call the task; by default, the command
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Report when a line of output matches this text or regex
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    wait_for: Option<String>,
    /// Report when this port opens on loopback
    #[arg(long, value_name = "PORT")]
    wait_for_port: Option<u16>,
    /// Report when the command opens any TCP port
    #[arg(long)]
    wait_for_listen: bool,
    /// Report every line of output that matches
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    watch: Option<String>,
    /// Run the command again and again until its output matches, or with "exit 0" until it succeeds
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    until: Option<String>,
    /// With --until, the pause between two runs [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = settings::duration)]
    every: Option<Duration>,
    /// First wait until this task has completed or, with ID:ready, has matched; may be repeated
    #[arg(long, value_name = "ID")]
    after: Vec<String>,
    /// Wait for a turn in this queue
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Stop this task and start it anew; what else is given replaces its own
    #[arg(long, value_name = "ID")]
    restart: Option<String>,
    /// One argument is shell text; several are a program and its arguments
    #[arg(required_unless_present = "restart", trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<String>,
}

/// The tasks that the arguments name. They have one owner.
#[derive(Default)]
pub(crate) struct Related {
    pub(crate) owner: Option<Owner>,
    restart: Option<TaskId>,
    after: Vec<TaskId>,
    after_ready: Vec<TaskId>,
}

impl CommandArguments {
    /// Whether the command has to do with other processes' tasks.
    pub(crate) fn needs_shared_store(&self, settings: &Settings) -> Result<bool> {
        // Inside a task, that task may hold the very queue.
        let rules = settings.limits.queues.iter().filter(|_| settings.confined_to.is_none());
        let command = self.command(settings)?.unwrap_or_default();
        let is_queued = rules.flat_map(|it| &it.commands).any(|it| it.is_match(command.trim()));
        Ok(is_queued || self.queue.is_some() || self.restart.is_some() || !self.after.is_empty())
    }

    pub(crate) async fn related(&self, scope: &Scope) -> Result<Related> {
        let (mut related, mut owners) = (Related::default(), Vec::new());
        if let Some(name) = &self.restart {
            let task = scope.find(name).await?;
            related.restart = Some(task.id);
            owners.push(task.owner);
        }
        for entry in &self.after {
            let name = entry.strip_suffix(":ready");
            let task = scope.find(name.unwrap_or(entry)).await?;
            if name.is_some() { &mut related.after_ready } else { &mut related.after }
                .push(task.id);
            owners.push(task.owner);
        }
        owners.dedup();
        ensure!(owners.len() <= 1, "those tasks have different owners; name only one owner's");
        Ok(Related { owner: owners.pop(), ..related })
    }

    /// The arguments of `start_task`.
    pub(crate) fn tool_call(&self, related: &Related, settings: &Settings) -> Result<Value> {
        let ready = related.after_ready.iter().map(|id| format!("{id}:ready"));
        let after: Vec<_> = related.after.iter().map(TaskId::to_string).chain(ready).collect();
        let mut call = json!({
            "label": self.label,
            "timeout_ms": self.deadline.map(|deadline| deadline.as_millis() as u64),
            "wait_for": self.wait_for,
            "wait_for_port": self.wait_for_port,
            "wait_for_listen": self.wait_for_listen.then_some(true),
            "watch": self.watch,
            "after": after,
            "queue": self.queue,
            "restart": related.restart,
            "detach": false,
        });
        self.bash_fields(settings)?.into_iter().for_each(|(name, value)| call[name] = value);
        Ok(call)
    }

    /// The same request for the registry itself.
    pub(crate) async fn spec(
        &self,
        related: Related,
        scope: &Scope,
        settings: &Settings,
    ) -> Result<TaskSpec> {
        let mut restart = match related.restart.zip(related.owner) {
            Some((id, owner)) => scope.tasks(&owner).handle(id).prepare_restart().await?,
            None => Restart::new(TaskSpec::new(Kind::BASH, json!({})), Vec::new()),
        };
        let (spec, fields) = (&mut restart.spec, self.bash_fields(settings)?);
        ensure!(fields.is_empty() || spec.kind == Kind::BASH, "that task is no command");
        fields.into_iter().for_each(|(name, value)| spec.args[name] = value);
        // Zero means none, as it does in a tool call.
        spec.deadline = self.deadline.filter(|it| !it.is_zero()).or(spec.deadline);
        spec.label = self.label.clone().or(spec.label.take());
        spec.queue = self.queue.clone().or(spec.queue.take());
        if !self.after.is_empty() {
            (spec.after, spec.after_ready) = (related.after, related.after_ready);
        }
        let watches = [
            pattern("--wait-for", self.wait_for.as_deref())?.map(Watch::Pattern),
            self.wait_for_port.filter(|&port| port > 0).map(Watch::Port),
            self.wait_for_listen.then_some(Watch::ANY_PORT),
            pattern("--watch", self.watch.as_deref())?.map(Watch::Every),
        ];
        watches.into_iter().flatten().for_each(|watch| spec.set_watch(watch));
        Ok(restart.into_spec()?)
    }

    /// Only those that are given, so that a restart keeps the others.
    fn bash_fields(&self, settings: &Settings) -> Result<Map<String, Value>> {
        ensure!(
            self.every.is_none() || self.until.is_some() || self.restart.is_some(),
            "--every needs --until"
        );
        let fields = [
            ("command", json!(self.command(settings)?)),
            ("pty", json!(self.pty.then_some(true))),
            ("stdin", json!(self.stdin.then_some(true))),
            ("env", json!(Some(&self.env).filter(|env| !env.is_empty()))),
            ("until", json!(self.until)),
            ("every_ms", json!(self.every.map(|pause| pause.as_millis() as u64))),
        ];
        let given = fields.into_iter().filter(|(_, value)| !value.is_null());
        Ok(given.map(|(name, value)| (name.to_owned(), value)).collect())
    }

    fn command(&self, settings: &Settings) -> Result<Option<String>> {
        let Some(first) = self.words.first() else { return Ok(None) };
        ensure!(!first.trim().is_empty(), "the command is empty; give one after --");
        Ok(Some(settings.dialect().text(&self.words)?))
    }
}

fn pattern(flag: &str, text: Option<&str>) -> Result<Option<Pattern>> {
    let pattern = text.filter(|text| !text.is_empty()).map(Pattern::new);
    let feature = pattern.as_ref().and_then(Pattern::missing_feature).unwrap_or_default();
    ensure!(feature.is_empty(), "{flag} uses {feature}, which patterns do not support");
    Ok(pattern)
}
