//! Whether what a task shows, and what its processes do, amount to a question.

use tasks_os::inspect::Activity;

/// The longest question that is passed on, in bytes. Its end is what matters.
const MAX_QUESTION_BYTES: usize = 300;

/// What a task shows last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Prompt {
    /// The last line that is not blank, or the last few of a menu.
    pub(crate) text: String,
    /// Whether the cursor is still on that line.
    pub(crate) unfinished: bool,
    /// Whether the terminal takes lines without echo, as for a password.
    pub(crate) secret: bool,
    pub(crate) full_screen: bool,
    pub(crate) hidden_cursor: bool,
}

impl Prompt {
    pub(super) fn ends_like_a_prompt(&self) -> bool {
        self.unfinished && self.text.ends_with(['?', ':', '>', ']', ')', '$', '#', '›', '❯'])
    }

    /// Whether `later` is the same question: a countdown, say, or a display that refreshes.
    /// If the output has `scrolled`, a prompt with other numbers is another question.
    pub(super) fn is_redrawn_as(&self, later: &Self, scrolled: bool) -> bool {
        let words = |it: &Self| it.text.replace(|c: char| !c.is_alphabetic(), "");
        let painted = |it: &Self| it.full_screen || it.hidden_cursor;
        let is_new = scrolled && later.unfinished && self.text != later.text;
        words(self) == words(later) && !is_new || painted(self) && painted(later)
    }

    pub(super) fn question(&self) -> String {
        match &self.text
            [self.text.ceil_char_boundary(self.text.len().saturating_sub(MAX_QUESTION_BYTES))..]
        {
            "" => "(it reads its input, and shows no prompt)".into(),
            text => text.replace(char::is_control, " "),
        }
    }
}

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
        Activity::Unknown if prompt.secret && fresh => Verdict::Waits,
        Activity::Unknown if asking => Verdict::MayWait,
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
            (Unknown, shown("50% "), Works),
            (Idle, password.clone(), Works),
            (Busy, password, Works),
        ] {
            assert_eq!(judge(activity, &prompt, true), verdict, "{activity:?} {prompt:?}");
        }
    }

    #[test]
    fn a_long_question_keeps_its_end() {
        let question = shown(&format!("{}\x07ok?", "é".repeat(400))).question();
        assert!(question.len() <= MAX_QUESTION_BYTES && question.ends_with("é ok?"), "{question}");
    }
}
