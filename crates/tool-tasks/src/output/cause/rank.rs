//! Which lines of a log are most likely the cause of its failure.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use super::sign::{Sign, has_location, is_failed_test, sign_of};

/// How many words make the kind of a line.
const KIND_WORDS: usize = 5;
/// A kind with at least this many lines is routine output, such as progress.
const ROUTINE: usize = 12;
/// How many lines from an error the verdicts of the tests around it are sought.
const VERDICT_REACH: usize = 30;

/// What is known of one line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    pub(super) sign: Sign,
    /// Where in the line its sign shows.
    pub(super) offset: usize,
    /// Equal for lines that differ only in names, paths and numbers.
    kind: u64,
    /// How many lines are of its kind.
    count: usize,
}

impl Facts {
    pub(super) fn is_routine(self) -> bool {
        self.count >= ROUTINE
    }

    pub(super) fn is_rare(self) -> bool {
        self.count <= 2
    }
}

/// How soon a line is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Rank {
    /// The first of its kind.
    Error,
    Failure,
    /// A later one of its kind, about something else.
    OtherError,
    OtherFailure,
    Hint,
    /// An error that differs from an earlier one only in its numbers, such as its line's.
    Repeat,
    /// These two count only in a log with no error.
    Warning,
    Unusual,
}

pub(super) fn facts(lines: &[&str]) -> Vec<Facts> {
    let of_line = |line: &&str| {
        let (sign, offset) = sign_of(line);
        Facts { sign, offset, kind: kind_of(line, sign), count: 0 }
    };
    let mut facts: Vec<_> = lines.iter().map(of_line).collect();
    let counts = count(facts.iter().map(|it| it.kind));
    facts.iter_mut().for_each(|it| it.count = counts[&it.kind]);
    facts
}

/// The lines that are worth showing, by their indexes, the most likely cause first.
pub(super) fn rank(lines: &[&str], facts: &[Facts]) -> Vec<(Rank, usize)> {
    let mut ranked = in_order_of_the_log(lines, &signs_in_context(facts), facts);
    if ranked.iter().any(|&(rank, _)| rank == Rank::Error) {
        ranked.retain(|&(rank, _)| rank < Rank::Warning);
    }
    // Errors that begin alike are often echoes, and where tests fail, an error that is neither
    // theirs nor a compiler's may be one that a passing test has logged. A lesser line that comes
    // again and again is part of the routine.
    let is_of_a_test = |index| follows_failed_test(lines, facts, index);
    let do_tests_fail =
        ranked.iter().any(|&(rank, index)| rank == Rank::Error && is_of_a_test(index))
            && facts.iter().any(|it| it.sign == Sign::Pass);
    let mut beginnings = HashSet::new();
    let mut doubts = |(rank, index): (Rank, usize)| match rank {
        Rank::Error => {
            let is_stray = do_tests_fail && !is_of_a_test(index) && !has_location(lines[index]);
            (is_stray, !beginnings.insert((is_stray, beginning_of(lines[index]))))
        }
        _ => (!facts[index].is_rare(), false),
    };
    let mut ranked: Vec<_> = ranked.into_iter().map(|it| (it.0, doubts(it), it.1)).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(rank, _, index)| (rank, index)).collect()
}

/// Whether the nearest verdict above a line is that a test failed.
fn follows_failed_test(lines: &[&str], facts: &[Facts], index: usize) -> bool {
    let above = (0..=index).rev().take(2 * VERDICT_REACH);
    let mut above = above.take_while(|&index| facts[index].sign != Sign::Pass);
    above.any(|index| is_failed_test(lines[index]))
}

/// Each line's sign, lowered if a test that passes has logged it.
fn signs_in_context(facts: &[Facts]) -> Vec<Sign> {
    let is_logged =
        |&index: &usize| facts[index].sign >= Sign::Failure && is_between_passes(facts, index);
    let logged = count((0..facts.len()).filter(is_logged).map(|index| facts[index].kind));
    let lowered = |(index, it): (usize, &Facts)| match it.sign {
        _ if !it.is_rare() && logged.get(&it.kind).is_some_and(|&times| times * 2 > it.count) => {
            Sign::Hint
        }
        Sign::Error if is_logged(&index) => Sign::Failure,
        sign => sign,
    };
    facts.iter().enumerate().map(lowered).collect()
}

fn in_order_of_the_log(lines: &[&str], signs: &[Sign], facts: &[Facts]) -> Vec<(Rank, usize)> {
    let (mut kinds, mut texts, mut ranked) = (HashSet::new(), HashSet::new(), Vec::new());
    let first_words = count(lines.iter().filter_map(|line| words(line).next()));
    let is_unusual = |line| words(line).next().is_some_and(|word| first_words[word] == 1);
    for (index, (line, &sign)) in lines.iter().zip(signs).enumerate() {
        let is_new_kind = kinds.insert((sign, facts[index].kind));
        let is_new_text = sign >= Sign::Failure && texts.insert((sign, text_of(line)));
        let rank = match sign {
            Sign::Error if is_new_kind => Rank::Error,
            Sign::Error if is_new_text => Rank::OtherError,
            Sign::Error if has_location(line) => Rank::Repeat,
            Sign::Failure if is_new_kind => Rank::Failure,
            Sign::Failure if is_new_text => Rank::OtherFailure,
            Sign::Hint if is_new_kind => Rank::Hint,
            Sign::Warning if is_new_kind => Rank::Warning,
            Sign::Plain if is_unusual(line) => Rank::Unusual,
            _ => continue,
        };
        ranked.push((rank, index));
    }
    ranked
}

pub(super) fn is_unindented(line: &str) -> bool {
    line.starts_with(|c: char| !c.is_whitespace())
}

/// Whether the nearest verdicts on both sides are passes. A test that passes may log an error.
fn is_between_passes(facts: &[Facts], index: usize) -> bool {
    let is_pass = |side: &mut dyn Iterator<Item = &Facts>| {
        let is_verdict = |it: &&Facts| {
            it.sign == Sign::Pass || it.sign == Sign::Failure && it.kind != facts[index].kind
        };
        side.take(VERDICT_REACH).find(is_verdict).is_some_and(|it| it.sign == Sign::Pass)
    };
    is_pass(&mut facts[..index].iter().rev()) && is_pass(&mut facts[index + 1..].iter())
}

pub(super) fn kind_of(line: &str, sign: Sign) -> u64 {
    // A line with no words is known by its punctuation.
    let marks = line.matches(|c: char| !c.is_alphanumeric()).take(2 * KIND_WORDS);
    let has_words = words(line).next().is_some();
    sign as u64 ^ if has_words { hash(words(line).take(KIND_WORDS)) } else { hash(marks) }
}

/// Equal for lines that differ only in their numbers.
pub(super) fn text_of(line: &str) -> u64 {
    let pieces = line.split(|c: char| c.is_ascii_digit() || c.is_whitespace());
    hash(pieces.filter(|piece| !piece.is_empty()))
}

/// Equal for lines whose first two words are.
pub(super) fn beginning_of(line: &str) -> u64 {
    hash(words(line).take(2))
}

/// The words of a line that are no name, path, number or quotation.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split_whitespace().map(|word| word.trim_matches([':', ',', '.', '[', ']']));
    words.filter(|word| !word.is_empty() && word.chars().all(|c| c.is_alphabetic() || c == '-'))
}

fn hash<'a>(words: impl Iterator<Item = &'a str>) -> u64 {
    let mut hasher = DefaultHasher::new();
    words.for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

fn count<T: Hash + Eq>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
