//! Splitting raw output into characters and the controls that move or erase them.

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
        ESC => return escape(&raw[1..]).map(|(token, length)| (token, length + 1)),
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

/// The sequence whose ESC came just before `rest`.
fn escape(rest: &[u8]) -> Option<(Token, usize)> {
    let (is_csi, body) = match *rest.first()? {
        b'[' => (true, 1 + rest[1..].iter().position(|byte| !matches!(byte, 0x20..=0x3f))?),
        // A string ends at BEL, or at `ESC \`. Each is a token of its own.
        b']' | b'P' | b'X' | b'^' | b'_' => {
            let end = rest.iter().position(|byte| matches!(*byte, BEL | ESC | b'\r' | b'\n'))?;
            return Some((Token::Invisible, end));
        }
        b'7' => return Some((Token::Csi(b's', 0, 0), 1)),
        b'8' => return Some((Token::Csi(b'u', 0, 0), 1)),
        b'M' => return Some((Token::Csi(b'A', 1, 0), 1)),
        _ => (false, rest.iter().position(|byte| !matches!(byte, 0x20..=0x2f))?),
    };
    Some(match rest[body] {
        last @ 0x30..=0x7e if is_csi => (csi(last, &rest[1..body]), body + 1),
        0x30..=0x7e => (Token::Invisible, body + 1),
        _ => (Token::Invisible, body),
    })
}

fn csi(last: u8, parameters: &[u8]) -> Token {
    if !parameters.iter().all(|byte| matches!(byte, b'0'..=b'9' | b';')) {
        return Token::Invisible;
    }
    let digit = |sum: usize, byte: &u8| (sum * 10 + usize::from(byte - b'0')).min(u16::MAX.into());
    let mut numbers = parameters.split(|&byte| byte == b';').map(|it| it.iter().fold(0, digit));
    Token::Csi(last, numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
