//! A command's outcome, with what is known of why it ended so.

use tasks_core::Outcome;
use tasks_os::{
    inspect::{MemoryKill, MemoryKills},
    tree::{ProcessTree, fatal_signal},
};

/// What was noted when a command began.
pub(crate) struct Explainer {
    /// Why the shell may not find a command.
    pub(crate) path_note: Option<String>,
    pub(crate) memory_kills: MemoryKills,
}

impl Explainer {
    /// Shells exit with 127 for a command that was not found.
    pub(crate) fn outcome(&self, tree: &ProcessTree) -> Outcome {
        let mut outcome = tree.outcome();
        outcome.before_stop = tree.exited_before_stop();
        outcome.signal = signal_of(&outcome);
        if outcome.exit_code == Some(127) {
            outcome.detail = outcome.detail.or_else(|| self.path_note.clone());
        }
        if outcome.before_stop && outcome.signal.as_deref() == Some("KILL") {
            let victim = outcome.exit_code.is_none().then(|| tree.id());
            outcome.detail = self.memory_kills.explains(victim).map(out_of_memory);
        }
        outcome
    }
}

/// The signal that ended a shell or its command. Shells exit with 128 + N for the signal N.
pub(crate) fn signal_of(outcome: &Outcome) -> Option<String> {
    outcome.signal.clone().or_else(|| Some(fatal_signal(outcome.exit_code? - 128)?.to_owned()))
}

fn out_of_memory(kill: MemoryKill) -> String {
    match kill {
        MemoryKill::Certain => "out of memory: the system killed it",
        MemoryKill::Likely => {
            "probably out of memory: while it ran, the system killed a process for lack of memory"
        }
    }
    .to_owned()
}
