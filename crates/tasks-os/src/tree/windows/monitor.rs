//! A tree's monitor: it reports the leader's exit, counts the other processes, and stops them.

use std::{
    io,
    os::windows::io::{AsRawHandle, OwnedHandle},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use tokio::sync::watch;
use windows_sys::Win32::System::Threading::{SetEvent, WaitForMultipleObjects};

use super::{Job, LeaderKind, Supervisor, spawn::Child};
use crate::{
    inspect::{self, Process, State},
    streams::Terminal,
    tree::EXIT_DELAY,
    win32::{event, millis},
};

/// The program that the system starts to serve a console. It may be in the job, and is not the task's.
const CONSOLE_HOST: &str = "conhost.exe";
/// One wait takes 64 handles, and one is for stops.
const MAX_WATCHED: usize = 63;
/// How often leftovers are counted again when none of those that are watched has exited.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(5);

/// What the monitor has told the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Progress {
    pub(super) exit: Option<Exit>,
    pub(super) leftovers: u32,
}

/// How a tree's leader ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Exit {
    /// Absent if it was killed.
    pub(super) code: Option<i32>,
    pub(super) before_stop: bool,
}

/// What the host and the monitor share.
#[derive(Debug)]
pub(super) struct Tree {
    pub(super) job: Job,
    pub(super) leader: Child,
    pub(super) kind: LeaderKind,
    pub(super) has_terminal: bool,
    pub(super) supervisor: Option<Arc<Supervisor>>,
    stop: Mutex<Option<Stop>>,
    /// Whether the leader ran when the job was killed. Its exit code then means nothing.
    is_killed: AtomicBool,
    /// Set at each stop.
    stopped: OwnedHandle,
}

#[derive(Clone, Copy, Debug)]
struct Stop {
    kill_at: Instant,
    /// Whether the leader had exited when the first stop came.
    after_exit: bool,
}

pub(super) fn start(
    job: Job,
    leader: Child,
    kind: LeaderKind,
    supervisor: Option<Arc<Supervisor>>,
    terminal: Option<Terminal>,
) -> io::Result<(Arc<Tree>, watch::Receiver<Progress>)> {
    let tree = Arc::new(Tree {
        job,
        leader,
        kind,
        has_terminal: terminal.is_some(),
        supervisor,
        stop: Mutex::default(),
        is_killed: AtomicBool::new(false),
        stopped: event()?,
    });
    let ((reports, reported), watched) = (watch::channel(Progress::default()), Arc::clone(&tree));
    thread::Builder::new().name("tasks-monitor".into()).spawn(move || {
        let exit = watched.follow(&reports);
        if let Some(terminal) = terminal {
            watched.supervisor.iter().for_each(|supervisor| supervisor.dismiss());
            terminal.close();
        }
        watched.job.kill();
        reports.send_replace(Progress { exit: Some(exit), leftovers: 0 });
    })?;
    Ok((tree, reported))
}

impl Tree {
    pub(super) fn members(&self) -> Vec<Process> {
        let supervisor = self.supervisor.as_ref().map(|it| it.pid());
        let pids = self.job.pids().into_iter().filter(|&pid| Some(pid) != supervisor);
        let is_member =
            |it: &Process| it.state != State::Ended && !it.name.eq_ignore_ascii_case(CONSOLE_HOST);
        pids.filter_map(Process::find).filter(is_member).collect()
    }

    /// Says whether there was a way to ask.
    pub(super) fn ask_to_end(&self) -> bool {
        self.supervisor.as_ref().is_some_and(|supervisor| match self.kind {
            LeaderKind::PowerShell => supervisor.send_ctrl_c(),
            _ => supervisor.send_ctrl_break(),
        })
    }

    pub(super) fn kill(&self) {
        self.is_killed.fetch_or(self.leader.exit_code().is_none(), Ordering::SeqCst);
        self.job.kill();
    }

    pub(super) fn stop(&self, grace: Duration) {
        let mut stop = self.stop.lock().unwrap_or_else(PoisonError::into_inner);
        let after_exit = self.leader.exit_code().is_some();
        let is_asked = stop.is_some() || self.ask_to_end();
        let due = Instant::now()
            + if is_asked {
                grace.min(Duration::from_millis(u32::MAX.into()))
            } else {
                Duration::ZERO
            };
        let stop = stop.get_or_insert(Stop { kill_at: due, after_exit });
        stop.kill_at = stop.kill_at.min(due);
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.stopped.as_raw_handle()) };
    }

    /// Returns when the tree is gone.
    fn follow(&self, reports: &watch::Sender<Progress>) -> Exit {
        let mut exited_at = None;
        loop {
            let (stop, now) =
                (*self.stop.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            let until_kill = stop.map(|stop| stop.kill_at.saturating_duration_since(now));
            if until_kill == Some(Duration::ZERO) {
                self.kill();
            }
            let until_kill = until_kill.filter(|time| !time.is_zero());
            let Some(code) = self.leader.exit_code() else {
                self.wait(std::slice::from_ref(&self.leader.handle), until_kill);
                continue;
            };
            // Read again, since a stop that has only just come may be what ended the leader.
            let stop = *self.stop.lock().unwrap_or_else(PoisonError::into_inner);
            let code = Some(code).filter(|_| !self.is_killed.load(Ordering::SeqCst));
            let exit = Exit { code, before_stop: stop.is_none_or(|stop| stop.after_exit) };
            let members = self.members();
            // A process that was listed may have started another and exited since.
            if members.is_empty() && self.members().is_empty() {
                return exit;
            }
            let until_report =
                (*exited_at.get_or_insert(now) + EXIT_DELAY).saturating_duration_since(now);
            if stop.is_none() && until_report.is_zero() && !members.is_empty() {
                let progress = Progress { exit: Some(exit), leftovers: members.len() as u32 };
                reports.send_if_modified(|told| std::mem::replace(told, progress) != progress);
            }
            let watched = &members[..members.len().min(MAX_WATCHED)];
            let handles: Option<Vec<_>> =
                watched.iter().map(|it| inspect::system::open(it.pid)).collect();
            if let Some(handles) = handles.filter(|it| !it.is_empty()) {
                let timeouts = [
                    until_kill,
                    Some(until_report).filter(|it| !it.is_zero()),
                    Some(RECOUNT_INTERVAL),
                ];
                self.wait(&handles, timeouts.into_iter().flatten().min());
            }
        }
    }

    /// Waits for a stop, or for one of these processes to exit.
    fn wait(&self, processes: &[OwnedHandle], timeout: Option<Duration>) {
        let handles: Vec<_> =
            processes.iter().chain([&self.stopped]).map(|it| it.as_raw_handle()).collect();
        // SAFETY: the handles are open.
        unsafe {
            WaitForMultipleObjects(handles.len() as u32, handles.as_ptr(), 0, millis(timeout))
        };
    }
}
