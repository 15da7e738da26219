//! From a terminal's raw output to text that its parser takes in bounded memory.

/// The parser holds an OSC sequence, such as a window title, until it ends. No other kind grows.
const MAX_OSC_CHARS: usize = 1024;

/// Decodes UTF-8 across reads, and drops the excess of a long OSC sequence.
#[derive(Default)]
pub(super) struct Decoder {
    /// The last bytes, if they may be the start of a character.
    partial: Vec<u8>,
    state: State,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Other,
    AfterEscape,
    InOsc(usize),
}

impl Decoder {
    /// Appends to `text`. Bytes that are no UTF-8 become U+FFFD, which the parser ignores.
    pub(super) fn decode(&mut self, output: &[u8], text: &mut String) {
        let mut bytes = std::mem::take(&mut self.partial);
        bytes.extend_from_slice(output);
        let invalid_end = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.partial = bytes.split_off(bytes.len() - invalid_end);
        let decoded = String::from_utf8_lossy(&bytes);
        match self.state {
            State::Other if !decoded.contains('\x1b') => text.push_str(&decoded),
            _ => text.extend(decoded.chars().filter(|&c| self.keeps(c))),
        }
    }

    /// Follows the parser into and out of OSC sequences.
    fn keeps(&mut self, c: char) -> bool {
        const BEL: char = '\x07';
        const CAN: char = '\x18';
        const SUB: char = '\x1a';
        self.state = match (self.state, c) {
            (_, '\x1b') => State::AfterEscape,
            (State::Other, _) | (_, CAN | SUB) | (State::InOsc(_), BEL) => State::Other,
            (State::InOsc(MAX_OSC_CHARS), _) => return false,
            (State::InOsc(length), _) => State::InOsc(length + 1),
            (State::AfterEscape, ']') => State::InOsc(0),
            (State::AfterEscape, ' '..='~') => State::Other,
            (State::AfterEscape, _) => State::AfterEscape,
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(output: &[u8], read_size: usize) -> String {
        let (mut decoder, mut text) = (Decoder::default(), String::new());
        output.chunks(read_size).for_each(|read| decoder.decode(read, &mut text));
        text
    }

    #[test]
    fn characters_survive_any_split() {
        for read_size in 1..8 {
            assert_eq!(decoded("éa漢b🦀é".as_bytes(), read_size), "éa漢b🦀é");
            assert_eq!(decoded(b"a\xe6\xffb", read_size), "a\u{fffd}\u{fffd}b");
        }
    }

    #[test]
    fn an_osc_sequence_is_cut_however_it_begins_and_what_follows_it_is_kept() {
        let (long, cut) = ("x".repeat(9 * MAX_OSC_CHARS), "x".repeat(MAX_OSC_CHARS));
        for start in ["\x1b]", "\x1b\0\x7fé]", "\x1b[1\x1b]"] {
            for end in ["\x07", "\x1b\\", "\x18"] {
                let output = format!("{start}{long}{end}]{long}");
                assert!(decoded(output.as_bytes(), 100) == format!("{start}{cut}{end}]{long}"));
            }
        }
    }
}
