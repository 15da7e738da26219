//! Splitting raw output into characters and the controls that move or erase them.

use tasks_core::scan::escape_len;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

/// One character or control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A character or a tab. Invalid UTF-8 is U+FFFD.
    Print(char),
    /// LF.
    LineFeed,
    /// A control sequence's final byte and its first two parameters, which are zero if left out.
    /// CR, backspace, `ESC 7` and `ESC 8` come as the sequences that do the same.
    Csi(u8, usize, usize),
    /// A control sequence with a prefix such as `?`: the prefix, the raw parameters and the final byte.
    Private(u8, &'a [u8], u8),
    /// The byte after the ESC of any other sequence of two bytes.
    Escape(u8),
    /// A control character that does not belong in text.
    Unprintable(char),
    /// Nothing that a reader of text would see: a title, a bell, a NUL.
    Invisible,
}

/// The first token and its length, or `None` if `raw` ends before the token does.
///
/// No sequence swallows a CR or LF, so a broken one costs at most the rest of its line.
pub fn next(raw: &[u8]) -> Option<(Token<'_>, usize)> {
    let token = match *raw.first()? {
        byte @ (b' '..=b'~' | b'\t') => Token::Print(byte.into()),
        b'\n' => Token::LineFeed,
        b'\r' => Token::Csi(b'G', 1, 0),
        0x08 => Token::Csi(b'D', 1, 0),
        // The last two switch character sets, and follow a colour reset on many terminals.
        0 | BEL | 0x0e | 0x0f => Token::Invisible,
        ESC => return escape_len(raw).map(|length| (escape(&raw[1..length]), length)),
        _ => return character(raw),
    };
    Some((token, 1))
}

/// The numbers in a sequence's parameters. One that is left out is zero.
pub(crate) fn numbers(parameters: &[u8]) -> impl Iterator<Item = usize> {
    let digit = |sum: usize, byte: &u8| (sum * 10 + usize::from(byte - b'0')).min(u16::MAX.into());
    parameters.split(|&byte| byte == b';').map(move |digits| digits.iter().fold(0, digit))
}

fn character(raw: &[u8]) -> Option<(Token<'_>, usize)> {
    let bytes = &raw[..raw.len().min(4)];
    match bytes.utf8_chunks().next()?.valid().chars().next() {
        Some(c) if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') => {
            Some((Token::Unprintable(c), c.len_utf8()))
        }
        Some(c) => Some((Token::Print(c), c.len_utf8())),
        None => {
            let length = str::from_utf8(bytes).err()?.error_len()?;
            Some((Token::Print(char::REPLACEMENT_CHARACTER), length))
        }
    }
}

/// What a whole sequence does, given without its ESC.
fn escape(sequence: &[u8]) -> Token<'_> {
    let are_numbers = |bytes: &[u8]| bytes.iter().all(|byte| matches!(byte, b'0'..=b'9' | b';'));
    match sequence {
        [b'[', prefix @ b'<'..=b'?', rest @ .., last @ 0x40..=0x7e] if are_numbers(rest) => {
            Token::Private(*prefix, rest, *last)
        }
        [b'[', parameters @ .., last @ 0x40..=0x7e] if are_numbers(parameters) => {
            let mut numbers = numbers(parameters);
            Token::Csi(*last, numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
        }
        b"7" => Token::Csi(b's', 0, 0),
        b"8" => Token::Csi(b'u', 0, 0),
        [byte] => Token::Escape(*byte),
        _ => Token::Invisible,
    }
}
