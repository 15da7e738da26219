//! The spawner: it keeps one supervisor ready, and takes over from any that is killed.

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

use rustix::process::{WaitOptions, getppid};

use super::{
    handover, native,
    supervise::{reap, search_under, supervise},
    sys,
};
use crate::{
    inspect::Process,
    open_files, poll,
    tree::system::{
        Scope,
        members::descendants,
        monitor::{Monitor, Next},
        search::Search,
        signal::{self, Signal},
    },
    uses_linux,
};

struct Spawner {
    /// The socket to the host, while the host lives.
    control: Option<UnixStream>,
    /// The host's process. A fork of it could hold every socket open past its death.
    host: Option<OwnedFd>,
    signals: OwnedFd,
    /// A pipe of pairs of pids: a supervisor, and the leader of its tree.
    leader_pipe: (OwnedFd, OwnedFd),
    supervisors: BTreeMap<u32, Supervisor>,
    /// The trees whose supervisors were killed. On Linux their processes become our children.
    orphaned_trees: Vec<(Monitor, Search)>,
    /// The host's end of the latest spare's channel. macOS may shut down a socket that is open only
    /// in a message.
    offered: Option<UnixStream>,
}

struct Supervisor {
    /// A copy of its end of the channel.
    channel: UnixStream,
    leader: Option<u32>,
    search: Option<Search>,
}

/// Serves the host on stdin, until the host and all its trees are gone.
pub(super) fn serve() -> io::Result<()> {
    sys::close_all_except(&mut []);
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    control.set_nonblocking(true)?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    native::become_supervisor(c"tasks-spawner")?;
    let _ = open_files::raise_limit();
    let mut spawner = Spawner {
        control: Some(control),
        host: getppid().and_then(native::watch_exit),
        signals: sys::catch_signals()?,
        leader_pipe: sys::nonblocking_pipe()?,
        supervisors: BTreeMap::new(),
        orphaned_trees: Vec::new(),
        offered: None,
    };
    spawner.offer_spare();
    let mut timeout = None;
    while spawner.control.is_some() || spawner.supervisors.len() + spawner.orphaned_trees.len() > 0
    {
        spawner.sleep(timeout);
        spawner.serve_host();
        spawner.collect_children();
        timeout = spawner.advance_orphaned_trees();
    }
    Ok(())
}

impl Spawner {
    fn sleep(&self, timeout: Option<Duration>) {
        let host = [self.control.as_ref().map(AsFd::as_fd), self.host.as_ref().map(AsFd::as_fd)];
        let channels = self.orphaned_trees.iter().map(|(monitor, _)| monitor.stop_channel());
        poll::until_readable(channels.chain(host).flatten().chain([self.signals.as_fd()]), timeout);
    }

    fn serve_host(&mut self) {
        let Some(control) = &mut self.control else { return };
        let dead = self.host.as_ref().is_some_and(|host| poll::is_readable(host.as_fd()));
        match control.read(&mut [0]) {
            Ok(1) if !dead => self.offer_spare(),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && !dead => {}
            _ => {
                (self.control, self.host) = (None, None);
                for supervisor in self.supervisors.values() {
                    let _ = supervisor.channel.shutdown(Shutdown::Read);
                }
                self.orphaned_trees.iter().for_each(|(monitor, _)| monitor.hang_up());
            }
        }
    }

    fn offer_spare(&mut self) {
        let spare = self.fork_supervisor();
        if let Some(control) = &self.control {
            handover::offer(control, &spare);
        }
        self.offered = spare.ok().filter(|_| !uses_linux());
    }

    /// Returns the host's end of its channel.
    fn fork_supervisor(&mut self) -> io::Result<UnixStream> {
        let (for_host, channel) = UnixStream::pair()?;
        let leader_pipe = self.leader_pipe.1.as_fd();
        let copy = channel.try_clone()?;
        let pid = sys::fork(|| {
            // With its own reading end, the pipe raises no SIGPIPE once the spawner is killed.
            let kept = [copy.as_fd(), leader_pipe, self.leader_pipe.0.as_fd()];
            sys::close_all_except(&mut kept.map(|fd| fd.as_raw_fd()));
            supervise(copy, leader_pipe);
        })?;
        self.supervisors
            .insert(pid, Supervisor { channel, leader: None, search: search_under(pid) });
        Ok(for_host)
    }

    fn collect_children(&mut self) {
        let mut changes = Vec::new();
        reap(self.signals.as_fd(), WaitOptions::UNTRACED, |pid, status| {
            changes.push((pid, status))
        });
        self.read_leaders();
        // A leader may be collected before its supervisor, and its exit needs the new monitor.
        changes.sort_by_key(|(pid, _)| !self.supervisors.contains_key(pid));
        for &(pid, status) in &changes {
            if status.stopped() {
                if self.supervisors.contains_key(&pid) {
                    signal::process(pid, Signal::CONT);
                }
            } else if let Some(Supervisor { channel, leader, search }) =
                self.supervisors.remove(&pid)
            {
                let Some(leader) = leader.filter(|_| status.exit_status() != Some(0)) else {
                    continue;
                };
                let mut monitor =
                    Monitor::take_over(channel, Scope { supervised: false, session: pid, leader });
                if !is_child(leader) && !changes.iter().any(|&(pid, _)| pid == leader) {
                    monitor.missed_exit();
                }
                self.orphaned_trees.push((monitor, search.unwrap_or(Search::by_session(pid))));
            } else {
                self.orphaned_trees
                    .iter_mut()
                    .for_each(|(monitor, _)| monitor.reaped(pid, status.as_raw()));
            }
        }
    }

    fn read_leaders(&mut self) {
        let mut pids = [[0; 4]; 2];
        while rustix::io::read(&self.leader_pipe.0, pids.as_flattened_mut()) == Ok(8) {
            let [parent, leader] = pids.map(u32::from_ne_bytes);
            if let Some(supervisor) = self.supervisors.get_mut(&parent) {
                supervisor.leader = Some(leader);
            }
        }
    }

    /// Returns how long the spawner may then sleep.
    fn advance_orphaned_trees(&mut self) -> Option<Duration> {
        let (mut left, mut timeouts) = (self.orphaned_trees.len(), Vec::new());
        self.orphaned_trees.retain_mut(|(monitor, search)| {
            let leader = monitor.leader();
            let list_members = || {
                if !uses_linux() {
                    return Some(search.members()).filter(|members| !members.is_empty());
                }
                let own = std::process::id();
                let adopted = descendants(own, |pid| self.supervisors.contains_key(&pid));
                // Among several trees, a daemon cannot be traced to its own. It ends with the last.
                let members = if left == 1 { adopted } else { search.select(adopted, |_| false) };
                (!members.is_empty() || is_child(leader)).then_some(members)
            };
            let Next::Wait(timeout) = monitor.advance(list_members) else {
                left -= 1;
                return false;
            };
            timeouts.extend(if uses_linux() { timeout } else { monitor.poll_delay(timeout) });
            true
        });
        timeouts.into_iter().min()
    }
}

/// Whether `pid` is a child of this process that has yet to be collected.
fn is_child(pid: u32) -> bool {
    let own = std::process::id();
    Process::find(pid).is_some_and(|member| member.parent == own)
}
