//! Pressing keys on a terminal one at a time.
//!
//! Many programs take each read as one event: CR beside text is pasted text to them, and of two
//! arrows in one read they see one. So a stroke is sent only once the program has read the one before
//! and, if that is soon, has dealt with it.

use std::{collections::VecDeque, future::pending, pin::Pin, time::Duration};

use tasks_os::{
    blocking,
    inspect::{Activity, activity},
    streams::InputWriter,
    tree::TreeHandle,
};
use tokio::time::{Instant, sleep};

use super::keys::Stroke;

/// The least time between two strokes.
const GAP: Duration = Duration::from_millis(2);
/// The same after Esc, which a key that follows sooner would turn into Alt and that key.
const GAP_AFTER_ESC: Duration = Duration::from_millis(120);
/// How long a program that has read a stroke may work before it gets the next one all the same.
const MAX_WORK: Duration = Duration::from_millis(300);
/// The longest time between two looks at a program that does not read.
const MAX_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Keyboard {
    waiting: VecDeque<Stroke>,
    /// When the last stroke was sent, and the least time until the next.
    last: Option<(Instant, Duration)>,
    /// When the program was first seen to have read that stroke.
    taken: Option<Instant>,
    look: Option<Pin<Box<dyn Future<Output = bool> + Send>>>,
}

impl Keyboard {
    pub(crate) fn push(&mut self, strokes: Vec<Stroke>) {
        self.waiting.extend(strokes);
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(crate) fn waiting_bytes(&self) -> usize {
        self.waiting.iter().map(|stroke| stroke.bytes.len()).sum()
    }

    /// Drops the strokes that wait, and says whether there were any.
    pub(crate) fn discard(&mut self) -> bool {
        !std::mem::take(self).waiting.is_empty()
    }

    /// Sends the next stroke. A terminal that collects lines keeps them apart itself, so it gets all.
    pub(crate) fn press(&mut self, writer: &mut InputWriter) {
        let count = if writer.collects_lines() { self.waiting.len() } else { 1 };
        let mut bytes = Vec::new();
        for stroke in self.waiting.drain(..count.min(self.waiting.len())) {
            let gap = if stroke.bytes == b"\x1b" { GAP_AFTER_ESC } else { GAP };
            self.last = Some((Instant::now(), gap));
            bytes.extend(stroke.bytes);
            if stroke.eof {
                writer.send(&std::mem::take(&mut bytes), true);
            }
        }
        writer.send(&bytes, false);
        (self.taken, self.look) = (None, None);
    }

    /// Starts to find out whether the program is ready for the next stroke, if one waits.
    pub(crate) fn watch(&mut self, writer: &InputWriter, tree: &TreeHandle) {
        let (Some((sent, gap)), None, false) = (self.last, &self.look, self.is_idle()) else {
            return;
        };
        let source = writer.source().filter(|source| !source.has_unread());
        let taken = source.as_ref().map(|_| *self.taken.get_or_insert_with(Instant::now));
        let (tree, delay) = (tree.clone(), (sent.elapsed() / 8).clamp(GAP, MAX_DELAY));
        self.look = Some(Box::pin(async move {
            if let (Some(source), Some(taken)) = (source, taken) {
                sleep(gap.saturating_sub(taken.elapsed())).await;
                let works =
                    blocking::run(move || activity(&tree, &source, false) == Activity::Busy);
                if taken.elapsed() >= MAX_WORK || works.await != Some(true) {
                    return true;
                }
            }
            sleep(if taken.is_some() { GAP } else { delay }).await;
            false
        }));
    }

    /// Says whether the program is ready. With no look under way it never returns. Cancel-safe.
    pub(crate) async fn looked(&mut self) -> bool {
        let Some(look) = &mut self.look else { return pending().await };
        let is_ready = look.await;
        self.look = None;
        is_ready
    }
}
