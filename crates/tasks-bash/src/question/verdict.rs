//! Whether what a task shows, and what its processes do, amount to a question.

use tasks_os::inspect::Activity;

use super::Prompt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Waits,
    /// It waits if it also stays quiet for a while.
    MayWait,
    Works,
}

/// `fresh` says that the task has printed something since its last input.
pub(super) fn judge(activity: Activity, prompt: &Prompt, fresh: bool) -> Verdict {
    let asking = prompt.secret || prompt.ends_like_a_prompt();
    match activity {
        Activity::Busy | Activity::Idle => Verdict::Works,
        // The prompt may be one that the program has yet to take the answer to.
        Activity::Unknown if !fresh => Verdict::Works,
        Activity::Unknown if prompt.secret => Verdict::Waits,
        Activity::Unknown if asking || prompt.text.ends_with('?') => Verdict::MayWait,
        Activity::Unknown => Verdict::Works,
        // A server takes key shortcuts all its life. Only a real prompt, a debugger's, counts.
        Activity::Reads { listens: true } if !asking && prompt.unfinished => Verdict::MayWait,
        Activity::Reads { listens: true } | Activity::Polls { listens: true } if !asking => {
            Verdict::Works
        }
        Activity::Reads { .. } => Verdict::Waits,
        // An event loop watches its input while it works too, so the screen has to decide. Menus
        // hide the cursor, but so do spinners.
        Activity::Polls { .. } if prompt.hidden_cursor => Verdict::MayWait,
        Activity::Polls { .. } if !(prompt.unfinished || prompt.secret || prompt.full_screen) => {
            Verdict::Works
        }
        Activity::Polls { .. } if fresh && asking => Verdict::Waits,
        Activity::Polls { .. } => Verdict::MayWait,
    }
}

#[cfg(test)]
mod tests {
    use super::{Activity::*, Verdict::*, *};

    fn shown(text: &str) -> Prompt {
        Prompt { text: text.trim().into(), unfinished: !text.ends_with('\n'), ..Prompt::default() }
    }

    #[test]
    fn the_processes_and_the_prompt_decide_together() {
        let password = Prompt { secret: true, ..shown("Password: ") };
        let menu = Prompt { hidden_cursor: true, ..shown("  vanilla\n") };
        for (activity, prompt, verdict) in [
            (Reads { listens: false }, shown("Your name?\n"), Waits),
            (Reads { listens: true }, shown("serving\n"), Works),
            (Reads { listens: true }, shown("(Pdb) "), Waits),
            (Reads { listens: true }, shown("Press Enter "), MayWait),
            (Polls { listens: false }, shown("> "), Waits),
            (Polls { listens: false }, shown("fetching\n"), Works),
            (Polls { listens: false }, shown("Press any key"), MayWait),
            (Polls { listens: false }, menu, MayWait),
            (Polls { listens: true }, shown("ready, q quits"), Works),
            (Unknown, password.clone(), Waits),
            (Unknown, shown("Continue? [Y/n] "), MayWait),
            (Unknown, shown("Your name?\n"), MayWait),
            (Unknown, shown("50% "), Works),
            (Idle, password.clone(), Works),
            (Busy, password, Works),
        ] {
            assert_eq!(judge(activity, &prompt, true), verdict, "{activity:?} {prompt:?}");
        }
        assert_eq!(judge(Unknown, &shown("Your name? "), false), Works);
    }
}
