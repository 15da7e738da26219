//! Spending a budget on the likely causes of a failure, and on the lines around them.

use super::{
    rank::{Facts, Rank, facts, is_unindented, rank},
    sign::{Sign, body, has_location},
};
use crate::output::{Budget, rows::Row};

/// Of a longer line, only this much around its sign is shown.
const LONG_CAUSE: usize = 700;
/// A longer line is not shown just for being near a cause.
const LONG_CONTEXT: usize = 400;
/// How many lines of one rank are [`Which::Early`].
const EARLY: usize = 6;
/// How far above an indented cause its heading is sought, such as the name of its file.
const HEADING_REACH: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Result,
    /// A notice has little room, and begins with the likeliest cause.
    Notice,
}

/// How many lines before and after a cause are shown with it.
#[derive(Clone, Copy)]
struct Reach(usize, usize);

const ALONE: Reach = Reach(0, 0);
const NEAR: Reach = Reach(3, 4);
const FAR: Reach = Reach(10, 14);
const AFTER_IN_NOTICE: usize = 8;

/// Chooses among the rows that are `unseen`. It returns them in order, and the budget that is left.
pub(super) fn choose(
    mut rows: Vec<Row>,
    is_unseen: impl Fn(&Row) -> bool,
    budget: Budget,
    purpose: Purpose,
) -> (Vec<Row>, Budget) {
    let lines: Vec<_> = rows.iter().map(|row| body(&row.text)).collect();
    let facts = facts(&lines);
    let mut ranked = rank(&lines, &facts);
    if purpose == Purpose::Notice {
        ranked = for_a_notice(&ranked, &facts);
    }
    for &(_, index) in &ranked {
        shorten(&mut rows[index], facts[index].offset, LONG_CAUSE.min(budget.bytes / 2));
    }
    let gap = match purpose {
        // A remark, and the tags around it.
        Purpose::Result => Budget { bytes: 64, lines: 3 },
        Purpose::Notice => Budget { bytes: "…\n".len(), lines: 1 },
    };
    let longest = LONG_CONTEXT.min(budget.bytes / 4);
    let is_shown = rows.iter().map(|row| !is_unseen(row)).collect();
    let mut choice =
        Choice { rows: &rows, facts: &facts, is_shown, left: budget.less(gap), longest, gap };
    for (index, mut reach) in steps(&ranked) {
        if purpose == Purpose::Notice {
            let before = choice.lines_that_place(index, reach.0.min(NEAR.0));
            reach = Reach(before, reach.1.min(AFTER_IN_NOTICE));
        }
        choice.take_around(index, reach, budget.bytes / 2);
    }
    choice.fill_short_gaps();
    let Choice { is_shown, left, .. } = choice;
    let chosen = rows.into_iter().zip(is_shown).filter(|(row, shown)| *shown && is_unseen(row));
    (chosen.map(|(row, _)| row).collect(), left)
}

/// The likeliest cause, and the errors and failures after it. If nothing says that it failed, a
/// line that is rare and no warning will do.
fn for_a_notice(ranked: &[(Rank, usize)], facts: &[Facts]) -> Vec<(Rank, usize)> {
    let ranked = ranked.iter().copied();
    let Some((best, lead)) = ranked.clone().next().filter(|&(rank, _)| rank < Rank::Hint) else {
        let will_do = |&(rank, index): &(Rank, usize)| {
            rank < Rank::Unusual && facts[index].sign != Sign::Warning && facts[index].is_rare()
        };
        return ranked.filter(will_do).take(1).collect();
    };
    ranked.filter(|&(rank, index)| rank < Rank::Hint && (index >= lead || rank == best)).collect()
}

/// Which lines of a rank a turn is for.
#[derive(Clone, Copy)]
enum Which {
    Last,
    /// The first few.
    Early,
    All,
}

