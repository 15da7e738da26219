//! Signalling, stopping and inspecting a tree from the host. Scans run off its runtime.

use std::{
    os::fd::AsFd,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use tasks_core::{Error, Result, Signal};
use tokio::net::UnixStream;

use super::{
    Scope, protocol, sandbox,
    signal::{self, Signal as Native},
};
use crate::{
    blocking,
    inspect::{Process, State},
    streams::Terminal,
    tree::KILL_TIMEOUT,
};

/// How often, and how far apart, a signal is repeated for processes that it has not yet affected.
const MAX_REPEATS: usize = 40;
const REPEAT_DELAY: Duration = Duration::from_millis(5);

/// Acts on a [`ProcessTree`](super::ProcessTree). Once the tree is gone, it does nothing.
#[derive(Clone, Debug)]
pub struct TreeHandle(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    channel: UnixStream,
    scope: Mutex<Scope>,
    /// Once the tree is gone, other processes may take the ids in its scope.
    gone: AtomicBool,
    terminal: Option<Terminal>,
    sandboxed: bool,
}

impl TreeHandle {
    pub(super) fn new(
        channel: UnixStream,
        scope: Scope,
        terminal: Option<Terminal>,
        sandboxed: bool,
    ) -> Self {
        let (scope, gone) = (Mutex::new(scope), AtomicBool::new(false));
        Self(Arc::new(Shared { channel, scope, gone, terminal, sandboxed }))
    }

    pub(super) fn channel(&self) -> &UnixStream {
        &self.0.channel
    }

    pub(super) fn scope(&self) -> Scope {
        *self.0.scope.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_scope(&self, scope: Scope) {
        *self.0.scope.lock().unwrap_or_else(PoisonError::into_inner) = scope;
    }

    pub(super) fn is_gone(&self) -> bool {
        self.0.gone.load(Ordering::Relaxed)
    }

    pub(super) fn set_gone(&self) {
        self.0.gone.store(true, Ordering::Relaxed);
    }

    /// Whether its command was [`sandboxed`](crate::tree::Command::sandboxed).
    pub fn is_sandboxed(&self) -> bool {
        self.0.sandboxed
    }

    /// The tree's processes, parents first.
    pub fn processes(&self) -> Vec<Process> {
        if self.is_gone() { Vec::new() } else { self.scope().members() }
    }

    /// Asks every process to end, and kills them after `grace`.
    ///
    /// It returns only when the tree is overdue, with the processes that could not be killed. So
    /// wait for [`changed`](super::ProcessTree::changed) beside it.
    pub async fn stop(&self, grace: Duration) -> Vec<String> {
        protocol::send_stop(self.channel().as_fd(), grace);
        tokio::time::sleep(grace.saturating_add(KILL_TIMEOUT)).await;
        self.kill().await
    }

    /// Refuses a signal that cannot be sent to this tree.
    pub fn check_signal(&self, signal: Signal) -> Result<()> {
        let missing = || Error::unsupported(format!("this system has no signal {signal}"));
        signal::native(signal).map(drop).ok_or_else(missing)
    }

    /// Sends a signal that [`check_signal`](Self::check_signal) allows, to the processes that a person
    /// would expect to get it. After `Stop`, it returns once they all stand still.
    pub async fn signal(&self, signal: Signal) {
        let Some(native) = signal::native(signal).filter(|_| !self.is_gone()) else { return };
        let (tree, leader) = (self.clone(), self.scope().leader);
        let group = match signal {
            Signal::Stop | Signal::Cont | Signal::Term | Signal::Kill => {
                blocking::run(move || tree.signal_all(native)).await;
                return;
            }
            // A terminal sends these to the job in front.
            Signal::Int | Signal::Quit | Signal::Tstp | Signal::Winch => {
                self.0.terminal.as_ref().and_then(Terminal::foreground_group).unwrap_or(leader)
            }
            _ => leader,
        };
        if self.0.sandboxed {
            blocking::run(move || sandbox::signal_group(&tree.processes(), group, native)).await;
        } else {
            signal::group(group, native);
        }
    }

    /// Kills what can be seen of the tree, and names what is still there.
    pub(super) async fn kill(&self) -> Vec<String> {
        let tree = self.clone();
        let survivors = blocking::run(move || tree.signal_until(Native::KILL, State::Ended)).await;
        survivors.iter().flatten().map(Process::describe).collect()
    }

    fn signal_all(&self, signal: Native) {
        let all = self.processes();
        match signal {
            // With no descriptor to spare, the tree cannot be listed.
            _ if all.is_empty() => _ = signal::group(self.scope().leader, signal),
            Native::STOP => drop(self.signal_until(signal, State::Stopped)),
            Native::TERM => signal::terminate(&all),
            // Children go first: a shell that resumed first would take its job for suspended.
            Native::CONT => signal::all(all.iter().rev(), signal),
            _ => signal::all(&all, signal),
        }
    }

    /// Repeats a signal until every process is in the state `goal`, and returns those that are not.
    fn signal_until(&self, signal: Native, goal: State) -> Vec<Process> {
        let mut repeats = 0;
        loop {
            let mut remaining = self.processes();
            remaining.retain(|it| it.state != State::Ended && it.state != goal);
            if remaining.is_empty() || repeats == MAX_REPEATS {
                return remaining;
            }
            signal::all(&remaining, signal);
            thread::sleep(REPEAT_DELAY);
            repeats += 1;
        }
    }
}
