//! Named keys. The producer decides which bytes they become.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::excerpt};

/// A key to press.
///
/// ```
/// # use tasks_core::Key;
/// for name in ["ctrl-c", "C-c", "^C", "Ctrl+C"] {
///     assert_eq!(name.parse(), Ok(Key::Ctrl('c')));
/// }
/// assert_eq!("PageDown".parse(), Ok(Key::PageDown));
/// assert!("hyper".parse::<Key>().unwrap_err().to_string().contains("enter, tab"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "most variants are the name on the key")]
pub enum Key {
    Enter,
    Tab,
    /// Shift and Tab.
    BackTab,
    Esc,
    Backspace,
    Delete,
    Insert,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
    /// `F1` to `F12`.
    F(u8),
    /// Ctrl with a lower-case letter or one of `@[\]^_`.
    Ctrl(char),
    /// Alt with a character.
    Alt(char),
    /// One character, with no Enter after it.
    Char(char),
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let plain = only_char(text).or_else(|| only_char(text.trim())).map(Self::Char);
        plain.or_else(|| named(&name)).or_else(|| chord(&name)).ok_or_else(|| {
            Error::invalid(format!(
                "unknown key {:?}; use enter, tab, shift-tab, esc, space, backspace, delete, \
                 insert, up, down, left, right, home, end, pageup, pagedown, f1 to f12, \
                 ctrl-c and the like, alt-b and the like, or one character",
                excerpt(text)
            ))
        })
    }
}

fn named(name: &str) -> Option<Key> {
    Some(match name.replace(['-', '_', '+', ' '], "").as_str() {
        "enter" | "return" => Key::Enter,
        "tab" => Key::Tab,
        "shifttab" | "backtab" | "btab" => Key::BackTab,
        "esc" | "escape" => Key::Esc,
        "space" => Key::Char(' '),
        "backspace" | "bspace" => Key::Backspace,
        "delete" | "del" => Key::Delete,
        "insert" => Key::Insert,
        "up" | "arrowup" => Key::Up,
        "down" | "arrowdown" => Key::Down,
        "left" | "arrowleft" => Key::Left,
        "right" | "arrowright" => Key::Right,
        "home" => Key::Home,
        "end" => Key::End,
        "pageup" | "pgup" => Key::PageUp,
        "pagedown" | "pgdn" => Key::PageDown,
        "ctrlspace" => Key::Ctrl('@'),
        other => Key::F(other.strip_prefix('f')?.parse().ok().filter(|n| (1..=12).contains(n))?),
    })
}

fn chord(name: &str) -> Option<Key> {
    let (modifier, key) = match name.strip_prefix('^') {
        Some(key) => ("ctrl", key),
        None => name.split_once(['-', '+', '_', ' '])?,
    };
    match (modifier, only_char(key)?) {
        ("ctrl" | "control" | "c", key @ ('a'..='z' | '@' | '['..='_')) => Some(Key::Ctrl(key)),
        ("alt" | "meta" | "m", key) => Some(Key::Alt(key)),
        _ => None,
    }
}

fn only_char(text: &str) -> Option<char> {
    text.parse().ok()
}
