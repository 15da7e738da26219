//! The hidden verb behind `detach`: a worker that runs one task and exits with it.

use std::process::ExitCode;

use anyhow::Result;

use crate::{settings::Settings, wiring};

/// Run the detached task that the parent process hands over
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_: Args, settings: &Settings) -> Result<ExitCode> {
    wiring::sqlite(settings, wiring::Role::Visitor).await?.serve_detached().await?;
    Ok(ExitCode::SUCCESS)
}
