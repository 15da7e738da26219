//! The arguments with which `run` and `start` are given a command.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::settings::{self, Settings};

#[derive(Debug, clap::Args)]
pub(crate) struct CommandArguments {
    /// Give the command a terminal
    #[arg(long)]
    pub(crate) pty: bool,
    /// Keep the command's stdin open; otherwise it is empty
    #[arg(long)]
    pub(crate) stdin: bool,
    /// Stop the command after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = settings::duration)]
    deadline: Option<Duration>,
    /// What lists call the task; by default, the command
    #[arg(long, value_name = "TEXT")]
    pub(crate) label: Option<String>,
    /// One argument is shell text; several are a program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<String>,
}

impl CommandArguments {
    /// Zero means none, as it does in a tool call.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.deadline.filter(|deadline| !deadline.is_zero())
    }

    pub(crate) fn command(&self, settings: &Settings) -> Result<String> {
        ensure!(!self.words[0].trim().is_empty(), "the command is empty; give one after --");
        match self.words.as_slice() {
            [text] => Ok(text.clone()),
            words => Ok(settings.dialect().join(words)?),
        }
    }
}
