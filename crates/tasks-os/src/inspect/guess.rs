//! What can be told of sleeping processes, where the system does not say what they wait for.

use super::{Activity, Process};
use crate::{ports::listening, shell::program_name};

/// `takes_keys` says whether a process has had its terminal hand over each key at once.
pub(super) fn guess(
    members: &[Process],
    takes_keys: impl Fn(&Process) -> bool,
    check_ports: bool,
) -> Activity {
    // A parent is taken to wait for its child.
    let childless = members.iter().filter(|it| members.iter().all(|other| other.parent != it.pid));
    let candidates =
        Vec::from_iter(childless.filter(|it| program_name(it.name.as_ref()) != "sleep"));
    if candidates.is_empty() {
        Activity::Idle
    } else if candidates.into_iter().any(takes_keys) {
        Activity::Polls { listens: check_ports && !listening(members).is_empty() }
    } else {
        Activity::Unknown
    }
}
