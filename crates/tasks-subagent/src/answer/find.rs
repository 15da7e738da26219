//! Finding JSON in a model's prose.

use serde::de::IgnoredAny;

/// A part of an answer that seems meant as JSON. It may be broken.
pub(super) struct Candidate<'a> {
    pub(super) text: &'a str,
    /// Whether nothing follows it but a closing fence or a full stop.
    pub(super) is_last_word: bool,
}

/// The candidates in their order. None is inside another.
pub(super) fn candidates(answer: &str) -> Vec<Candidate<'_>> {
    let answer = answer.trim_start_matches('\u{feff}');
    let (mut clear, mut doubtful, mut at) = (Vec::new(), None, 0);
    while let Some(first) = answer[at..].chars().next() {
        let (before, rest) = answer.split_at(at);
        let begins_line =
            before.trim_end_matches([' ', '\t', '`']).chars().last().is_none_or(|it| it == '\n');
        let is_index = first == '[' && before.ends_with(char::is_alphanumeric);
        let may_begin = matches!(first, '{' | '[') && !is_index || begins_line;
        let Some(len) = may_begin.then(|| json_len(rest)).flatten() else {
            // Each of a run of the same character would otherwise be read to the run's end.
            at = answer.len() - rest.trim_start_matches(first).len();
            continue;
        };
        let (text, after) = rest.split_at(len);
        let is_last_word = after.chars().all(|it| it.is_whitespace() || "`.".contains(it));
        let ends_line = after
            .trim_start_matches([' ', '\t', '\r', '`'])
            .chars()
            .next()
            .is_none_or(|it| it == '\n');
        let candidate = Candidate { text, is_last_word };
        match first {
            _ if begins_line && ends_line => clear.push(candidate),
            '{' => clear.push(candidate),
            '[' if text.contains(['"', '{', ',']) => clear.push(candidate),
            // As in `see [1]`, or the box `[ ]` of a list.
            '[' => doubtful = is_last_word.then_some(candidate),
            _ => {}
        }
        at += len;
    }
    // It must not win over a clear one by coming last, nor lose to a draft.
    clear.extend(doubtful.map(|it| Candidate { is_last_word: false, ..it }));
    clear
}

/// The length of the JSON that `text` begins with, or of what is plainly broken JSON.
fn json_len(text: &str) -> Option<usize> {
    let is_bracketed = text.starts_with(['{', '[']);
    if !is_bracketed {
        let line = text.lines().next()?.trim_end_matches([' ', '\t', '`']);
        let is_json = !line.starts_with(char::is_whitespace)
            && serde_json::from_str::<IgnoredAny>(line).is_ok();
        return is_json.then_some(line.len());
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next()? {
        Ok(_) => Some(values.byte_offset()),
        Err(_) => {
            let inside =
                text.trim_start_matches(|it: char| "{[".contains(it) || it.is_whitespace());
            inside.starts_with('"').then(|| bracketed_len(text))
        }
    }
}

/// The length of broken JSON: up to the bracket that closes its first, or else all of it.
fn bracketed_len(text: &str) -> usize {
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string && depth == 1 => return at + 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
