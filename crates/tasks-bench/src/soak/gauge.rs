//! What the server uses, and whether that levels off.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use tasks_os::files::bytes_on_disk;

use crate::{
    lab::quantile,
    process::{mebibytes, usage},
};

/// Each gauge, with its slack in a long run and in a short one. Between two quarters, a gauge may
/// grow by a tenth plus its slack.
const GAUGES: [(&str, f64, f64); 4] = [
    ("Memory, MiB", 4.0, 28.0),
    ("Descriptors", 100.0, 300.0),
    ("Threads", 8.0, 24.0),
    ("Disk, MiB", 16.0, 48.0),
];

pub(super) struct Sample([f64; 4]);

impl Sample {
    pub(super) fn take(pid: u32, state: &Path) -> Result<Self> {
        let usage = usage(pid)?;
        let (memory, disk) = (mebibytes(usage.resident_bytes), mebibytes(disk(state)));
        Ok(Self([memory, usage.open_files as f64, usage.threads as f64, disk]))
    }
}

fn disk(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|it| disk(&it.path()));
    inside.sum::<u64>() + path.symlink_metadata().map_or(0, |meta| bytes_on_disk(&meta))
}

/// Prints each quarter's median, and fails if the last is above the second.
pub(super) fn check_levels_off(samples: &[Sample], minutes: u64) -> Result<()> {
    // The allocator's arenas take about five minutes to fill, so a short run sees only a fast leak.
    let is_short = minutes < 10;
    println!("| Median in quarter | 1 | 2 | 3 | 4 |\n|---|--:|--:|--:|--:|");
    let mut growing = Vec::new();
    for (index, (name, long_slack, short_slack)) in GAUGES.into_iter().enumerate() {
        let median =
            |quarter: &[Sample]| quantile(quarter.iter().map(|it| it.0[index]).collect(), 0.5);
        let medians: Vec<_> = samples.chunks(samples.len() / 4).map(median).collect();
        let cells: Vec<_> = medians.iter().map(|median| format!("{median:.0}")).collect();
        println!("| {name} | {} |", cells.join(" | "));
        let slack = if is_short { short_slack } else { long_slack };
        growing.extend((medians[3] > medians[1] * 1.1 + slack).then_some(name));
    }
    ensure!(growing.is_empty(), "these did not level off: {growing:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leak_fails_and_a_warm_up_does_not() {
        let run = |memory: fn(f64) -> f64| {
            let samples = (0..60).map(|n| Sample([memory(n.into()), 9.0, 9.0, 9.0]));
            check_levels_off(&samples.collect::<Vec<_>>(), 20)
        };
        assert!(run(|time| 20.0 + time.min(10.0)).is_ok());
        assert!(run(|time| 20.0 + time / 2.0).is_err());
    }
}
