//! Finding a pattern in a stream of raw output.

use std::ops::Range;

use memchr::{memchr2, memchr2_iter, memrchr2};

use crate::{
    Pattern,
    escapes::{has_escapes, strip_escapes},
};

/// How much is searched at once. It fits a core's cache, and a longer line is searched in
/// overlapping windows of at least this size.
const WINDOW: usize = 64 << 10;

/// How much of a matching line is kept.
const QUOTED: usize = 2 << 10;

/// A line that a [`Scanner`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// About 2 KiB of it around the match, without escapes or line end. `…` marks a cut.
    pub text: String,
    /// The cursor of its first byte.
    pub start: u64,
    /// The cursor after it and the CR or LF that ends it.
    pub end: u64,
}

/// Searches raw output line by line, with the same result however the bytes were split.
///
/// Lines end at LF or CR, and are matched without escape sequences and NULs. Empty ones never match.
///
/// ```
/// use tasks_core::scan::Scanner;
///
/// let mut scanner = Scanner::new("listening on".into(), 0);
/// assert_eq!(scanner.feed(b"starting\n\x1b[32mlisten"), None);
/// assert_eq!(scanner.feed(b"ing\x1b[0m on 80"), None);
/// assert_eq!(scanner.unfinished().unwrap().text, "listening on 80");
/// assert_eq!(scanner.feed(b"80\n").unwrap().text, "listening on 8080");
/// ```
#[derive(Debug)]
pub struct Scanner {
    pattern: Pattern,
    cursor: u64,
    /// The raw bytes of the unfinished line, which end at `cursor`.
    partial: Vec<u8>,
    plain: Vec<u8>,
}

impl Scanner {
    /// A scanner whose first byte will be the one at `cursor`.
    pub fn new(pattern: Pattern, cursor: u64) -> Self {
        Self { pattern, cursor, partial: Vec::new(), plain: Vec::new() }
    }

    /// Its pattern.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// The cursor of the next byte to feed.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// Forgets the unfinished line and goes on at `cursor`.
    pub fn skip_to(&mut self, cursor: u64) {
        self.partial.clear();
        self.cursor = cursor;
    }

    /// Takes bytes up to the end of the first finished line that matches, or all of them.
    /// To find more, feed the rest again from [`cursor`](Self::cursor).
    pub fn feed(&mut self, bytes: &[u8]) -> Option<Line> {
        bytes.chunks(WINDOW).find_map(|window| self.feed_window(window, false))
    }

    /// Takes all of the bytes, and returns the last finished line that matches.
    pub fn feed_all(&mut self, bytes: &[u8]) -> Option<Line> {
        let mut latest = None;
        for window in bytes.chunks(WINDOW) {
            let (start, end) = (self.cursor, self.cursor + window.len() as u64);
            while self.cursor < end {
                let rest = &window[(self.cursor - start) as usize..];
                latest = self.feed_window(rest, true).or(latest);
            }
        }
        latest
    }

    /// The unfinished last line, if it matches so far.
    pub fn unfinished(&mut self) -> Option<Line> {
        self.plain.clear();
        strip_escapes(&self.partial, &mut self.plain);
        is_match(&self.pattern, &self.plain).then(|| Line {
            text: quote(&self.pattern, &self.plain),
            start: self.cursor - self.partial.len() as u64,
            end: self.cursor,
        })
    }

    /// Stops after a line that matches: the `last` of several in a row of whole lines, or the first.
    fn feed_window(&mut self, mut bytes: &[u8], last: bool) -> Option<Line> {
        if !self.partial.is_empty() {
            let Some(at) = memchr2(b'\n', b'\r', bytes) else { return self.extend(bytes) };
            self.partial.extend_from_slice(&bytes[..at]);
            self.cursor += at as u64;
            let found = self.unfinished();
            self.skip_to(self.cursor + 1);
            if let Some(line) = found {
                return Some(Line { end: self.cursor, ..line });
            }
            bytes = &bytes[at + 1..];
        }
        let (lines, rest) = bytes.split_at(memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1));
        self.search(lines, last).or_else(|| self.extend(rest))
    }

    fn extend(&mut self, bytes: &[u8]) -> Option<Line> {
        self.partial.extend_from_slice(bytes);
        self.cursor += bytes.len() as u64;
        if self.partial.len() <= 2 * WINDOW {
            return None;
        }
        let found = self.unfinished();
        let keep = if found.is_some() { 0 } else { WINDOW };
        self.partial.drain(..self.partial.len() - keep);
        found
    }

    /// Searches finished lines.
    fn search(&mut self, raw: &[u8], last: bool) -> Option<Line> {
        let plain = if has_escapes(raw) {
            self.plain.clear();
            strip_escapes(raw, &mut self.plain);
            &self.plain
        } else {
            raw
        };
        let base = self.cursor;
        let Some(line) = matching_line(&self.pattern, plain, last) else {
            self.cursor += raw.len() as u64;
            return None;
        };
        // Both texts have the same lines, so counting them leads back to the raw one.
        let index = memchr2_iter(b'\n', b'\r', &plain[..line.start]).count();
        let raw_line = lines(raw, 0).nth(index)?;
        self.cursor = base + raw_line.end as u64 + 1;
        let text = quote(&self.pattern, &plain[line]);
        Some(Line { text, start: base + raw_line.start as u64, end: self.cursor })
    }
}

