//! The text of a terminal task, from the model of its terminal.

use tasks_terminal::Replay;

use super::render::{Line, Rendering};

/// A few bytes of escapes can make a whole row of text. Past this much text, a line is cut to the
/// size of the output that drew it, which bounds the memory of a rendering.
const MAX_TEXT: usize = 4 << 20;

/// The lines that `raw` changes. It begins at the cursor `start`, up to which `replay` has been fed.
pub(super) fn render(mut replay: Replay, start: u64, raw: &[u8]) -> Rendering {
    let (mut lines, mut size, mut last_end) = (Vec::<tasks_terminal::Line>::new(), 0, start);
    let mut keep = |mut line: tasks_terminal::Line| {
        let drawn_by = line.end.saturating_sub(last_end) as usize;
        if size > MAX_TEXT && line.text.len() > drawn_by {
            line.text = format!("{}…", &line.text[..line.text.floor_char_boundary(drawn_by)]);
        }
        (size, last_end) = (size + line.text.len(), last_end.max(line.end));
        if let Some(begun) = lines.pop_if(|begun| begun.is_cut) {
            line.text = begun.text + &line.text;
        }
        lines.push(line);
    };
    replay.feed(start, raw, &mut keep);
    replay.on_screen().into_iter().for_each(keep);

    // Each line stands for the output since the line that changed before it. So a cursor between two
    // of them leaves each line on one side, however the program moved about the screen.
    let mut lines: Vec<_> = lines.into_iter().enumerate().collect();
    lines.sort_by_key(|(_, line)| line.changed);
    let unfinished = lines.last().is_some_and(|(_, line)| !line.is_ended);
    let mut next_start = 0;
    let lines = lines.into_iter().map(|(place, line)| {
        let start = std::mem::replace(&mut next_start, (line.end - start) as usize);
        Line { text: line.text, start, place }
    });
    Rendering { lines: lines.collect(), unfinished, length: raw.len() }
}
