//! From text and named keys to the bytes that an xterm would send.

use tasks_core::{Error, Input, Key, Result};

/// An [`Input`], ready to write.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Typed {
    pub(crate) bytes: Vec<u8>,
    /// How many times Ctrl-C was pressed, where that is to be sent as a signal.
    pub(crate) interrupts: usize,
    pub(crate) eof: bool,
}

impl Typed {
    /// On a pipe Enter is LF, Ctrl-C is a signal and Ctrl-D ends the input.
    pub(crate) fn for_pipe(input: &Input) -> Result<Self> {
        let mut typed = Self { bytes: input.text.clone().into(), interrupts: 0, eof: input.eof };
        for key in keys(input) {
            match key {
                Key::Enter => typed.bytes.push(b'\n'),
                Key::Ctrl('c') => typed.interrupts += 1,
                Key::Ctrl('d') => typed.eof = true,
                key => typed.bytes.extend(sequence(key, false)?.bytes()),
            }
        }
        Ok(typed)
    }

    /// On a terminal Enter is CR, and so is a newline that ends the text. A program that sets
    /// `application_cursor` gets other bytes for the arrows.
    pub(crate) fn for_terminal(input: &Input, application_cursor: bool) -> Result<Self> {
        let line = input.text.strip_suffix("\r\n").or_else(|| input.text.strip_suffix('\n'));
        let mut text = line.map_or_else(|| input.text.clone(), |line| format!("{line}\r"));
        for key in keys(input) {
            text += &sequence(key, application_cursor)?;
        }
        Ok(Self { bytes: text.into(), interrupts: 0, eof: input.eof })
    }

    /// Turns each Ctrl-C among the bytes into a signal.
    pub(crate) fn extract_interrupts(&mut self) {
        self.interrupts += self.bytes.extract_if(.., |byte| *byte == CTRL_C).count();
    }

    pub(crate) fn has_ctrl_c(&self) -> bool {
        self.bytes.contains(&CTRL_C)
    }
}

const CTRL_C: u8 = 3;

fn keys(input: &Input) -> impl Iterator<Item = Key> {
    input.enter.then_some(Key::Enter).into_iter().chain(input.keys.iter().copied())
}

fn sequence(key: Key, application_cursor: bool) -> Result<String> {
    let cursor = |letter| format!("\x1b{}{letter}", if application_cursor { 'O' } else { '[' });
    let numbered = |number: u8| format!("\x1b[{number}~");
    Ok(match key {
        Key::Enter => "\r".into(),
        Key::Tab => "\t".into(),
        Key::BackTab => "\x1b[Z".into(),
        Key::Esc => "\x1b".into(),
        Key::Backspace => "\x7f".into(),
        Key::Up => cursor('A'),
        Key::Down => cursor('B'),
        Key::Right => cursor('C'),
        Key::Left => cursor('D'),
        Key::Home => cursor('H'),
        Key::End => cursor('F'),
        Key::Insert => numbered(2),
        Key::Delete => numbered(3),
        Key::PageUp => numbered(5),
        Key::PageDown => numbered(6),
        Key::F(n @ 1..=4) => format!("\x1bO{}", char::from(b'O' + n)),
        Key::F(n @ 5..=12) => numbered([15, 17, 18, 19, 20, 21, 23, 24][usize::from(n - 5)]),
        Key::Ctrl(letter @ ('@'..='_' | 'a'..='z')) => char::from(letter as u8 & 0x1f).into(),
        Key::Alt(letter) => format!("\x1b{letter}"),
        Key::Char(letter) => letter.into(),
        _ => return Err(Error::invalid(format!("a terminal has no key {key:?}; send it as text"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_terminal(input: &Input, application_cursor: bool) -> String {
        String::from_utf8(Typed::for_terminal(input, application_cursor).unwrap().bytes).unwrap()
    }

    #[test]
    fn enter_is_cr_on_a_terminal_and_lf_on_a_pipe() {
        for input in [Input::line("a\nb"), Input::text("a\nb\n"), Input::text("a\nb\r\n")] {
            assert_eq!(on_terminal(&input, false), "a\nb\r");
        }
        assert_eq!(Typed::for_pipe(&Input::line("a")).unwrap().bytes, b"a\n");
    }

    #[test]
    fn keys_follow_the_mode_of_the_terminal() {
        let input = Input::keys([Key::Up, Key::F(1), Key::F(12), Key::Ctrl('['), Key::Alt('b')]);
        assert_eq!(on_terminal(&input, false), "\x1b[A\x1bOP\x1b[24~\x1b\x1bb");
        assert!(on_terminal(&input, true).starts_with("\x1bOA"));
    }

    #[test]
    fn a_pipe_takes_ctrl_c_as_a_signal_and_ctrl_d_as_its_end() {
        let typed = Typed::for_pipe(&Input::keys([Key::Ctrl('c'), Key::Ctrl('d')])).unwrap();
        assert_eq!(typed, Typed { bytes: Vec::new(), interrupts: 1, eof: true });
    }

    #[test]
    fn a_key_that_no_keyboard_has_is_refused() {
        for key in [Key::F(0), Key::F(13), Key::Ctrl('é')] {
            assert!(Typed::for_terminal(&Input::keys([key]), false).is_err());
        }
    }
}
