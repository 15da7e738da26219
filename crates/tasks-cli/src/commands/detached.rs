//! The hidden verb behind `detach`: a worker that runs one task and exits with it.

use std::process::ExitCode;

use anyhow::Result;

use crate::{settings::Settings, wiring};

/// Run the detached task that the parent process hands over
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The server's settings come first on stdin. A server of release 1, which starts this program
    /// after an upgrade, passes flags instead
    #[arg(long)]
    pub(super) settings_on_stdin: bool,
}

pub(crate) async fn run(_: Args, settings: &Settings) -> Result<ExitCode> {
    wiring::sqlite(settings)?.serve_detached().await?;
    Ok(ExitCode::SUCCESS)
}
