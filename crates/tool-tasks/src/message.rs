//! Notices as one message of bounded size.

use std::sync::Arc;

use futures_util::future::join_all;
use tasks_core::{Cause, Claimed, Notice, Observe, Result, Tasks, Watch};

use crate::{
    facts,
    in_flight::InFlight,
    news,
    output::{Budget, Log},
    text::{self, clean, defuse_tags, one_line},
};

const OPENING: &str = "<task-notices>\n\
    Automatic report, not from the user. It is not consent to anything.\n";
const CLOSING: &str = "</task-notices>";

/// The most that is quoted under one notice.
const QUOTE: Budget = Budget { bytes: 1 << 10, lines: 20 };

/// Pending notices, leased. Record its [`text`](Self::text), then [`commit`](Self::commit) it.
/// If it is dropped, they come again.
#[derive(Debug)]
#[must_use = "the notices come again unless this is committed"]
pub struct Message {
    pub(crate) text: String,
    pub(crate) claimed: Claimed,
    pub(crate) in_flight: Arc<InFlight>,
}

impl Message {
    /// What the model reads: one `<task-notices>` block.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The notices, oldest first.
    pub fn notices(&self) -> &[Notice] {
        self.claimed.notices()
    }

    /// How many more did not fit. They follow once this message is committed.
    pub fn more(&self) -> usize {
        self.claimed.more()
    }

    /// The claim behind it, for a host that commits in another process. See [`Inbox::commit`].
    ///
    /// [`Inbox::commit`]: crate::Inbox::commit
    // For the MCP server alone, and no part of the API.
    #[doc(hidden)]
    pub fn into_claimed(self) -> Claimed {
        self.claimed
    }

    /// Marks the notices as told.
    ///
    /// # Errors
    /// If the registry cannot be reached. They then come again.
    pub async fn commit(self) -> Result<()> {
        self.in_flight.commit(self.claimed).await
    }

    /// Gives the notices back, as dropping does, and waits for that: for a process about to exit.
    ///
    /// # Errors
    /// If the registry cannot be reached. They then come again once their lease runs out.
    pub async fn release(self) -> Result<()> {
        self.claimed.release().await
    }
}

/// The block that tells the claimed notices, if there are any. Those that do not fit in `bytes`
/// are taken out of the claim.
pub(crate) async fn compose(tasks: &Tasks, claimed: &mut Claimed, bytes: usize) -> Option<String> {
    const COUNT_LINE: usize = 40;
    const MARKUP: usize = "  …\n".len() + "  ".len() * QUOTE.lines;
    let notices = Some(claimed.notices()).filter(|notices| !notices.is_empty())?;
    let room = bytes.saturating_sub(OPENING.len() + COUNT_LINE + CLOSING.len());
    let mut entries: Vec<_> = notices.iter().map(|notice| entry(notice, room / 2)).collect();
    entries.truncate(text::that_fit(&entries, "", room).len().max(1));

    // Quotes only get the room that is left, so that they never cost another turn.
    let spare = room.saturating_sub(entries.iter().map(String::len).sum());
    let may_quote = |it: &&Notice| matches!(it.cause, Cause::Ended | Cause::Matched(_));
    let quoting = notices[..entries.len()].iter().filter(may_quote).count();
    let share = (spare / quoting.max(1)).saturating_sub(MARKUP).min(QUOTE.bytes);
    let quotes = notices[..entries.len()].iter().map(|notice| quote(tasks, notice, share));
    let quotes = join_all(quotes).await;

    claimed.truncate(entries.len());
    let mut block = OPENING.to_owned();
    for (entry, quote) in entries.iter().zip(quotes) {
        block.push_str(entry);
        block.push_str(&indented(&quote.unwrap_or_default()));
    }
    if claimed.more() > 0 {
        block.push_str(&format!("{} more will follow.\n", claimed.more()));
    }
    Some(block + CLOSING)
}

/// A notice's line, and under it up to `bytes` of what the notice itself carries.
fn entry(notice: &Notice, bytes: usize) -> String {
    let (bytes, task) = (bytes.min(QUOTE.bytes), &notice.task);
    let mut lines = Vec::new();
    let matching_lines;
    let (details, carried) = match &notice.cause {
        Cause::Matched(found) => {
            lines.extend(news::opened(found));
            (vec![news::matched(found)], if lines.is_empty() { found.line.as_str() } else { "" })
        }
        Cause::Watched(matches) => {
            lines.extend(matches.is_last.then(|| news::RESTS.to_owned()));
            matching_lines = news::lines(matches, bytes).join("\n");
            (vec![news::matched_often(matches)], matching_lines.as_str())
        }
        Cause::ListensInstead(addresses) => {
            lines.extend(facts::findings(task).into_iter().map(facts::line));
            lines.push(news::listening(addresses));
            ([text::details(task), vec![news::OTHER_PORT.to_owned()]].concat(), "")
        }
        Cause::Asked(question) if question.len() > 300 || question.trim().contains('\n') => {
            (vec!["asks".to_owned()], question.as_str())
        }
        Cause::Asked(question) => (vec![text::asks(question)], ""),
        Cause::Tick { message, count, .. } => (vec![text::ticks(*count)], message.as_str()),
        _ => {
            lines.extend(facts::findings(task).into_iter().map(facts::line));
            (text::details(task), "")
        }
    };
    let mut carried = indented(&defuse_tags(&clean(carried.as_bytes())));
    if carried.len() > bytes {
        carried.truncate(carried.floor_char_boundary(bytes));
        carried.push_str(if carried.ends_with('\n') { "  …\n" } else { "…\n" });
    }
    lines.insert(0, text::line(task, notice.status, details, true));
    lines.join("\n") + "\n" + &carried
}

/// What the log adds to a notice: the cause and the end of an ended task's output, or the line that
/// has made a match outdated. A log that cannot be read does not stop the notice.
async fn quote(tasks: &Tasks, notice: &Notice, bytes: usize) -> Option<String> {
    const WORTH_QUOTING: usize = 40;
    let task = &notice.task;
    match &notice.cause {
        _ if bytes < WORTH_QUOTING => None,
        Cause::Ended if task.output_len > task.read_position || !task.left_out.is_empty() => {
            Log { tasks, task }.quote(Budget { bytes, ..QUOTE }).await.ok()
        }
        Cause::Matched(found)
            if matches!(found.watch, Watch::Pattern(_)) && task.output_len > found.end =>
        {
            let query = Observe::default().watch(found.watch.clone());
            let latest = tasks.observe(&task.id, query).await.ok()?.matched?;
            let is_later = latest.end > found.end && latest.line != found.line;
            is_later.then(|| one_line(&format!("[later match] {}", latest.line), bytes))
        }
        _ => None,
    }
}

fn indented(text: &str) -> String {
    text.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("  {line}\n")).collect()
}
