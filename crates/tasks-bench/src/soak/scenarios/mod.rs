//! Short stories that each use one feature and check what comes of it, while the traffic goes on.

mod diagnosis;
mod edit_loop;
mod hosting;
mod reading;
mod workflows;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use tempfile::TempDir;
pub(super) use workflows::write_config;

use super::{
    connection::Connection,
    stage::{Inconclusive, Stage},
    tally::Tally,
};
use crate::lab::Lab;

/// A scenario that is [`Inconclusive`] this many times in a row has failed.
const MAX_TRIES: usize = 10;

type Scenario = fn(Stage<'_>, &mut Rng) -> Result<()>;

pub(super) const SCENARIOS: [(&str, Scenario); 16] = [
    ("repeating watch", edit_loop::watch),
    ("restart", edit_loop::restart),
    ("polling", edit_loop::poll),
    ("queue", edit_loop::queue),
    ("ready chain", edit_loop::chain),
    ("opened port", edit_loop::port),
    ("screen", reading::screen),
    ("grep", reading::grep),
    ("cause of a failure", diagnosis::cause),
    ("silent task", diagnosis::silence),
    ("changed files", diagnosis::changed_files),
    ("resumed workflow", workflows::resume),
    ("agents in worktrees", workflows::worktrees),
    ("host's approval", hosting::approval),
    ("host's notices", hosting::notices),
    ("host's adopted work", hosting::adoption),
];

/// Plays all scenarios in a random order, round after round. It always finishes its round.
pub(super) fn play(
    lab: &Lab,
    connection: &Connection,
    seed: u64,
    is_over: &AtomicBool,
) -> Result<Tally> {
    let (mut rng, mut round, mut tally) = (Rng::with_seed(seed), SCENARIOS, Tally::default());
    while !is_over.load(Ordering::Relaxed) {
        rng.shuffle(&mut round);
        for (name, scenario) in round {
            let once = || play_once(lab, connection, scenario, &mut rng);
            until_conclusive(name, once, &mut tally)
                .with_context(|| format!("scenario: {name}"))?;
        }
    }
    Ok(tally)
}

fn until_conclusive(
    name: &'static str,
    mut once: impl FnMut() -> Result<()>,
    tally: &mut Tally,
) -> Result<()> {
    let mut reasons = Vec::new();
    while reasons.len() < MAX_TRIES {
        let played = once();
        tally.record(name, played.is_ok());
        match played {
            Ok(()) => return Ok(()),
            Err(error) => reasons.push(error.downcast::<Inconclusive>()?.0),
        }
    }
    bail!("every try was inconclusive: {reasons:#?}")
}

fn play_once(lab: &Lab, connection: &Connection, scenario: Scenario, rng: &mut Rng) -> Result<()> {
    let folder = TempDir::new_in(lab.dir())?;
    let stage = Stage { lab, connection, folder: folder.path(), owner: "player" };
    let played = scenario(stage, rng);
    stage.clear()?;
    stage.neighbour().clear()?;
    played
}
