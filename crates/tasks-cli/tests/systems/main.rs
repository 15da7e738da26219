//! The main job, on any system and in any shell.
//!
//! The commands run this same program, in one of the roles of [`actor`]. So the tests need no other
//! program, and no more of a shell than that it starts one.

mod actor;
mod commands;
mod containment;
mod hosts;
mod loops;
mod sharing;
mod steps;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
#[cfg(windows)]
mod windows;

use std::{env, fs, process::ExitCode};

use libtest_mimic::{Arguments, Trial};
use support::Lab;
use tasks_os::shell::{Dialect, default_shell};

/// Makes `tests`, the list of a module's tests.
macro_rules! tests {
    ($(fn $name:ident($lab:pat) $body:block)*) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("systems::");
            vec![$(crate::trial(format!("{module}::{}", stringify!($name)), |$lab| $body)),*]
        }
    };
}
use tests;

fn trial(name: String, test: fn(Lab)) -> Trial {
    Trial::test(name, move || {
        let lab = Lab::new();
        fs::write(lab.dir.join(actor::WHILE_TESTING), "")?;
        test(lab);
        Ok(())
    })
}

/// This program and its arguments for a role.
fn words(role: &[&str]) -> Vec<String> {
    let own = env::current_exe().unwrap().display().to_string();
    [&[&*own, "act"], role].concat().into_iter().map(String::from).collect()
}

/// The same, as text for the default shell.
fn act(role: &[&str]) -> String {
    Dialect::of(&default_shell()[0]).join(&words(role)).unwrap()
}

fn main() -> ExitCode {
    let words: Vec<_> = env::args().skip(1).collect();
    if let Some(("act", role)) = words.split_first().map(|(first, rest)| (&**first, rest)) {
        actor::act(&Vec::from_iter(role.iter().map(String::as_str)));
        return ExitCode::SUCCESS;
    }
    let modules = [
        commands::tests,
        containment::tests,
        hosts::tests,
        loops::tests,
        sharing::tests,
        steps::tests,
        terminal::tests,
        #[cfg(windows)]
        windows::tests,
    ];
    libtest_mimic::run(&Arguments::from_args(), modules.iter().flat_map(|it| it()).collect())
        .exit_code()
}
