//! `tasks agent`: an agent as a child of the current task.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tasks_bash::{AgentWork, StepWork};

use crate::{settings::Settings, step_options::StepOptions};

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// Run a configured agent as a step of the current task, and print its answer
///
/// It works in the current folder. Outside a task, it is a task with no parent.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Which agent, if the settings have several
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Ask for JSON of the JSON Schema in this file, and print only that
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Work in a new git worktree. If it is kept, stderr names it
    #[arg(long)]
    worktree: bool,
    #[command(flatten)]
    options: StepOptions,
    /// The whole job, or - to read it from stdin
    #[arg(allow_hyphen_values = true)]
    prompt: String,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let mut work = AgentWork::default();
    (work.agent, work.worktree) = (args.agent, args.worktree);
    if let Some(path) = &args.schema {
        work.schema = Some(schema(path).with_context(|| format!("--schema {}", path.display()))?);
    }
    work.prompt = match args.prompt.as_str() {
        "-" => text(io::stdin()).context("the prompt on stdin")?,
        _ => args.prompt,
    };
    args.options.run(StepWork::Agent(work), settings).await
}

fn schema(path: &Path) -> Result<Value> {
    let schema: Value = serde_json::from_str(&text(File::open(path)?)?).context("it is no JSON")?;
    ensure!(schema.is_object() || schema.is_boolean(), "a JSON Schema is an object");
    Ok(schema)
}

fn text(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_TEXT_BYTES, "it is over 1 MiB");
    let text = str::from_utf8(&bytes).context("it is not UTF-8; save it in that encoding")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
