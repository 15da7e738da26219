//! Real commands on a real registry. Most tests run at both levels of containment.
#![cfg(target_os = "linux")]

/// Makes two tests of each function that takes a [`bench::Bench`], one for each level.
macro_rules! at_both_levels {
    ($(async fn $name:ident($bench:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn check($bench: Bench) $body

            #[tokio::test]
            async fn supervised() {
                check(Bench::new(crate::bench::supervised())).await;
            }

            #[tokio::test]
            async fn portable() {
                check(Bench::new(tasks_bash::BashProducer::new())).await;
            }
        }
    )*};
}

mod bench;
mod containment;
mod pipes;
mod process;
mod questions;
mod settings;
mod terminal;
