//! Splitting raw output into characters and the controls that move or erase them.

use tasks_core::scan::escape_len;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Print(char),
    LineFeed,
    /// A control sequence's final byte and its first two parameters, which are zero if left out.
    Csi(u8, usize, usize),
    /// Nothing that a reader of text would see: a colour, a title, a bell.
    Invisible,
}

/// The first token and its length, or `None` if `raw` ends before the token does.
///
/// No sequence swallows a CR or LF, so a broken one costs at most the rest of its line.
pub(super) fn next(raw: &[u8]) -> Option<(Token, usize)> {
    let token = match *raw.first()? {
        byte @ (b' '..=b'~' | b'\t') => Token::Print(byte.into()),
        b'\n' => Token::LineFeed,
        b'\r' => Token::Csi(b'G', 1, 0),
        0x08 => Token::Csi(b'D', 1, 0),
        // The last two switch character sets, and follow a colour reset on many terminals.
        BEL | 0x0e | 0x0f => Token::Invisible,
        ESC => return escape_len(raw).map(|length| (escape(&raw[1..length]), length)),
        _ => return character(raw),
    };
    Some((token, 1))
}

fn character(raw: &[u8]) -> Option<(Token, usize)> {
    let bytes = &raw[..raw.len().min(4)];
    let replaced = Token::Print(char::REPLACEMENT_CHARACTER);
    match bytes.utf8_chunks().next()?.valid().chars().next() {
        Some(c) if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') => {
            Some((replaced, c.len_utf8()))
        }
        Some(c) => Some((Token::Print(c), c.len_utf8())),
        None => Some((replaced, str::from_utf8(bytes).err()?.error_len()?)),
    }
}

/// What a whole sequence does, given without its ESC.
fn escape(sequence: &[u8]) -> Token {
    match sequence {
        [b'[', parameters @ .., last @ 0x40..=0x7e] => csi(*last, parameters),
        b"7" => Token::Csi(b's', 0, 0),
        b"8" => Token::Csi(b'u', 0, 0),
        b"M" => Token::Csi(b'A', 1, 0),
        _ => Token::Invisible,
    }
}

fn csi(last: u8, parameters: &[u8]) -> Token {
    if !parameters.iter().all(|byte| matches!(byte, b'0'..=b'9' | b';')) {
        return Token::Invisible;
    }
    let digit = |sum: usize, byte: &u8| (sum * 10 + usize::from(byte - b'0')).min(u16::MAX.into());
    let mut numbers = parameters.split(|&byte| byte == b';').map(|it| it.iter().fold(0, digit));
    Token::Csi(last, numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
