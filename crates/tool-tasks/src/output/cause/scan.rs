//! Finding the few places in a long log that are worth reading line by line.

use std::{iter::once, ops::Range, time::Duration};

use futures_util::future::try_join_all;
use memchr::{memchr2, memrchr2};
use tasks_core::{
    Chunk, Observe, Pattern, Result, Seek, Span, backend::offload, scan::strip_escapes,
};
use tokio::time::{Instant, timeout_at};

use super::{
    rank::{beginning_of, kind_of, text_of},
    sign::{STEMS, Sign, body, sign_of, stems},
};
use crate::output::{Log, rows::Row};

/// Up to this much output is read whole. Of more, so is this much at its end.
const READ_WHOLE: u64 = Span::MAX as u64;
const READ_AT_END: u64 = 64 << 10;
/// How much is read on each side of a place.
const AROUND: u64 = 4 << 10;
/// How many places are kept for errors, and as many for failures.
const FIRST_PLACES: usize = 32;
const LAST_PLACES: usize = 16;
/// How many of them may have each part of their [`Place::likeness`] in common.
const MAX_ALIKE: [usize; 3] = [1, 4, 10];
/// How far from a stem its line is read.
const MAX_LINE: usize = Seek::MARGIN;
/// How many parts of a log are searched at once.
const PARTS: u64 = 4;
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// A line that says that something failed.
struct Place {
    cursor: u64,
    sign: Sign,
    /// Its text without numbers, its kind and its first words.
    likeness: [u64; 3],
}

#[derive(Default)]
struct Places(Vec<Place>);

impl Places {
    /// Keeps the first and the last places of each sign, and only a few that are alike.
    fn add(&mut self, new: Place) {
        let same_sign = || self.0.iter().enumerate().filter(|(_, it)| it.sign == new.sign);
        let alike = |way: usize| {
            same_sign().filter(|(_, it)| it.likeness[way] == new.likeness[way]).count()
        };
        if MAX_ALIKE.iter().enumerate().any(|(way, &max)| alike(way) >= max) {
            return;
        }
        let is_full = same_sign().count() == FIRST_PLACES + LAST_PLACES;
        if let Some((index, _)) = same_sign().nth(FIRST_PLACES).filter(|_| is_full) {
            self.0.remove(index);
        }
        self.0.push(new);
    }
}

impl Log<'_> {
    /// The lines from the cursor `from` on that may explain a failure, with those around them, and
    /// the cursor at which time ran out, if it did.
    pub(super) async fn rows_worth_reading(self, from: u64) -> Result<(Vec<Row>, Option<u64>)> {
        let len = self.task.output_len;
        if len.saturating_sub(from) <= READ_WHOLE {
            return Ok((self.rows(from..len, true).await?, None));
        }
        let (places, stopped_at) = self.places(from).await?;
        let around = |it: Place| it.cursor.saturating_sub(AROUND).max(from)..it.cursor + AROUND;
        let mut spans: Vec<_> =
            places.into_iter().map(around).chain(once(len - READ_AT_END..len)).collect();
        spans.sort_by_key(|span| span.start);
        let mut rows = Vec::new();
        for span in joined(spans) {
            rows.extend(self.rows(span.clone(), span.start == from).await?);
        }
        Ok((rows, stopped_at))
    }

    /// Searches the parts of the log side by side.
    async fn places(self, from: u64) -> Result<(Vec<Place>, Option<u64>)> {
        let (deadline, len) = (Instant::now() + TIME_LIMIT, self.task.output_len);
        let size = (len - from).div_ceil(PARTS);
        let parts = (0..PARTS).map(|part| from + part * size..len.min(from + (part + 1) * size));
        let searched = try_join_all(parts.map(|part| self.places_of_part(part, deadline))).await?;
        let (mut places, mut stopped_at) = (Places::default(), None);
        for (found, stop) in searched {
            found.0.into_iter().for_each(|place| places.add(place));
            stopped_at = stopped_at.or(stop);
        }
        Ok((places.0, stopped_at))
    }

    async fn places_of_part(
        self,
        part: Range<u64>,
        deadline: Instant,
    ) -> Result<(Places, Option<u64>)> {
        let (mut places, mut cursor) = (Places::default(), part.start);
        let patterns = Vec::from(STEMS.map(Pattern::new));
        while cursor < part.end {
            let mut query = Observe::default().read(Span::at(cursor, Span::MAX));
            query.seek = Some(Seek::new(patterns.clone(), part.end));
            let Ok(seen) = timeout_at(deadline, self.tasks.observe(&self.task.id, query)).await
            else {
                return Ok((places, Some(cursor)));
            };
            let chunk = seen?.output;
            let end = chunk.end();
            offload(move || places_in(&chunk)).await?.into_iter().for_each(|it| places.add(it));
            // The next read overlaps this one, so that no sign is split.
            let next = end.saturating_sub(MAX_LINE as u64);
            cursor = if next > cursor { next } else { end.max(cursor + MAX_LINE as u64) };
        }
        Ok((places, None))
    }
}

/// The lines that have a stem, in order.
fn lines_with_stems(raw: &[u8]) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    for group in stems() {
        let mut at = 0;
        while let Some(stem) = group.find_at(raw, at) {
            let from = stem.start().saturating_sub(MAX_LINE).max(at);
            let after = &raw[stem.end()..raw.len().min(stem.end() + MAX_LINE)];
            let start =
                from + memrchr2(b'\n', b'\r', &raw[from..stem.start()]).map_or(0, |it| it + 1);
            at = stem.end() + memchr2(b'\n', b'\r', after).unwrap_or(after.len());
            lines.push(start..at);
        }
    }
    lines.sort_by_key(|line| line.start);
    lines.dedup();
    lines
}

fn places_in(chunk: &Chunk) -> Vec<Place> {
    let (mut places, mut plain) = (Places::default(), Vec::new());
    for Range { start, end } in lines_with_stems(&chunk.bytes) {
        plain.clear();
        strip_escapes(&chunk.bytes[start..end], &mut plain);
        let line = String::from_utf8_lossy(&plain);
        let line = body(&line);
        if let (sign @ (Sign::Error | Sign::Failure), _) = sign_of(line) {
            let likeness = [text_of(line), kind_of(line, sign), beginning_of(line)];
            places.add(Place { cursor: chunk.start + start as u64, sign, likeness });
        }
    }
    places.0
}

/// Sorted spans, with those that overlap made one.
fn joined(spans: Vec<Range<u64>>) -> Vec<Range<u64>> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => joined.push(span),
        }
    }
    joined
}
