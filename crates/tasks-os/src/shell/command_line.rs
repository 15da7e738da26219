//! Windows gives a program one line, which the program splits into words by its own rules.

use tasks_core::{Error, Result};

/// For the rules of the C runtime, which nearly all programs follow.
pub(crate) fn for_program(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| quote(word))).join(" ")
}

/// There a backslash is special only before a quote.
pub(super) fn quote(word: &str) -> String {
    if !word.is_empty() && !word.contains([' ', '\t', '\n', '"']) {
        return word.into();
    }
    let (mut quoted, mut backslashes) = (String::from('"'), 0);
    for character in word.chars() {
        if character == '"' {
            quoted += &r"\".repeat(backslashes + 1);
        }
        backslashes = if character == '\\' { backslashes + 1 } else { 0 };
        quoted.push(character);
    }
    quoted + &r"\".repeat(backslashes) + "\""
}

/// For Git Bash. It expands patterns outside quotes, and takes any backslash inside them for an escape.
pub(crate) fn for_msys(words: &[String]) -> String {
    let quote = |word: &String| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""));
    [format!("\"{}\"", words[0])]
        .into_iter()
        .chain(words[1..].iter().map(quote))
        .collect::<Vec<_>>()
        .join(" ")
}

/// For cmd, which takes all that is between the first and the last quote after `/c` as it is.
pub(crate) fn for_cmd(words: &[String]) -> String {
    match words {
        [.., flag, text] if flag.eq_ignore_ascii_case("/c") || flag.eq_ignore_ascii_case("/k") => {
            format!("{} \"{text}\"", for_program(&words[..words.len() - 1]))
        }
        _ => for_program(words),
    }
}

/// For cmd, to run a batch file with these arguments. A batch file puts an argument into its own text
/// as it is, so some characters cannot be passed safely.
pub(crate) fn for_script(words: &[String]) -> Result<String> {
    if words.iter().any(|word| word.contains(['"', '%', '\r', '\n'])) {
        return Err(Error::invalid(format!(
            "{} is a batch file, which cannot be given a quote, % or a line break; name the program that it runs",
            words[0]
        )));
    }
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || r"-_./\:@+".contains(it))
    };
    let quote = |word: &String| match is_plain(word) {
        true => word.clone(),
        false => format!("\"{word}{}\"", &word[word.trim_end_matches('\\').len()..]),
    };
    Ok(format!("cmd.exe /d /v:off /s /c \"{}\"", Vec::from_iter(words.iter().map(quote)).join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words<const N: usize>(words: [&str; N]) -> [String; N] {
        words.map(String::from)
    }

    #[test]
    fn each_kind_of_program_gets_its_own_quoting() {
        let given = words([r"C:\a b\x.exe", r"c\\d", r#"e\"f"#, r"g h\", "", "*"]);
        assert_eq!(for_program(&given), r#""C:\a b\x.exe" c\\d "e\\\"f" "g h\\" "" *"#);
        assert_eq!(for_msys(&given), r#""C:\a b\x.exe" "c\\\\d" "e\\\"f" "g h\\" "" "*""#);
        assert_eq!(
            for_cmd(&words(["cmd", "/s", "/C", r#"echo "a b""#])),
            r#"cmd /s /C "echo "a b"""#
        );
    }

    #[test]
    fn a_batch_file_gets_no_argument_that_cmd_would_run() {
        let line = for_script(&words([r"C:\npx.cmd", "-y", "a&b"])).unwrap();
        assert_eq!(line, r#"cmd.exe /d /v:off /s /c "C:\npx.cmd -y "a&b"""#);
        for argument in ["%PATH%", "\"&calc", "a\nb"] {
            assert!(for_script(&words(["x.cmd", argument])).is_err(), "{argument}");
        }
    }
}
