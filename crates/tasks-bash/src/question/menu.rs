//! Reading the question from a screen whose program hides the cursor, as menus and text boxes do.

/// What may stand before the selected choice. A dot counts only where no arrow does, since it also
/// marks the choices that are switched on.
const POINTERS: [&[char]; 2] = [&['❯', '>', '›', '▸', '▶', '►', '→', '➜', '»'], &['●']];
/// What may stand before the question that is being asked.
const QUESTION_SIGNS: [char; 2] = ['?', '◆'];
/// How many rows are quoted when none is a selected choice.
const MAX_ROWS: usize = 8;

/// A row, split where its words begin.
#[derive(Clone, Copy)]
struct Row<'a> {
    signs: &'a str,
    words: &'a str,
}

impl<'a> Row<'a> {
    fn of(text: &'a str) -> Self {
        let start = text.find(char::is_alphanumeric).unwrap_or(text.len());
        Self { signs: &text[..start], words: text[start..].trim_end_matches(is_frame) }
    }

    fn indent(self) -> usize {
        self.signs.chars().count()
    }

    fn has(self, pointers: &[char]) -> bool {
        !self.words.is_empty() && self.signs.contains(pointers)
    }

    /// A hint such as "? for help" is no question.
    fn has_question_sign(self) -> bool {
        self.signs.contains(QUESTION_SIGNS)
            && !self.words.is_empty()
            && !self.words.starts_with("for ")
    }

    fn is_question(self) -> bool {
        self.has_question_sign() || self.words.ends_with(['?', ':'])
    }

    fn is_choice_beside(self, selected: Self) -> bool {
        !self.words.is_empty() && self.indent() == selected.indent() && !self.has_question_sign()
    }

    fn text(self) -> String {
        format!("{}{}", self.signs.trim_start_matches(is_frame), self.words)
    }
}

/// The question and the selected choice of a menu. Failing that, the last question and what follows
/// it, or else the last rows.
pub(super) fn question(rows: &[String]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| Row::of(row)).collect();
    // Earlier questions have been answered, and their menus may still show.
    let rows = &rows[rows.iter().rposition(|row| row.has_question_sign()).unwrap_or(0)..];
    let selected = |pointers| (0..rows.len()).rfind(|&at| is_selected(rows, at, pointers));
    let text = match POINTERS.into_iter().find_map(selected) {
        Some(at) => {
            let mut above = rows[..at].iter().rev().filter(|row| !row.words.is_empty());
            let is_title = |row: &&Row<'_>| row.is_question() || row.indent() < rows[at].indent();
            let title = above.find(is_title).map(|row| row.text()).unwrap_or_default();
            format!("{title} {}", rows[at].text())
        }
        None => {
            let texts: Vec<_> =
                rows.iter().map(|row| row.text()).filter(|it| !it.is_empty()).collect();
            let has_question = rows.first().is_some_and(|row| row.has_question_sign());
            let first = if has_question { 0 } else { texts.len().saturating_sub(MAX_ROWS) };
            texts[first..texts.len().min(first + MAX_ROWS)].join(" ")
        }
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether the row has a pointer, and is next to a choice that has none.
fn is_selected(rows: &[Row<'_>], at: usize, pointers: &[char]) -> bool {
    let mut beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|other| rows.get(other));
    rows[at].has(pointers) && beside.any(|row| row.is_choice_beside(rows[at]) && !row.has(pointers))
}

/// White space, and the characters that draw boxes.
fn is_frame(c: char) -> bool {
    c.is_whitespace() || ('─'..='╿').contains(&c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_menu_gives_its_question_and_its_selected_row() {
        let many: String = (1..20).map(|number| format!("  item {number}\n")).collect();
        for (screen, expected) in [
            (format!("log line\nPick one\n\n  first\n❯ second\n{many}"), "Pick one ❯ second"),
            (format!("? Framework\n{many}> last\n(? for help)"), "? Framework > last"),
            ("◇  Name:\n│  demo\n│\n◆  Variant:\n│  ○ TS\n│  ● JS\n└".into(), "◆ Variant: ● JS"),
            ("╭────╮\n│ Sure? │\n│ ❯ 1. Yes │\n│   2. No │\n╰────╯".into(), "Sure? ❯ 1. Yes"),
            ("? Use\n  ● lint\n❯ ○ test\n  ● docs\n  ○ ci".into(), "? Use ❯ ○ test"),
            ("> npx\n> create\n\n│\n◆  Name:\n│  demo█\n└".into(), "◆ Name: demo█"),
            ("> npx\n> create\n\nName: demo".into(), "> npx > create Name: demo"),
        ] {
            let rows: Vec<_> = screen.lines().map(String::from).collect();
            assert_eq!(question(&rows), expected);
        }
    }
}
