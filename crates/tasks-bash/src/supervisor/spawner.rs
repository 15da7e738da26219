//! The spawner: it keeps one supervisor ready, and stands in for any that is killed.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    net::Shutdown,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    time::Duration,
};

use rustix::{
    pipe::{PipeFlags, pipe_with},
    process::{PidfdFlags, WaitOptions, getpid, getppid, pidfd_open, set_child_subreaper},
};

use super::{
    handover,
    supervise::{reap, supervise},
};
use crate::{
    raise_open_file_limit, sys,
    tree::{
        Scope,
        signal::{self, Signal},
        table::{self, Sessions},
        ward::{self, Next, Ward},
    },
};

struct Spawner {
    /// The socket to the host, while the host lives.
    control: Option<UnixStream>,
    /// The host's process. A fork of it could hold every socket open past its death.
    host: Option<OwnedFd>,
    signals: OwnedFd,
    /// A pipe of pairs of pids: a supervisor, and the leader of its tree.
    births: (OwnedFd, OwnedFd),
    supervisors: BTreeMap<i32, Supervisor>,
    /// The trees whose supervisors were killed, and whose processes have so become our children.
    orphans: Vec<(Ward, Sessions)>,
}

struct Supervisor {
    /// A copy of its end of the channel.
    channel: UnixStream,
    leader: Option<i32>,
}

/// Serves the host on stdin, until the host and all its trees are gone.
pub(super) fn serve() -> io::Result<()> {
    sys::close_all_except(&mut []);
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    control.set_nonblocking(true)?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    set_child_subreaper(Some(getpid()))?;
    let _ = rustix::thread::set_name(c"tasks-spawner");
    let _ = raise_open_file_limit();
    let mut spawner = Spawner {
        control: Some(control),
        host: getppid().and_then(|host| pidfd_open(host, PidfdFlags::empty()).ok()),
        signals: sys::catch_signals()?,
        births: pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?,
        supervisors: BTreeMap::new(),
        orphans: Vec::new(),
    };
    spawner.offer_spare();
    let mut limit = None;
    while spawner.control.is_some() || spawner.supervisors.len() + spawner.orphans.len() > 0 {
        spawner.sleep(limit);
        spawner.hear_host();
        spawner.collect_children();
        limit = spawner.advance_orphans();
    }
    Ok(())
}

impl Spawner {
    fn sleep(&self, limit: Option<Duration>) {
        let host = [self.control.as_ref().map(AsFd::as_fd), self.host.as_ref().map(AsFd::as_fd)];
        let orders = self.orphans.iter().map(|(ward, _)| ward.orders());
        ward::sleep(orders.chain(host).flatten().chain([self.signals.as_fd()]), limit);
    }

    fn hear_host(&mut self) {
        let Some(control) = &mut self.control else { return };
        let dead = self.host.as_ref().is_some_and(|host| ward::is_readable(host.as_fd()));
        match control.read(&mut [0]) {
            Ok(1) if !dead => self.offer_spare(),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && !dead => {}
            _ => {
                (self.control, self.host) = (None, None);
                for supervisor in self.supervisors.values() {
                    let _ = supervisor.channel.shutdown(Shutdown::Read);
                }
                self.orphans.iter().for_each(|(ward, _)| ward.hang_up());
            }
        }
    }

    fn offer_spare(&mut self) {
        let spare = self.fork_supervisor();
        if let Some(control) = &self.control {
            handover::offer(control, spare);
        }
    }

    /// Returns the host's end of its channel.
    fn fork_supervisor(&mut self) -> io::Result<UnixStream> {
        let (for_host, channel) = UnixStream::pair()?;
        let (signals, births) = (self.signals.as_fd(), self.births.1.as_fd());
        let copy = channel.try_clone()?;
        let pid = sys::fork(|| {
            // With its own reading end, a birth raises no SIGPIPE if this process has been killed.
            let kept = [copy.as_fd(), signals, births, self.births.0.as_fd()];
            sys::close_all_except(&mut kept.map(|fd| fd.as_raw_fd()));
            supervise(copy, signals, births);
        })?;
        self.supervisors.insert(pid, Supervisor { channel, leader: None });
        Ok(for_host)
    }

    fn collect_children(&mut self) {
        let mut changes = Vec::new();
        reap(self.signals.as_fd(), WaitOptions::UNTRACED, |pid, status| {
            changes.push((pid, status))
        });
        self.note_births();
        // A leader may be collected before its supervisor, and its exit needs a ward to go to.
        changes.sort_by_key(|(pid, _)| !self.supervisors.contains_key(pid));
        for &(pid, status) in &changes {
            if status.stopped() {
                if self.supervisors.contains_key(&pid) {
                    signal::process(pid, Signal::CONT);
                }
            } else if let Some(Supervisor { channel, leader }) = self.supervisors.remove(&pid) {
                let Some(leader) = leader.filter(|_| status.exit_status() != Some(0)) else {
                    continue;
                };
                let mut ward =
                    Ward::new(channel, Scope { supervised: false, session: pid, leader });
                if !is_child(leader) && !changes.iter().any(|&(pid, _)| pid == leader) {
                    ward.missed_exit();
                }
                self.orphans.push((ward, Sessions::new(pid)));
            } else {
                self.orphans.iter_mut().for_each(|(ward, _)| ward.reaped(pid, status.as_raw()));
            }
        }
    }

    fn note_births(&mut self) {
        let mut birth = [[0; 4]; 2];
        while rustix::io::read(&self.births.0, birth.as_flattened_mut()) == Ok(8) {
            let [parent, leader] = birth.map(i32::from_ne_bytes);
            if let Some(supervisor) = self.supervisors.get_mut(&parent) {
                supervisor.leader = Some(leader);
            }
        }
    }

    /// Returns how long the spawner may then sleep.
    fn advance_orphans(&mut self) -> Option<Duration> {
        let (mut left, mut limits) = (self.orphans.len(), Vec::new());
        self.orphans.retain_mut(|(ward, sessions)| {
            let leader = ward.leader();
            let census = || {
                let own = getpid().as_raw_pid();
                let strays = table::descendants(own, |pid| self.supervisors.contains_key(&pid));
                // Among several trees, a daemon cannot be traced to its own. It goes with the last.
                let members = if left == 1 { strays } else { sessions.select(strays) };
                (!members.is_empty() || is_child(leader)).then_some(members)
            };
            let Next::Wait(limit) = ward.advance(census) else {
                left -= 1;
                return false;
            };
            limits.extend(limit);
            true
        });
        limits.into_iter().min()
    }
}

/// Whether `pid` is a child of this process that has yet to be collected.
fn is_child(pid: i32) -> bool {
    let own = getpid().as_raw_pid();
    table::Member::read(&format!("/proc/{pid}")).is_some_and(|member| member.parent == own)
}
