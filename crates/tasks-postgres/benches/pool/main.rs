//! Measures a pool on a throwaway cluster with `fsync` on, and prints the figures as Markdown.
//!
//! `cargo xtask bench postgres` installs graphile-worker, and runs this with that folder as its
//! argument. Without one, it measures `tasks` alone.

#[path = "../../tests/postgres/cluster.rs"]
mod cluster;
mod fleet;
mod member;
mod one_task;

use std::{env, path::Path};

use cluster::{Cluster, sql};
use tasks_core::BoxError;

fn main() -> Result<(), BoxError> {
    let args: Vec<_> = env::args().skip(1).filter(|word| word != "--bench").collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["add", url] => member::add(url),
        ["work", url] => member::work(url),
        peer => {
            let cluster = Cluster::start("max_connections = 1200");
            fleet::measure(&cluster, peer.first().map(Path::new))?;
            one_task::measure(&cluster.database())?;
            let version = sql(&cluster.url("postgres"), "SHOW server_version");
            println!("\nMeasured with PostgreSQL {}.", version.split(' ').next().unwrap_or("?"));
            Ok(())
        }
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