/// The order in which the budget is spent, once the likeliest cause has its lines. Many lines of
/// one rank do not keep out the first of the next. The last error has an early turn, since it is
/// often the one that ended the program.
const TURNS: [(Rank, Which, Reach); 19] = [
    (Rank::Error, Which::Last, NEAR),
    (Rank::Error, Which::Early, NEAR),
    (Rank::Failure, Which::Early, NEAR),
    (Rank::Error, Which::Early, FAR),
    (Rank::Error, Which::All, NEAR),
    (Rank::OtherError, Which::Early, NEAR),
    (Rank::Failure, Which::Early, FAR),
    (Rank::Failure, Which::All, NEAR),
    (Rank::OtherFailure, Which::Early, NEAR),
    (Rank::Hint, Which::Early, NEAR),
    (Rank::OtherError, Which::Early, FAR),
    (Rank::OtherError, Which::All, ALONE),
    (Rank::OtherFailure, Which::All, ALONE),
    (Rank::Repeat, Which::Early, NEAR),
    (Rank::Warning, Which::Early, NEAR),
    (Rank::Unusual, Which::Early, NEAR),
    (Rank::Hint, Which::All, ALONE),
    (Rank::Warning, Which::All, ALONE),
    (Rank::Unusual, Which::All, ALONE),
];

/// The lines of all turns, in order, each with its reach.
fn steps(ranked: &[(Rank, usize)]) -> impl Iterator<Item = (usize, Reach)> {
    let likeliest = ranked.first().map(|&(_, index)| (index, FAR));
    likeliest.into_iter().chain(TURNS.into_iter().flat_map(|(rank, which, reach)| {
        let lines = ranked.iter().filter(move |it| it.0 == rank).map(|it| it.1);
        let lines: Vec<_> = match which {
            Which::Last => lines.max().into_iter().collect(),
            Which::Early => lines.take(EARLY).collect(),
            Which::All => lines.collect(),
        };
        lines.into_iter().map(move |index| (index, reach))
    }))
}

/// Cuts a long line to the part around `offset`. The rest becomes part of the gaps beside it.
fn shorten(row: &mut Row, offset: usize, max: usize) {
    if row.text.len() > max {
        let start =
            row.text.floor_char_boundary(if offset < max / 2 { 0 } else { offset - max / 4 });
        let end = row.text.floor_char_boundary(start + max);
        // Escapes take room in the log, so the true cursors may be a little later.
        let cursor = |offset: usize| (row.span.start + offset as u64).min(row.span.end - 1);
        row.span = cursor(start)..if end < row.text.len() { cursor(end) } else { row.span.end };
        row.text = row.text[start..end].to_owned();
    }
}

struct Choice<'a> {
    rows: &'a [Row],
    facts: &'a [Facts],
    is_shown: Vec<bool>,
    left: Budget,
    /// The longest line that is shown just for being near a cause.
    longest: usize,
    /// What one more gap costs.
    gap: Budget,
}

