//! Removing terminal escape sequences, fast enough to do on all output.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
/// "Shift in", which many terminals add to a colour reset.
const SI: u8 = 0x0f;

/// Appends `raw` to `plain` without its bells and escape sequences, even an unfinished last one.
///
/// No sequence swallows a CR or LF, so both texts have the same lines.
pub fn strip_escapes(mut raw: &[u8], plain: &mut Vec<u8>) {
    while let Some(at) = first_escape(raw) {
        plain.extend_from_slice(&raw[..at]);
        raw = if raw[at] == ESC { after_sequence(&raw[at + 1..]) } else { &raw[at + 1..] };
    }
    plain.extend_from_slice(raw);
}

/// The offset of the first byte that [`strip_escapes`] removes.
pub(crate) fn first_escape(raw: &[u8]) -> Option<usize> {
    memchr::memchr3(ESC, BEL, SI, raw)
}

/// What follows the sequence whose ESC came just before `rest`.
fn after_sequence(mut rest: &[u8]) -> &[u8] {
    match rest {
        [b'[', tail @ ..] => {
            rest = tail;
            while let [0x20..=0x3f, tail @ ..] = rest {
                rest = tail;
            }
        }
        // A string ends at BEL, or at `ESC \`, which is a sequence of its own.
        [b']' | b'P' | b'X' | b'^' | b'_', tail @ ..] => {
            let end = tail.iter().position(|byte| matches!(*byte, BEL | ESC | b'\r' | b'\n'));
            let tail = &tail[end.unwrap_or(tail.len())..];
            return tail.strip_prefix(&[BEL]).unwrap_or(tail);
        }
        _ => {
            while let [0x20..=0x2f, tail @ ..] = rest {
                rest = tail;
            }
        }
    }
    match rest {
        [0x30..=0x7e, tail @ ..] => tail,
        _ => rest,
    }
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
