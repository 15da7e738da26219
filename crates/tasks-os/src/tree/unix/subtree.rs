//! A subtree on Linux and macOS. It shares this process's group, so each member is signalled alone.

use std::{
    fmt::Display,
    io,
    os::unix::process::CommandExt,
    process, thread,
    time::{Duration, Instant},
};

use rustix::process::{WaitOptions, wait};
use tasks_core::Result;

use super::{
    search::mark_name,
    signal::{self, Signal},
};
use crate::{
    blocking,
    inspect::{Process, State, procfs, system},
    streams::{OutputReader, system::output_pipe},
    tree::{
        Command, KILL_TIMEOUT, cannot_start,
        subtree::{ExitSender, LOOK_EVERY},
    },
};

/// The descendants of this process.
#[derive(Debug)]
pub(crate) struct Members {
    own: Process,
}

impl Members {
    pub(crate) fn start(
        mut command: Command,
        exited: ExitSender,
    ) -> Result<(Self, [OutputReader; 2])> {
        let name = command.file.to_string_lossy().into_owned();
        let start = || {
            let own = own_process()?;
            if crate::uses_linux() {
                #[cfg(target_os = "linux")]
                rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
            } else {
                command.variables.set(mark_name(&own), "1");
            }
            let ((stdout, output), (stderr, errors)) = (output_pipe()?, output_pipe()?);
            let mut leader = process::Command::new(&command.file);
            leader.arg0(&command.words[0]).args(&command.words[1..]).current_dir(&command.folder);
            leader.env_clear().envs(command.variables.iter().cloned());
            let leader = leader.stdout(output).stderr(errors).spawn()?.id();
            thread::Builder::new().spawn(move || reap(leader, &exited))?;
            Ok((Self { own }, [stdout, stderr]))
        };
        start().map_err(|error| cannot_start(&name, &error))
    }

    pub(crate) async fn stop(&self, grace: Duration, asks: bool) -> Vec<String> {
        let own = self.own.clone();
        blocking::run(move || stop(&own, grace, asks)).await.unwrap_or_default()
    }
}

/// This process, under the id by which the table of processes lists it. A sandbox may give its
/// processes ids of their own and still show the machine's table, as Codex's does in a container.
fn own_process() -> io::Result<Process> {
    let listed = ids("self").first().copied().unwrap_or_else(process::id);
    Process::find(listed).ok_or_else(|| io::Error::other("the sandbox shows no processes"))
}

/// On Linux, a process's id in the table, and then in each sandbox that it is in.
fn ids(process: impl Display) -> Vec<u32> {
    let status = procfs::read(&format!("/proc/{process}/status")).unwrap_or_default();
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:")).unwrap_or_default();
    ids.split_whitespace().filter_map(|id| id.parse().ok()).collect()
}

fn signal_each(members: &[Process], signal: Signal) {
    let depth = ids("self").len().saturating_sub(1);
    let id_here =
        |it: &Process| if depth == 0 { Some(it.pid) } else { ids(it.pid).get(depth).copied() };
    members.iter().filter_map(id_here).for_each(|pid| signal::process(pid, signal));
}

/// Collects every child, since on Linux the orphans become children too.
fn reap(leader: u32, exited: &ExitSender) {
    while let Ok(Some((pid, status))) = rustix::io::retry_on_intr(|| wait(WaitOptions::empty())) {
        if pid.as_raw_nonzero().get().cast_unsigned() == leader {
            exited.send_replace(Some(super::outcome_of(status.as_raw())));
        }
    }
}

fn stop(own: &Process, grace: Duration, asks: bool) -> Vec<String> {
    let (began, mut left) = (Instant::now(), members(own, &[]));
    for signal in [Signal::TERM, Signal::CONT].into_iter().filter(|_| asks) {
        signal_each(&left, signal);
    }
    while !left.is_empty() && began.elapsed() < grace.saturating_add(KILL_TIMEOUT) {
        if began.elapsed() >= grace {
            signal_each(&left, Signal::KILL);
        }
        thread::sleep(LOOK_EVERY);
        left = members(own, &left);
    }
    left.iter().map(Process::describe).collect()
}

/// Without a subreaper, an orphan is found if it is `known` from the last look, or has the mark
/// and is still in this session.
fn members(own: &Process, known: &[Process]) -> Vec<Process> {
    let mark = format!("{}=1", mark_name(own));
    let is_marked = |it: &Process| {
        let has_mark = || system::variables(it.pid).is_some_and(|all| all.contains(&mark));
        !crate::uses_linux() && it.session == own.session && has_mark()
    };
    let is_known = |it: &Process| known.iter().any(|known| known.is_same(it));
    let mut found =
        Process::with_descendants(|it| it.pid == own.pid || is_known(it) || is_marked(it));
    found.retain(|it| it.pid != own.pid && it.state != State::Ended);
    found
}
