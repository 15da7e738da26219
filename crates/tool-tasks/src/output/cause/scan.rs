//! Finding the few places in a long log that are worth reading line by line.

use std::{iter::once, ops::Range, time::Duration};

use futures_util::{StreamExt, stream::FuturesOrdered};
use memchr::{memchr2, memrchr2};
use tasks_core::{Chunk, Result, Span, backend::offload, scan::strip_escapes};
use tokio::time::{Instant, timeout_at};

use super::{
    rank::{beginning_of, kind_of, text_of},
    sign::{Sign, body, sign_of, stems},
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
/// How far from a stem its line is read. Reads overlap by as much, so that no sign is split.
const MAX_LINE: usize = 512;
/// How many reads are under way at once, each searched on a thread of its own.
const READS_AT_ONCE: usize = 4;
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

    async fn places(self, from: u64) -> Result<(Vec<Place>, Option<u64>)> {
        let (deadline, mut places) = (Instant::now() + TIME_LIMIT, Places::default());
        let (mut reads, mut next, mut searched) = (FuturesOrdered::new(), from, from);
        loop {
            while reads.len() < READS_AT_ONCE && next < self.task.output_len {
                reads.push_back(async move {
                    let chunk = self.read(Span::at(next, Span::MAX)).await?;
                    offload(move || (chunk.end(), places_in(&chunk))).await
                });
                next += (Span::MAX - MAX_LINE) as u64;
            }
            let Ok(read) = timeout_at(deadline, reads.next()).await else {
                return Ok((places.0, Some(searched)));
            };
            let Some((end, found)) = read.transpose()? else { break };
            found.into_iter().for_each(|place| places.add(place));
            // A read that began in the gap of a capped log has ended far ahead.
            (searched, next) = (end, next.max(end.saturating_sub(MAX_LINE as u64)));
        }
        Ok((places.0, None))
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