impl Choice<'_> {
    fn text(&self, index: usize) -> &str {
        body(&self.rows[index].text)
    }

    /// Takes a cause, and up to `bytes` of the lines that belong to it, the nearest first.
    fn take_around(&mut self, cause: usize, Reach(mut before, mut after): Reach, bytes: usize) {
        let floor = self.left.bytes.saturating_sub(bytes);
        if !self.take(cause) {
            return;
        }
        let heading = self.heading(cause).filter(|_| after > 0);
        let (mut first, mut last) = (cause, cause);
        while before + after > 0 && self.left.bytes >= floor {
            // A title belongs to the lines below it.
            let goes_down = after > 0 && self.belongs(last + 1, last) && !self.is_title(last + 1);
            (last, after) =
                if goes_down && self.take(last + 1) { (last + 1, after - 1) } else { (last, 0) };
            let goes_up =
                before > 0 && first > 0 && !self.is_title(first) && self.belongs(first - 1, first);
            (first, before) =
                if goes_up && self.take(first - 1) { (first - 1, before - 1) } else { (first, 0) };
        }
        if let Some(heading) = heading {
            self.take(heading);
        }
    }

    /// How many of the `most` lines above a cause it takes to say where it is, or what failed.
    fn lines_that_place(&self, cause: usize, most: usize) -> usize {
        let places = |index: usize| {
            self.facts[index].sign >= Sign::Failure || has_location(self.text(index))
        };
        (1..=most.min(cause)).rfind(|distance| places(cause - distance)).unwrap_or(0)
    }

    /// Whether a line has words between two rules, as `____ test_total ____` has.
    fn is_title(&self, index: usize) -> bool {
        let text = self.text(index).trim();
        let is_rule = |rule: &&str| text.starts_with(rule) && text.ends_with(rule);
        ["__", "=="].iter().any(is_rule) && text.contains(char::is_alphabetic)
    }

    /// Whether a line may be about the same thing as its neighbour.
    fn belongs(&self, index: usize, neighbour: usize) -> bool {
        let (Some(row), other) = (self.rows.get(index), &self.rows[neighbour]) else {
            return false;
        };
        let (facts, text) = (self.facts[index], self.text(index));
        let is_about_it = match facts.sign {
            Sign::Pass => false,
            Sign::Warning => !facts.is_routine(),
            Sign::Failure | Sign::Error => true,
            // The frames of a traceback and the rules between sections are common too.
            Sign::Plain | Sign::Hint => {
                !facts.is_routine()
                    || !is_unindented(text)
                    || has_location(text)
                    || !text.starts_with(|c: char| c.is_alphanumeric() || c == '[')
            }
        };
        is_about_it && row.text.len() <= self.longest && (row.follows(other) || other.follows(row))
    }

    /// The line that an indented cause stands under, if the cause has no location of its own.
    fn heading(&self, cause: usize) -> Option<usize> {
        let text = self.text(cause);
        if is_unindented(text) || has_location(text) {
            return None;
        }
        let above = (cause.saturating_sub(HEADING_REACH)..cause).rev();
        let mut above = above.take_while(|&index| self.rows[index + 1].follows(&self.rows[index]));
        let heading = above.find(|&index| is_unindented(self.text(index)))?;
        let (facts, text) = (self.facts[heading], self.text(heading));
        // The names of files are all of one kind.
        let is_fit = facts.sign != Sign::Pass && !(facts.is_routine() && text.contains(' '));
        (is_fit && text.len() <= self.longest).then_some(heading)
    }

    /// Shows the lines that take less room than the remark on their gap would.
    fn fill_short_gaps(&mut self) {
        let shown: Vec<_> = (0..self.rows.len()).filter(|&index| self.is_shown[index]).collect();
        for pair in shown.windows(2) {
            let between = pair[0] + 1..pair[1];
            let bytes = self.rows[pair[1]].span.start.saturating_sub(self.rows[pair[0]].span.end);
            let size = Budget { bytes: bytes as usize, lines: between.len() };
            if self.gap.holds(size) {
                self.is_shown[between].fill(true);
            }
        }
    }

    /// Shows a line if there is room, and says whether it is shown.
    fn take(&mut self, index: usize) -> bool {
        if self.is_shown[index] {
            return true;
        }
        let row = &self.rows[index];
        let joins_previous =
            index > 0 && self.is_shown[index - 1] && row.follows(&self.rows[index - 1]);
        let joins_next =
            self.rows.get(index + 1).is_some_and(|it| it.follows(row) && self.is_shown[index + 1]);
        let line = Budget { bytes: row.shown().len(), lines: 1 };
        let cost = if joins_previous || joins_next { line } else { line.plus(self.gap) };
        if self.left.holds(cost) {
            (self.left, self.is_shown[index]) = (self.left.less(cost), true);
        }
        self.is_shown[index]
    }
}
