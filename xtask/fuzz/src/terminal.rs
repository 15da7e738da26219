//! The model of a terminal gives the same text however the bytes are split, stays within its
//! screen, and loses no plain text.
#![no_main]

use tasks_core::Layout;
use tasks_terminal::{Line, Replay, Terminal};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[size, new_size, resize_at, from, piece], raw)) = input.split_first_chunk() else {
        return;
    };
    let place = |byte: u8| (raw.len() * usize::from(byte) / 255) as u64;
    let layouts = [layout(size, 0), layout(new_size, place(resize_at))];
    let (from, piece) = (place(from), 1 + usize::from(piece));

    let lines = replay(&layouts, raw, from, usize::MAX);
    assert_sound(&lines, from, raw.len() as u64);
    if !has_overlong_parameters(raw) {
        assert_eq!(replay(&layouts, raw, from, piece), lines);
    }
    assert_stays_on_screen(layouts[0], raw, piece);
    assert_keeps_plain_text(layouts[0], raw);
});

/// A small screen, so that short inputs wrap and scroll.
fn layout(size: u8, cursor: u64) -> Layout {
    let mut layout = Layout::new(2 + u16::from(size % 8), 2 + u16::from(size / 8));
    layout.cursor = cursor;
    layout
}

/// The lines that are new after the cursor `from`, if the output comes in pieces of this size.
fn replay(layouts: &[Layout], raw: &[u8], from: u64, piece: usize) -> Vec<Line> {
    let (mut replay, mut lines) = (Replay::new(layouts, from), Vec::new());
    for bytes in raw.chunks(piece) {
        replay.feed(replay.cursor(), bytes, &mut |line| lines.push(line));
    }
    lines.extend(replay.on_screen());
    lines
}

/// Of a sequence that comes in pieces, the model keeps only the first 256 bytes.
fn has_overlong_parameters(raw: &[u8]) -> bool {
    raw.split(|byte| !matches!(byte, b' '..=b'?')).any(|parameters| parameters.len() > 250)
}

/// Each line is printable and has cursors of its own, by which a reader can page.
fn assert_sound(lines: &[Line], from: u64, len: u64) {
    for line in lines {
        assert!(!line.text.contains(|c: char| c.is_control() && c != '\t'), "{line:?}");
        assert!(from < line.changed && line.changed <= line.end && line.end <= len, "{line:?}");
        assert!(line.caret.is_none_or(|caret| line.text.is_char_boundary(caret)), "{line:?}");
    }
    let mut by_change = Vec::from_iter(lines);
    by_change.sort_by_key(|line| line.changed);
    assert!(by_change.is_sorted_by(|line, next| line.end < next.changed), "{lines:#?}");
}

/// No output moves the cursor or the text off the screen, or leaves it beyond a reset.
fn assert_stays_on_screen(layout: Layout, raw: &[u8], piece: usize) {
    let (rows, cols) = (usize::from(layout.rows), usize::from(layout.cols));
    let mut terminal = Terminal::new(layout, 0);
    for bytes in raw.chunks(piece) {
        terminal.feed(bytes, &mut drop);
        let (row, column) = terminal.caret();
        assert!(row < rows && column < cols && terminal.rows().len() == rows, "{terminal:?}");
    }
    for row in terminal.rows() {
        assert!(!row.contains(char::is_control), "{row:?}");
        assert!(row.chars().filter(char::is_ascii).count() <= cols, "{row:?}");
    }
    // The line end closes any sequence that is under way.
    terminal.feed(b"\r\n\x1bcok", &mut drop);
    assert_eq!(Vec::from_iter(terminal.rows()).join("\n").trim_end(), "ok");
}

/// Text with no controls comes back as it is, however it wraps and scrolls.
fn assert_keeps_plain_text(layout: Layout, raw: &[u8]) {
    let mut text = String::from_utf8_lossy(raw).into_owned();
    text.retain(|c| c.is_ascii_graphic() || matches!(c, '\n' | '漢'));
    text.push('\n');
    let lines = replay(&[layout], text.replace('\n', "\r\n").as_bytes(), 0, usize::MAX);
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line.text)), Vec::from_iter(text.lines()));
}
