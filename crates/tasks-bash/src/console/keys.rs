//! From text and named keys to the bytes that an xterm would send.

use tasks_core::{Error, Input, Key, Result};
use tasks_terminal::Modes;

use crate::question::Prompt;

/// An [`Input`], ready to write.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Typed {
    pub(crate) strokes: Vec<Stroke>,
    /// How many times Ctrl-C was pressed, where that is to be sent as a signal.
    pub(crate) interrupts: usize,
}

/// What a program should get in one read: a text or a key, and perhaps then the end of input.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Stroke {
    pub(crate) bytes: Vec<u8>,
    pub(crate) eof: bool,
}

impl Typed {
    /// On a pipe Enter is LF, Ctrl-C is a signal and Ctrl-D ends the input. It is all one stroke.
    pub(crate) fn for_pipe(input: &Input) -> Result<Self> {
        let (mut stroke, mut interrupts) =
            (Stroke { bytes: input.text.clone().into(), eof: input.eof }, 0);
        for key in keys(input) {
            match key {
                Key::Enter => stroke.bytes.push(b'\n'),
                Key::Ctrl('c') => interrupts += 1,
                Key::Ctrl('d') => stroke.eof = true,
                key => stroke.bytes.extend(sequence(key, false)?.bytes()),
            }
        }
        Ok(Self { strokes: vec![stroke], interrupts })
    }

    /// On a terminal Enter is CR, and so is a line end that ends the text.
    pub(crate) fn for_terminal(input: &Input, modes: Modes, prompt: &Prompt) -> Result<Self> {
        let line =
            input.text.strip_suffix("\r\n").or_else(|| input.text.strip_suffix(['\n', '\r']));
        let keys: Vec<_> = line.map(|_| Key::Enter).into_iter().chain(keys(input)).collect();
        let (text, is_submitted) = (line.unwrap_or(&input.text), keys.first() == Some(&Key::Enter));
        let paste = modes.bracketed_paste.then(|| pasted(text, prompt, is_submitted)).flatten();
        let mut texts = vec![paste.unwrap_or_else(|| text.to_owned())];
        for key in keys {
            texts.push(sequence(key, modes.application_cursor)?);
        }
        let strokes = texts.into_iter().filter(|text| !text.is_empty());
        let strokes = strokes.map(|text| Stroke { bytes: text.into(), eof: false });
        let eof = input.eof.then_some(Stroke { bytes: Vec::new(), eof: true });
        Ok(Self { strokes: strokes.chain(eof).collect(), interrupts: 0 })
    }

    pub(crate) fn len(&self) -> usize {
        self.strokes.iter().map(|stroke| stroke.bytes.len()).sum()
    }

    /// Turns each Ctrl-C among the bytes into a signal.
    pub(crate) fn extract_interrupts(&mut self) {
        for stroke in &mut self.strokes {
            self.interrupts += stroke.bytes.extract_if(.., |byte| *byte == CTRL_C).count();
        }
    }

    pub(crate) fn has_ctrl_c(&self) -> bool {
        self.strokes.iter().any(|stroke| stroke.bytes.contains(&CTRL_C))
    }
}

