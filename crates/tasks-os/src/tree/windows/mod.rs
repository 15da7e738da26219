//! Process trees on Windows.
//!
//! A tree is a job object, which the system empties when the host's handle to it closes. Its monitor
//! is a thread of the host. A supervisor adds what only a process in the tree's console can do.

mod command;
mod job;
mod monitor;
mod spawn;
pub(super) mod subtree;
mod supervisor;

use std::{io, path::Path, sync::Arc, time::Duration};

use command::LeaderKind;
pub(super) use command::{LIMIT_ERRORS, NO_PROGRAM_ERRORS, TOO_LONG_ERRORS, search_path};
pub use command::{program_in, sandbox_shell};
use job::Job;
use monitor::{Progress, Tree};
pub(super) use supervisor::serve_if_asked;
pub(crate) use supervisor::{Supervisor, leave_interrupts_to_children};
use tasks_core::{Error, Outcome, Result, Signal};
use tokio::sync::watch;
use windows_sys::Win32::Foundation::{
    STATUS_ACCESS_VIOLATION, STATUS_CONTROL_C_EXIT, STATUS_DLL_NOT_FOUND,
    STATUS_STACK_BUFFER_OVERRUN, STATUS_STACK_OVERFLOW,
};

use super::{Command, KILL_TIMEOUT, cannot_start};
use crate::{
    blocking,
    inspect::Process,
    shell::msys,
    streams::{ChildStreams, OutputReader, system::Ends},
};

/// The exit codes with which Windows itself ends a program.
const SYSTEM_EXITS: [(i32, &str); 5] = [
    (STATUS_ACCESS_VIOLATION, "it crashed with an access violation"),
    (STATUS_CONTROL_C_EXIT, "Ctrl-C or Ctrl-Break ended it"),
    (STATUS_DLL_NOT_FOUND, "a DLL that it needs was not found"),
    (STATUS_STACK_BUFFER_OVERRUN, "it aborted"),
    (STATUS_STACK_OVERFLOW, "it crashed with a stack overflow"),
];

/// Gives `None`, since no exit code stands for a signal here.
pub fn fatal_signal(_: i32) -> Option<&'static str> {
    None
}

/// A running process and its descendants. Dropping it kills them.
#[derive(Debug)]
pub struct ProcessTree {
    handle: TreeHandle,
    reports: watch::Receiver<Progress>,
    progress: Progress,
}

impl ProcessTree {
    /// Starts `command`, under a supervisor if a [`supervisor_program`](super::supervisor_program)
    /// is given.
    pub async fn start(
        supervisor: Option<&Path>,
        mut command: Command,
        streams: ChildStreams,
    ) -> Result<Self> {
        command.check_texts()?;
        let ((launch, kind), supervisor) = (command.prepare()?, supervisor.map(Path::to_owned));
        let file = command.file.clone();
        let start = move || {
            let (job, ChildStreams(ends)) = (Job::new()?, streams);
            let (leader, supervisor) = match supervisor {
                Some(program) => {
                    let (leader, supervisor) =
                        Supervisor::start(&program, &launch, &command, &ends, &job)?;
                    (leader, Some(Arc::new(supervisor)))
                }
                None => (spawn::in_job(&launch, &command, &ends, &job, None)?, None),
            };
            let terminal = if let Ends::Terminal(terminal) = ends { Some(terminal) } else { None };
            if let (Some(terminal), Some(supervisor)) = (&terminal, &supervisor) {
                terminal.set_supervisor(Arc::clone(supervisor));
            }
            let (tree, reports) = monitor::start(job, leader, kind, supervisor, terminal)?;
            Ok(Self { handle: TreeHandle(tree), reports, progress: Progress::default() })
        };
        let started =
            blocking::run(start).await.unwrap_or_else(|| Err(io::Error::other("it panicked")));
        started.map_err(|error| cannot_start(&file.to_string_lossy(), &error))
    }

    /// The leader's process id.
    pub fn id(&self) -> u32 {
        self.handle.0.leader.pid
    }

    /// A way to signal, stop and inspect the tree while another future waits on it.
    pub fn handle(&self) -> TreeHandle {
        self.handle.clone()
    }

    /// Whether the leader has exited.
    pub fn has_exited(&self) -> bool {
        self.progress.exit.is_some()
    }

