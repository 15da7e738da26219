//! The types that a setting can have, and how text becomes each.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tasks_mcp_server::TaskHandles;
use tracing::level_filters::LevelFilter;

use super::units;

const HANDLES: [(&str, TaskHandles); 3] =
    [("auto", TaskHandles::Auto), ("always", TaskHandles::Always), ("never", TaskHandles::Never)];
const HOST_SANDBOX: [(&str, bool); 2] = [("off", false), ("follow", true)];

/// The field that one setting is stored in.
pub(crate) enum Slot<'a> {
    Path(&'a mut PathBuf),
    Level(&'a mut LevelFilter),
    Text(&'a mut String),
    Secret(&'a mut Option<String>),
    /// A program and its arguments, split as a shell would.
    Words(&'a mut Vec<String>),
    /// Shell text, or as a list a program and its arguments.
    Command(&'a mut Vec<String>),
    /// Split at commas.
    Names(&'a mut Vec<String>),
    /// A number above zero.
    Count(&'a mut usize),
    /// A number that may be zero.
    Budget(&'a mut u32),
    Size(&'a mut usize),
    OptionalSize(&'a mut Option<usize>),
    DiskSize(&'a mut u64),
    /// A duration above zero.
    Time(&'a mut Duration),
    OptionalTime(&'a mut Option<Duration>),
    /// A duration that may be zero.
    Delay(&'a mut Duration),
    Handles(&'a mut TaskHandles),
    HostSandbox(&'a mut bool),
}

impl Slot<'_> {
    pub(super) fn set(self, text: &str) -> Result<()> {
        let trimmed = text.trim();
        match self {
            Self::Path(_) | Self::Text(_) if trimmed.is_empty() => bail!("it must not be empty"),
            Self::Path(path) => *path = text.into(),
            Self::Text(value) => *value = trimmed.into(),
            Self::Level(level) => *level = trimmed.parse()?,
            Self::Secret(secret) => *secret = (!trimmed.is_empty()).then(|| trimmed.into()),
            Self::Words(words) => {
                *words = tasks_os::shell::split(text).context("a quote is not closed")?
            }
            Self::Command(words) => {
                *words = Vec::from_iter((!trimmed.is_empty()).then(|| trimmed.into()))
            }
            Self::Names(names) => {
                let parts = text.split(',').map(str::trim).filter(|name| !name.is_empty());
                *names = parts.map(String::from).collect();
            }
            Self::Count(count) => *count = above_zero(units::number(trimmed)?)?.try_into()?,
            Self::Budget(count) => *count = units::number(trimmed)?.try_into()?,
            Self::Size(size) => *size = above_zero(units::size(trimmed)?)?.try_into()?,
            Self::OptionalSize(size) => {
                *size = Some(above_zero(units::size(trimmed)?)?.try_into()?)
            }
            Self::DiskSize(size) => *size = above_zero(units::size(trimmed)?)?,
            Self::Time(time) => *time = above_zero(units::duration(trimmed)?)?,
            Self::OptionalTime(time) => *time = Some(above_zero(units::duration(trimmed)?)?),
            Self::Delay(time) => *time = units::duration(trimmed)?,
            Self::Handles(value) => *value = chosen(&HANDLES, trimmed)?,
            Self::HostSandbox(value) => *value = chosen(&HOST_SANDBOX, trimmed)?,
        }
        Ok(())
    }

    pub(super) fn set_list(self, items: Vec<String>) -> Result<()> {
        match self {
            Self::Words(list) | Self::Command(list) | Self::Names(list) => *list = items,
            _ => bail!("it takes one value, not a list"),
        }
        Ok(())
    }

    /// The value as text that [`set`](Self::set) takes, but never a secret. Empty if it is unset.
    pub(crate) fn show(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Level(level) => level.to_string(),
            Self::Text(text) => text.to_string(),
            Self::Secret(secret) => secret.as_ref().map_or("", |_| "(hidden)").into(),
            Self::Command(words) if words.len() == 1 => words[0].clone(),
            Self::Words(words) | Self::Command(words) => {
                shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
            }
            Self::Names(names) => names.join(","),
            Self::Count(count) => count.to_string(),
            Self::Budget(count) => count.to_string(),
            Self::Size(size) => units::show_size(**size as u64),
            Self::DiskSize(size) => units::show_size(**size),
            Self::Time(time) | Self::Delay(time) => units::show_duration(**time),
            Self::OptionalTime(time) => time.map(units::show_duration).unwrap_or_default(),
            Self::OptionalSize(size) => {
                size.map(|it| units::show_size(it as u64)).unwrap_or_default()
            }
            Self::Handles(value) => name_of(&HANDLES, value),
            Self::HostSandbox(value) => name_of(&HOST_SANDBOX, value),
        }
    }

    /// What help calls the value.
    pub(crate) fn value_name(&self) -> &'static str {
        match self {
            Self::Path(_) => "PATH",
            Self::Level(_) => "LEVEL",
            Self::Text(_) => "NAME",
            Self::Secret(_) => "URL",
            Self::Words(_) => "WORDS",
            Self::Command(_) => "COMMAND",
            Self::Names(_) => "NAMES",
            Self::Count(_) | Self::Budget(_) => "N",
            Self::Size(_) | Self::OptionalSize(_) | Self::DiskSize(_) => "SIZE",
            Self::Handles(_) | Self::HostSandbox(_) => "CHOICE",
            Self::Time(_) | Self::OptionalTime(_) | Self::Delay(_) => "TIME",
        }
    }
}

fn chosen<T: Copy>(choices: &[(&str, T)], text: &str) -> Result<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|&(_, value)| value).with_context(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("{text:?} is not one of: {}", names.join(", "))
    })
}

fn name_of<T: PartialEq>(choices: &[(&str, T)], value: &T) -> String {
    choices.iter().filter(|(_, choice)| choice == value).map(|&(name, _)| name).collect()
}

fn above_zero<T: Default + PartialEq>(value: T) -> Result<T> {
    ensure!(value != T::default(), "it must be above zero");
    Ok(value)
}
