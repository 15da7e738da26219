//! How often each kind of action ran, and how often it succeeded.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

#[derive(Default)]
pub(super) struct Tally(BTreeMap<&'static str, Count>);

#[derive(Clone, Copy, Default)]
struct Count {
    ran: u64,
    succeeded: u64,
}

impl Tally {
    pub(super) fn record(&mut self, name: &'static str, succeeded: bool) {
        let count = self.0.entry(name).or_default();
        count.ran += 1;
        count.succeeded += u64::from(succeeded);
    }

    /// Prints the counts of these kinds, and fails if one of them never succeeded.
    pub(super) fn check(&self, title: &str, names: &[&str]) -> Result<()> {
        println!("| {title} | Ran | Succeeded |\n|---|--:|--:|");
        let mut unproven = Vec::<&str>::new();
        for name in names {
            let Count { ran, succeeded } = self.0.get(name).copied().unwrap_or_default();
            println!("| {name} | {ran} | {succeeded} |");
            unproven.extend((succeeded == 0).then_some(name));
        }
        println!();
        ensure!(unproven.is_empty(), "these never succeeded: {unproven:?}");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_that_never_ran_or_never_succeeded_fails() {
        let mut tally = Tally::default();
        for (name, succeeded) in [("works", true), ("works", false), ("is refused", false)] {
            tally.record(name, succeeded);
        }
        assert!(tally.check("", &["works"]).is_ok());
        assert!(tally.check("", &["works", "is refused"]).is_err());
        assert!(tally.check("", &["works", "never ran"]).is_err());
    }
}
