//! Finding and removing terminal escape sequences, fast enough to do on all output.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
/// "Shift in", which many terminals add to a colour reset.
const SI: u8 = 0x0f;

/// Appends `raw` to `plain` without its bells, NULs and escape sequences, even an unfinished last one.
///
/// No sequence swallows a CR or LF, so both texts have the same lines.
pub fn strip_escapes(mut raw: &[u8], plain: &mut Vec<u8>) {
    let start = plain.len();
    while let Some(at) = first_escape(raw) {
        plain.extend_from_slice(&raw[..at]);
        raw = &raw[at..];
        raw = &raw[if raw[0] == ESC { escape_len(raw).unwrap_or(raw.len()) } else { 1 }..];
    }
    plain.extend_from_slice(raw);
    if memchr::memchr(0, &plain[start..]).is_some() {
        let mut added = plain.split_off(start);
        added.retain(|&byte| byte != 0);
        plain.append(&mut added);
    }
}

/// Whether [`strip_escapes`] would remove anything.
pub(crate) fn has_escapes(raw: &[u8]) -> bool {
    first_escape(raw).is_some() || memchr::memchr(0, raw).is_some()
}

fn first_escape(raw: &[u8]) -> Option<usize> {
    memchr::memchr3(ESC, BEL, SI, raw)
}

/// The length of the escape sequence that `raw` begins with, or `None` if `raw` ends before it does.
///
/// A broken sequence ends before the first byte that does not belong in it.
#[doc(hidden)]
pub fn escape_len(raw: &[u8]) -> Option<usize> {
    let end_of =
        |from: usize, is_end: fn(&u8) -> bool| Some(from + raw[from..].iter().position(is_end)?);
    let last = match *raw.get(1)? {
        b'[' => end_of(2, |byte| !matches!(byte, 0x20..=0x3f))?,
        // A string ends before BEL, or before `ESC \`, which is a sequence of its own.
        b']' | b'P' | b'X' | b'^' | b'_' => {
            return end_of(2, |byte| matches!(*byte, BEL | ESC | b'\r' | b'\n'));
        }
        _ => end_of(1, |byte| !matches!(byte, 0x20..=0x2f))?,
    };
    Some(last + usize::from(matches!(raw[last], 0x30..=0x7e)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stripped(raw: &str) -> String {
        let mut plain = Vec::new();
        strip_escapes(raw.as_bytes(), &mut plain);
        String::from_utf8(plain).unwrap()
    }

    #[test]
    fn every_class_of_sequence_goes() {
        let raw =
            "\x1b[1;32ma\x1b[?25l\x1b]0;title\x07b\x1b]8;;url\x1b\\c\x1b(B\x1b=\x0f\x07\té\x1b[3";
        assert_eq!(stripped(raw), "abc\té");
    }

    #[test]
    fn a_broken_sequence_ends_with_its_line() {
        assert_eq!(stripped("a\x1b]0;title\nb\x1b[1\rc\x1b\nd"), "a\nb\rc\nd");
    }
}