/// A block of lines as a paste, in which a program neither completes at a tab nor indents. Other
/// text is typed: a single line, and text with control characters, which stand for keys.
fn pasted(text: &str, prompt: &Prompt, is_submitted: bool) -> Option<String> {
    let is_key = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    let (_, last_line) = text.rsplit_once('\n').filter(|_| !text.contains(is_key))?;
    // Readline asks for pastes on behalf of programs that then take all of one for a single command
    // or answer. They get lines one by one, unless that would spoil an indent.
    let Prompt { text: prompt, full_screen, .. } = prompt;
    let is_debugger = prompt.starts_with('(') && prompt.ends_with(')') && !prompt.contains(' ');
    let is_named = prompt.contains(char::is_alphabetic) && prompt.ends_with(['>', ':', '?']);
    let is_flat = !text.contains('\t') && !text.contains("\n ");
    if is_debugger || is_flat && (is_named || prompt == ">>>" || *full_screen) {
        return None;
    }
    // Python runs a pasted block at the next Enter only if its last line has ended.
    let is_whole = is_submitted && last_line.starts_with(|c: char| !c.is_whitespace());
    let end = if prompt == ">>>" && is_whole { "\r" } else { "" };
    Some(format!("\x1b[200~{}{end}\x1b[201~", text.replace("\r\n", "\r").replace('\n', "\r")))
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

    /// The strokes for a program that has printed this, with `|` between them.
    fn on_terminal(input: &Input, output: &str) -> String {
        let mut terminal = tasks_terminal::Terminal::new(Default::default(), 0);
        terminal.feed(output.as_bytes(), &mut drop);
        let strokes =
            Typed::for_terminal(input, terminal.modes(), &Prompt::on(&terminal)).unwrap().strokes;
        String::from_utf8(Vec::from_iter(strokes.into_iter().map(|it| it.bytes)).join(&b'|'))
            .unwrap()
    }

    #[test]
    fn enter_is_a_cr_of_its_own_on_a_terminal_and_lf_on_a_pipe() {
        for input in [Input::line("a\nb"), Input::text("a\nb\n"), Input::text("a\nb\r\n")] {
            assert_eq!(on_terminal(&input, ""), "a\nb|\r");
        }
        assert_eq!(Typed::for_pipe(&Input::line("a")).unwrap().strokes[0].bytes, b"a\n");
    }

    #[test]
    fn only_a_block_of_plain_lines_is_pasted() {
        let sent = |text| on_terminal(&Input::line(text), "\x1b[?2004h");
        assert_eq!(sent("a\r\n\tb\nc"), "\x1b[200~a\r\tb\rc\x1b[201~|\r");
        assert_eq!(sent("a\t"), "a\t|\r");
        assert_eq!(sent("ia\nb\x1b:wq"), "ia\nb\x1b:wq|\r");
    }

    #[test]
    fn the_prompt_decides_how_a_block_is_sent() {
        let sent = |prompt, text| on_terminal(&Input::line(text), &format!("\x1b[?2004h{prompt} "));
        assert_eq!(sent("(gdb)", "a\nb"), "a\nb|\r");
        assert_eq!(sent("sqlite>", "a\nb"), "a\nb|\r");
        assert_eq!(sent("me$", "a\nb"), "\x1b[200~a\rb\x1b[201~|\r");
        assert_eq!(sent(">>>", "a\n b\nc"), "\x1b[200~a\r b\rc\r\x1b[201~|\r");
        assert_eq!(sent(">>>", "if a:\n b"), "\x1b[200~if a:\r b\x1b[201~|\r");
    }

    #[test]
    fn keys_follow_the_mode_of_the_terminal() {
        let input = Input::keys([Key::Up, Key::F(1), Key::F(12), Key::Ctrl('['), Key::Alt('b')]);
        assert_eq!(on_terminal(&input, ""), "\x1b[A|\x1bOP|\x1b[24~|\x1b|\x1bb");
        assert!(on_terminal(&input, "\x1b[?1h").starts_with("\x1bOA"));
    }

    #[test]
    fn a_pipe_takes_ctrl_c_as_a_signal_and_ctrl_d_as_its_end() {
        let typed = Typed::for_pipe(&Input::keys([Key::Ctrl('c'), Key::Ctrl('d')])).unwrap();
        let end = Stroke { bytes: Vec::new(), eof: true };
        assert_eq!(typed, Typed { strokes: vec![end], interrupts: 1 });
    }

    #[test]
    fn a_key_that_no_keyboard_has_is_refused() {
        for key in [Key::F(0), Key::F(13), Key::Ctrl('é')] {
            assert!(
                Typed::for_terminal(&Input::keys([key]), Modes::default(), &Prompt::default())
                    .is_err()
            );
        }
    }
}
