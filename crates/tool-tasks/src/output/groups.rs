//! The lines that a search found, with their cursors and the lines around them.

use std::ops::Range;

use tasks_core::Result;

use super::{Budget, Excerpt, Log, rows::Row};

/// How many cursors are given for lines that have no context.
const MAX_CURSORS: usize = 20;
/// What a group takes besides its lines: its cursor, and the tags around it.
const GROUP: Budget = Budget { bytes: 48, lines: 3 };

/// A line that matches.
pub(super) struct Hit {
    /// As the model gets it.
    pub(super) text: String,
    /// A read from here begins with it.
    pub(super) cursor: u64,
    pub(super) end: u64,
}

impl Hit {
    /// Adds lines as one block, after the cursors of the first.
    pub(super) fn list(hits: Vec<Self>, excerpt: &mut Excerpt) {
        let starts =
            Vec::from_iter(hits.iter().take(MAX_CURSORS).map(|hit| hit.cursor.to_string()));
        if !starts.is_empty() {
            let more = if starts.len() < hits.len() { ", …" } else { "" };
            excerpt.heading(format!("at cursor {}{more}", starts.join(", ")));
        }
        excerpt.output(hits.into_iter().map(|hit| hit.text).collect());
    }
}

/// A line to show, and its part of the log.
type Line = (Range<u64>, String);

impl Log<'_> {
    /// Adds as many hits as fit, each with `context` lines on both sides: the `last` ones, or else
    /// the first. In that case it returns the cursor of a hit that did not fit.
    pub(super) async fn groups(
        self,
        mut hits: Vec<Hit>,
        context: usize,
        last: bool,
        budget: Budget,
        excerpt: &mut Excerpt,
    ) -> Result<Option<u64>> {
        if last {
            hits.reverse();
        }
        let (mut lines, mut left, mut stopped_at) = (Vec::<Line>::new(), budget, None);
        let mut rows = Vec::new();
        for hit in hits {
            let (mut around, place) = self.around(&hit, context, budget, &mut rows).await?;
            let start = around[place].0.start;
            if lines.is_empty() {
                trim(&mut around, place, budget.less(GROUP));
            }
            let touches = |it: &Line| {
                lines.iter().any(|(span, _)| span.start <= it.0.end && it.0.start <= span.end)
            };
            let group =
                if around.iter().any(touches) { Budget { bytes: 0, lines: 0 } } else { GROUP };
            around.retain(|new| lines.iter().all(|old| old.0.start != new.0.start));
            let cost = size(&around).plus(group);
            if !left.holds(cost) && !lines.is_empty() {
                if last {
                    excerpt.remark("earlier matches do not fit with this much context".into());
                } else {
                    stopped_at = Some(start);
                }
                break;
            }
            left = left.less(cost);
            lines.extend(around);
        }
        lines.sort_by_key(|(span, _)| span.start);
        for group in lines.chunk_by(|earlier, line| earlier.0.end == line.0.start) {
            excerpt.heading(format!("at cursor {}", group[0].0.start));
            excerpt.output(group.iter().map(|(_, text)| text.as_str()).collect());
        }
        Ok(stopped_at)
    }

    /// A hit among its neighbours, and its place among them. `rows` are those of the last read,
    /// which often has the next hit too.
    async fn around(
        self,
        hit: &Hit,
        context: usize,
        budget: Budget,
        rows: &mut Vec<Row>,
    ) -> Result<(Vec<Line>, usize)> {
        let end = hit.end.min(self.task.output_len);
        let find =
            |rows: &[Row]| rows.iter().position(|it| it.span.start < end && end <= it.span.end);
        if find(rows).is_none_or(|place| place < context || place + context >= rows.len()) {
            let reach = budget.window() as u64;
            *rows = self.rows(end.saturating_sub(reach)..end + reach, false).await?;
        }
        // A line that is longer than the read has no neighbours in it.
        let Some(place) = find(rows) else {
            return Ok((vec![(hit.cursor..end, hit.text.clone())], 0));
        };
        let first = place.saturating_sub(context);
        let around = rows[first..].iter().take(place - first + 1 + context);
        let mut lines: Vec<_> = around.map(|row| (row.span.clone(), row.shown())).collect();
        lines[place - first].1.clone_from(&hit.text);
        Ok((lines, place - first))
    }
}

/// Drops the lines farthest from the one at `place` until the rest fit.
fn trim(lines: &mut Vec<Line>, mut place: usize, budget: Budget) {
    while lines.len() > 1 && !budget.holds(size(lines)) {
        if place >= lines.len() - 1 - place {
            lines.remove(0);
            place -= 1;
        } else {
            lines.pop();
        }
    }
}

fn size(lines: &[Line]) -> Budget {
    Budget { bytes: lines.iter().map(|(_, text)| text.len()).sum(), lines: lines.len() }
}