fn matching_line(pattern: &Pattern, plain: &[u8], last: bool) -> Option<Range<usize>> {
    let mut from = 0;
    if pattern.compiled().searches_blocks && !pattern.needs_repair(plain) {
        // The candidate may span lines, so it only says where the line-by-line search can begin.
        let candidate = pattern.candidate(plain)?;
        from = memrchr2(b'\n', b'\r', &plain[..candidate]).map_or(0, |at| at + 1);
    }
    let matches = |line: &Range<usize>| is_match(pattern, &plain[line.clone()]);
    match last {
        true => Vec::from_iter(lines(plain, from)).into_iter().rfind(matches),
        false => lines(plain, from).find(matches),
    }
}

/// The finished lines of `text` from the offset `from` on, without their ends.
fn lines(text: &[u8], from: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = from;
    memchr2_iter(b'\n', b'\r', &text[from..])
        .map(move |at| std::mem::replace(&mut start, from + at + 1)..from + at)
}

fn is_match(pattern: &Pattern, line: &[u8]) -> bool {
    !line.is_empty() && pattern.is_match(line)
}

fn quote(pattern: &Pattern, line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line);
    if text.len() <= QUOTED {
        return text.into_owned();
    }
    let at = pattern.candidate(text.as_bytes()).unwrap_or(0);
    let start = text.floor_char_boundary(at.saturating_sub(60).min(text.len() - QUOTED));
    let end = text.ceil_char_boundary(start + QUOTED + 3);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &text[start..end], mark(end < text.len()))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    fn scan<'a>(pattern: &str, pieces: impl Iterator<Item = &'a [u8]>) -> Vec<Line> {
        let (mut scanner, mut found) = (Scanner::new(pattern.into(), 0), Vec::new());
        for piece in pieces {
            let base = scanner.cursor();
            while let Some(line) = scanner.feed(&piece[(scanner.cursor() - base) as usize..]) {
                found.push(line);
            }
        }
        found.extend(scanner.unfinished());
        found
    }

    fn texts(pattern: &str, raw: &str) -> Vec<String> {
        scan(pattern, [raw.as_bytes()].into_iter()).into_iter().map(|line| line.text).collect()
    }

    #[test]
    fn anchors_ignore_colour_and_the_cr_of_crlf() {
        assert_eq!(texts("^ok$", "not ok\r\n\x1b[32mok\x1b[0m\r\nokay\r\n"), ["ok"]);
    }

    #[test]
    fn a_wildcard_matches_an_invalid_byte() {
        let found = scan("error.*failed", [&b"ok\nerror in caf\xe9.c: failed\n"[..]].into_iter());
        assert_eq!(found[0].text, "error in caf\u{fffd}.c: failed");
    }

    #[test]
    fn ascii_in_utf16_matches() {
        assert_eq!(texts("^ok$", "n\0o\0\r\0\n\0o\0k\0\r\0\n\0"), ["ok"]);
    }

    #[test]
    fn a_match_never_spans_lines() {
        assert_eq!(texts(r"a\s+b", "a\nb\na b\n"), ["a b"]);
    }

    #[test]
    fn a_giant_line_is_searched_in_bounded_memory() {
        let mut scanner = Scanner::new("needle".into(), 0);
        for _ in 0..100 {
            assert_eq!(scanner.feed(&[b'x'; 50_000]), None);
            assert!(scanner.partial.len() <= 2 * WINDOW);
        }
        let text = scanner.feed(b"needle\n").unwrap().text;
        assert!(text.starts_with("…x") && text.ends_with("xneedle") && text.len() > QUOTED);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn matches_do_not_depend_on_how_the_bytes_were_split(
            pattern in select(vec!["ready", "^ready$", r"\bé\w*", r"y\s+r", r"\Aé", "[", "y.*é"]),
            parts in prop::collection::vec(
                select(vec!["rea", "dy", "ready", "é", " ", "\n", "\r\n", "\r", "\x1b[1m", "\x1b", "["]),
                0..40,
            ),
            size in 1..20usize,
        ) {
            let raw = parts.concat().into_bytes();
            let whole = scan(pattern, [&raw[..]].into_iter());
            prop_assert_eq!(&scan(pattern, raw.chunks(size)), &whole);
            prop_assert_eq!(&scan(pattern, raw.chunks(1)), &whole);
            let mut scanner = Scanner::new(pattern.into(), 0);
            let latest = raw.chunks(size).filter_map(|piece| scanner.feed_all(piece)).last();
            prop_assert_eq!(scanner.unfinished().or(latest), whole.last().cloned());
        }
    }
}