    /// Whether the leader is known to have exited before any stop reached the monitor.
    pub fn exited_before_stop(&self) -> bool {
        self.progress.exit.is_some_and(|exit| exit.before_stop)
    }

    /// How the leader ended, and how many processes outlive it.
    pub fn outcome(&self) -> Outcome {
        let mut outcome = match self.progress.exit.map(|exit| exit.code) {
            Some(None) => Outcome::signalled("KILL"),
            Some(Some(code)) => outcome_of(code, self.handle.0.kind),
            None => Outcome::stopped(),
        };
        outcome.leftovers = self.progress.leftovers;
        outcome
    }

    /// Waits until the leader exits or the number of processes that outlive it changes, and says
    /// whether any process still runs. Cancel-safe.
    pub async fn changed(&mut self) -> bool {
        let _ = self.reports.changed().await;
        self.progress = *self.reports.borrow_and_update();
        self.progress.leftovers > 0
    }

    /// Names the processes that escaped a stop, which none can.
    pub async fn escaped(&self, _: &OutputReader) -> Vec<String> {
        Vec::new()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.handle.0.kill();
    }
}

/// Acts on a [`ProcessTree`]. Once the tree is gone, it does nothing.
#[derive(Clone, Debug)]
pub struct TreeHandle(Arc<Tree>);

impl TreeHandle {
    /// Whether its command was sandboxed, which none is.
    pub fn is_sandboxed(&self) -> bool {
        false
    }

    /// The tree's processes.
    pub fn processes(&self) -> Vec<Process> {
        self.0.members()
    }

    /// Whether the tree has spent much of the time since the last call on a CPU.
    pub(crate) fn was_busy(&self) -> bool {
        self.0.job.was_busy()
    }

    /// Sends Ctrl-Break to every process, and kills them after `grace`. Without a supervisor it
    /// cannot ask, and kills them at once.
    ///
    /// It returns only when the tree is overdue, with the processes that could not be killed. So
    /// wait for [`changed`](ProcessTree::changed) beside it.
    pub async fn stop(&self, grace: Duration) -> Vec<String> {
        self.0.stop(grace);
        tokio::time::sleep(grace.saturating_add(KILL_TIMEOUT)).await;
        self.processes().iter().map(Process::describe).collect()
    }

    /// Refuses a signal that cannot be sent to this tree.
    pub fn check_signal(&self, signal: Signal) -> Result<()> {
        let can_ask = self.0.supervisor.is_some();
        let can_interrupt = can_ask && (self.0.has_terminal || self.0.kind != LeaderKind::Msys);
        let lack = match signal {
            Signal::Kill => return Ok(()),
            Signal::Term if can_ask => return Ok(()),
            Signal::Int if can_interrupt => return Ok(()),
            Signal::Int if can_ask => "Git Bash passes Ctrl-C only to a task that has pty".into(),
            Signal::Int | Signal::Term => format!("this host cannot send {signal} on Windows"),
            Signal::Stop | Signal::Tstp | Signal::Cont => {
                "Windows cannot pause or resume a task".into()
            }
            _ => format!("Windows has no signal {signal}"),
        };
        let signals = match (can_interrupt, can_ask) {
            (true, _) => "INT, TERM or KILL",
            (_, true) => "TERM or KILL",
            _ => "KILL",
        };
        Err(Error::unsupported(format!("{lack}; send {signals}, or cancel the task")))
    }

    /// Sends a signal that [`check_signal`](Self::check_signal) allows, to every process.
    pub async fn signal(&self, signal: Signal) {
        match (signal, &self.0.supervisor) {
            (Signal::Kill, _) => self.0.kill(),
            (Signal::Int, Some(supervisor)) => _ = supervisor.send_ctrl_c(),
            (Signal::Term, _) => _ = self.0.ask_to_end(),
            _ => {}
        }
    }
}

/// What a leader's exit code says.
fn outcome_of(code: i32, kind: LeaderKind) -> Outcome {
    let meaning = SYSTEM_EXITS.iter().find(|(known, _)| *known == code);
    match (msys::signal_of(code), meaning) {
        (Some(signal), _) if kind == LeaderKind::Msys => Outcome::signalled(signal),
        (_, Some((_, text))) => Outcome::exited(code).detail(format!("{text} ({code:#X})")),
        _ => Outcome::exited(code),
    }
}
