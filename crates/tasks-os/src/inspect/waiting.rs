//! What one process waits for, and which process of a tree matters most.

use tasks_core::{Activity, ActivityState};

use super::{Process, State};

/// What a process waits for. In a tree, the kind that comes first here is the one to tell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum Wait {
    /// Nothing: it was running when it was looked at.
    Runs,
    /// A lock on this file, which this process holds.
    Lock(String, Option<u32>),
    /// One of these addresses.
    Network(String),
    Input,
    Stopped,
    /// A pipe or FIFO whose other end is outside the tree, or is not open.
    OuterPipe(Pipe),
    /// Room in a pipe that another process of the tree does not read.
    FullPipe(Pipe),
    /// As `Other`, while it watches connections to these addresses on which no answer is due.
    Connected(String),
    /// Something that has no name here, as an event loop or a mutex has not.
    Other,
    /// The system does not say.
    Hidden,
    Time,
    /// As `Other`, in a process that listens on a port. It is no news that a server is idle.
    Serving,
    /// As `Other` or `Hidden`, in a server's child or in a process with children. It most likely
    /// waits for that relative.
    Relative {
        hidden: bool,
    },
    /// What another process of the tree has yet to write.
    InnerPipe(Pipe),
    Child,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pipe {
    pub(super) name: Option<String>,
    pub(super) writes: bool,
}

/// What the process that matters most waits for. `asks` says that the tree shows a question.
pub(super) fn foremost(members: &[Process], asks: bool) -> Option<(Wait, &Process)> {
    let waits = waits(members, asks);
    let is_server =
        |pid| waits.iter().zip(members).any(|(wait, it)| it.pid == pid && *wait == Wait::Serving);
    let waits = waits.iter().zip(members).map(|(wait, member)| {
        let is_parent = members.iter().any(|it| it.parent == member.pid);
        let wait = match wait {
            _ if member.state == State::Stopped => Wait::Stopped,
            Wait::Other | Wait::Connected(_) | Wait::Hidden
                if is_parent || is_server(member.parent) =>
            {
                Wait::Relative { hidden: *wait == Wait::Hidden }
            }
            wait => wait.clone(),
        };
        (wait, is_parent, member)
    });
    let (wait, _, member) = waits.min_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)))?;
    Some((if asks { wait.min(Wait::Input) } else { wait }, member))
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn waits(members: &[Process], asks: bool) -> Vec<Wait> {
    #[cfg(target_os = "linux")]
    if crate::uses_linux() {
        return super::threads::waits(members, asks);
    }
    vec![Wait::Hidden; members.len()]
}

impl Wait {
    /// Whether it is worth telling of any thread. Runtimes keep threads that sleep or read a pipe
    /// all their life, so such waits count only in the main thread.
    #[cfg(target_os = "linux")]
    pub(super) fn counts_in_any_thread(&self) -> bool {
        matches!(self, Self::Runs | Self::Lock(..) | Self::Network(_) | Self::Input)
    }

    /// The activity of a process that waits for this.
    pub(super) fn into_activity(self) -> Activity {
        let mut activity = Activity::default();
        activity.hidden = matches!(self, Self::Hidden | Self::Relative { hidden: true });
        (activity.state, activity.target) = match self {
            Self::Runs => (ActivityState::Busy, None),
            Self::Lock(file, holder) => {
                activity.holder = holder.and_then(Process::find).map(Process::into_holder);
                (ActivityState::Lock, Some(file))
            }
            Self::Network(address) => (ActivityState::Network, Some(address)),
            Self::Input => (ActivityState::Input, None),
            Self::Stopped => (ActivityState::Stopped, None),
            Self::OuterPipe(pipe) | Self::FullPipe(pipe) | Self::InnerPipe(pipe) => {
                activity.writes = pipe.writes;
                (ActivityState::Pipe, pipe.name)
            }
            Self::Time => (ActivityState::Sleeping, None),
            Self::Connected(addresses) => (ActivityState::Idle, Some(addresses)),
            Self::Other | Self::Hidden | Self::Serving | Self::Relative { .. } | Self::Child => {
                (ActivityState::Idle, None)
            }
        };
        activity
    }
}
