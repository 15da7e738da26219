//! The commands for people, through the real binary.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod acting;
mod alerts;
mod attach;
mod confinement;
mod limits;
mod looking;
mod loops;
mod run;
mod screen;
mod settings;
mod top;

use support::Lab;

/// Starts a detached task, and gives its id.
#[track_caller]
fn start(lab: &Lab, args: &[&str]) -> String {
    lab.cli(&[&["start"], args].concat()).ok().trim_end().to_owned()
}

/// Runs a detached task to its end, and gives its id.
#[track_caller]
fn finished(lab: &Lab, args: &[&str]) -> String {
    let id = start(lab, args);
    lab.cli(&["wait", &id]);
    id
}
