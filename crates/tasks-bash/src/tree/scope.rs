//! Finding and signalling a tree's processes from the host, off its runtime.

use std::{thread, time::Duration};

use tokio::task::spawn_blocking;

use super::{
    signal::{self, Signal},
    table::{self, Member, Sessions},
    wrappers,
};

/// How often, and how far apart, a signal is repeated for processes that have not obeyed it.
const ROUNDS: usize = 40;
const PAUSE: Duration = Duration::from_millis(5);

/// Where a tree's processes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    /// Whether the leader of the session is a living supervisor.
    pub(crate) supervised: bool,
    pub(crate) session: i32,
    /// The process that was started, which leads a process group.
    pub(crate) leader: i32,
}

impl Scope {
    /// The tree's processes. It blocks.
    pub(crate) fn members(self) -> Vec<Member> {
        if self.supervised {
            table::descendants(self.session, |_| false)
        } else {
            Sessions::new(self.session).select(table::all())
        }
    }

    /// Signals the whole tree.
    pub(crate) async fn signal_all(self, signal: Signal) {
        let _ = spawn_blocking(move || {
            let mut members = self.members();
            match signal {
                Signal::TERM => return signal::terminate(&members),
                // A shell that resumed first would take its job for suspended.
                Signal::CONT => members.reverse(),
                _ => {}
            }
            signal::all(&members, signal);
        })
        .await;
    }

    /// Signals one of its groups. If it is `sandboxed`, the sandbox's own processes are spared.
    pub(crate) async fn signal_group(self, group: i32, signal: Signal, sandboxed: bool) {
        if !sandboxed {
            signal::group(group, signal);
            return;
        }
        let _ = spawn_blocking(move || {
            let members = wrappers::without(&self.members());
            // A sandbox may put its command in a session of its own.
            let group = match members.first() {
                Some(first) if members.iter().all(|it| it.group != group) => first.group,
                _ => group,
            };
            for member in members.iter().filter(|member| member.group == group) {
                signal::process(member.pid, signal);
            }
        })
        .await;
    }

    /// Stops the whole tree, and returns once it stands still.
    pub(crate) async fn pause(self) {
        self.insist(Signal::STOP, |member| matches!(member.state, 'T' | 't')).await;
    }

    /// Kills what can be seen of the tree, and names what is still there.
    pub(crate) async fn kill(self) -> Vec<String> {
        self.insist(Signal::KILL, |_| false).await.iter().map(Member::describe).collect()
    }

    /// Repeats a signal until every member has obeyed it, and returns those that never did.
    async fn insist(self, signal: Signal, obeyed: fn(&Member) -> bool) -> Vec<Member> {
        let rounds = move || {
            let mut round = 0;
            loop {
                let mut members = self.members();
                members.retain(|member| !member.is_zombie() && !obeyed(member));
                if members.is_empty() || round == ROUNDS {
                    return members;
                }
                signal::all(&members, signal);
                thread::sleep(PAUSE);
                round += 1;
            }
        };
        spawn_blocking(rounds).await.unwrap_or_default()
    }
}
