//! Real commands on a real registry. Most tests run with a supervisor and without one.
#![cfg(unix)]

/// Makes two tests of each function that takes a [`fixture::Fixture`], one for each level.
macro_rules! at_both_levels {
    ($($(#[$attribute:meta])* async fn $name:ident($fixture:ident) $body:block)*) => {$(
        $(#[$attribute])*
        mod $name {
            use super::*;

            async fn check($fixture: Fixture) $body

            #[tokio::test]
            async fn supervised() {
                check(Fixture::new(crate::fixture::supervised())).await;
            }

            #[tokio::test]
            async fn portable() {
                check(Fixture::new(tasks_bash::BashProducer::new())).await;
            }
        }
    )*};
}

mod containment;
mod fixture;
mod no_backend;
mod pipes;
mod process;
mod questions;
mod settings;
mod terminal;
