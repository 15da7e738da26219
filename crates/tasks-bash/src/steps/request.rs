//! What a script asks for.

use std::{env, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasks_core::{Capabilities, Error, Kind, Notify, Result, Step, TaskSpec, Tasks};
use tasks_os::stdio::SharedInput;

use super::{Parent, VARIABLE, caller, stable_hash};
use crate::BashProducer;

const MAX_KEY_BYTES: usize = 1024;

/// A step, as the program that a script calls asks for it. See [`BashProducer::steps`].
///
/// The step writes to this process's stdout and stderr. A command also reads its stdin, and needs
/// a `main` that calls [`init`](crate::init).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepRequest {
    /// What it does.
    pub work: StepWork,
    /// The absolute path of the folder in which it does that.
    pub cwd: String,
    /// See [`Step::key`].
    pub key: Option<String>,
    /// See [`TaskSpec::label`].
    pub label: Option<String>,
    /// See [`TaskSpec::queue`].
    pub queue: Option<String>,
    /// See [`TaskSpec::deadline`].
    pub deadline: Option<Duration>,
    /// See [`Step::is_piped`].
    is_piped: bool,
    /// Whether its stdin is a file or a pipe with nothing left. Reading that leaves no trace, so a
    /// replay needs it to be so again.
    pub(super) input_is_at_end: bool,
}

/// What a step does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StepWork {
    /// One word is shell text, and several are a program and its arguments.
    Command(Vec<String>),
    /// A task of the kind `agent`.
    Agent(AgentWork),
}

/// The arguments of an agent that is a step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentWork {
    /// Its job.
    pub prompt: String,
    /// Its name, which is needed if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The JSON Schema of its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// Whether it works in a new git worktree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
}

impl StepRequest {
    /// A step with no options.
    pub fn new(work: StepWork, cwd: impl Into<String>) -> Self {
        let input = SharedInput::new().ok().filter(|_| matches!(work, StepWork::Command(_)));
        Self {
            work,
            cwd: cwd.into(),
            key: None,
            label: None,
            queue: None,
            deadline: None,
            is_piped: input.as_ref().is_some_and(SharedInput::is_open_pipe),
            input_is_at_end: input.as_ref().is_some_and(SharedInput::is_at_end),
        }
    }

    /// Whether this process is part of a task that can have steps.
    pub fn has_script() -> bool {
        env::var_os(VARIABLE).is_some_and(|ticket| !ticket.is_empty())
    }

    /// Runs it as a step of the task that this process is part of, and returns its exit code.
    pub async fn run_in_script(self) -> Result<i32> {
        caller::run(&env::var(VARIABLE).unwrap_or_default(), self).await
    }

    /// Runs it as one of these tasks, with no script, and returns its exit code. Dropping the
    /// future cancels it. `producer` must have [`steps`](BashProducer::steps).
    pub async fn run_alone(self, producer: &BashProducer, tasks: Tasks) -> Result<i32> {
        let ticket = producer.channel()?.ticket()?;
        let text = ticket.text();
        Parent::none(producer, tasks).serve_during(ticket, caller::run(&text, self)).await
    }

    pub(super) fn has_schema(&self) -> bool {
        matches!(&self.work, StepWork::Agent(agent) if agent.schema.is_some())
    }

    /// The task that it asks for, but for its [`step`](Self::step).
    pub(super) fn spec(&self, producer: &BashProducer, offer: &Capabilities) -> Result<TaskSpec> {
        let mut spec = match &self.work {
            StepWork::Command(words) => {
                let command = producer.shell.dialect().text(words)?;
                producer.check_command(&command)?;
                TaskSpec::new(Kind::BASH, json!({ "command": command, "cwd": self.cwd }))
            }
            StepWork::Agent(agent) => TaskSpec::new(Kind::AGENT, self.agent_args(agent, offer)?),
        };
        (spec.label, spec.queue) = (self.label.clone(), self.queue.clone());
        (spec.deadline, spec.notify) = (self.deadline, Notify::Never);
        Ok(spec)
    }

    fn agent_args(&self, agent: &AgentWork, offer: &Capabilities) -> Result<Value> {
        let Some(info) = offer.producers.iter().find(|info| info.kind == Kind::AGENT) else {
            let fault = "no agent is configured; add a table [agents.NAME] to the settings";
            return Err(Error::invalid(fault));
        };
        let mut args = json!(agent);
        if info.fields.iter().any(|field| field.name == "cwd") {
            args["cwd"] = self.cwd.as_str().into();
        }
        Ok(args)
    }

    pub(super) fn step(&self) -> Result<Step> {
        if self.key.as_ref().is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len())) {
            return Err(Error::invalid(format!("a key has 1 to {MAX_KEY_BYTES} bytes")));
        }
        // The hash is stored, so this list must keep its form.
        let asked = json!([
            self.work,
            self.cwd,
            self.label,
            self.queue,
            self.deadline,
            self.input_is_at_end
        ]);
        let mut step = Step::default();
        (step.key, step.is_piped) = (self.key.clone(), self.is_piped);
        step.identity = stable_hash(asked.to_string());
        Ok(step)
    }
}
