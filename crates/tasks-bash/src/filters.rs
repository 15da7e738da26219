//! Finding the filter in a pipeline that holds its output back.

/// Filters that collect kilobytes before they write to anything but a terminal, each with the
/// options that stop that and the way out.
const BUFFERING: [(&[&str], &[&str], &str); 6] = [
    (&["grep", "egrep", "fgrep", "rg"], &["--line-buffered", "-q"], "give it --line-buffered"),
    (&["sed"], &["-u", "--unbuffered"], "give it -u"),
    (&["jq"], &["--unbuffered"], "give it --unbuffered"),
    (&["perl"], &[], "set $|=1 in it"),
    (&["head"], &[], "leave it out"),
    (&["cut", "tr", "uniq", "nl", "fold"], &[], "put stdbuf -oL before it"),
];
/// Filters that print nothing until their input ends.
const COLLECTING: [&str; 5] = ["tail", "sort", "wc", "tac", "column"];
/// Words that may stand before a filter's name.
const WRAPPERS: [&str; 7] = ["{", "\\", "env", "timeout", "command", "nice", "time"];

/// Names the last filter in `command` that holds output back, and the way out.
pub(crate) fn output_delay(command: &str, on_terminal: bool) -> Option<String> {
    let command = without_here_documents(command);
    stages_after_pipes(&command).into_iter().rev().find_map(|(text, is_last)| {
        let is_before_name = |word: &&str| {
            WRAPPERS.contains(word) || word.contains('=') || word.starts_with(char::is_numeric)
        };
        let mut words = text.split_whitespace().skip_while(is_before_name);
        let name = words.next()?.trim_start_matches('(').rsplit('/').next()?;
        let words: Vec<_> = words.collect();
        if words.iter().any(|word| word.starts_with('>') && !word.starts_with(">&")) {
            return None;
        }
        let advice = way_out(name, &words, is_last, on_terminal)?;
        Some(format!("| {name} buffers its output, so lines may come late: {advice}"))
    })
}

/// `None` if this filter holds nothing back.
fn way_out(name: &str, words: &[&str], is_last: bool, on_terminal: bool) -> Option<String> {
    if COLLECTING.contains(&name) {
        return Some("leave it out, and use tail_lines or grep in read_output".to_owned());
    }
    if name.ends_with("awk") {
        // mawk collects its input too, even on a terminal.
        let is_prompt = words.iter().any(|word| word.ends_with("interactive"));
        let advice = "call fflush() in it, and give it -W interactive if it is mawk, as on Debian";
        return (!is_prompt).then(|| advice.to_owned());
    }
    let (_, options, advice) = BUFFERING.iter().find(|(names, ..)| names.contains(&name))?;
    let is_prompt =
        is_last && on_terminal || options.iter().any(|option| has_option(words, option));
    (!is_prompt).then(|| format!("{advice}{}", if is_last { ", or use pty" } else { "" }))
}

/// A short option may be one of several after a dash.
fn has_option(words: &[&str], option: &str) -> bool {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let has = |word: &&str| {
        *word == option || is_short(option) && is_short(word) && word.contains(&option[1..])
    };
    words.iter().copied().take_while(|&word| word != "--").any(|word| has(&word))
}

fn without_here_documents(command: &str) -> String {
    let mut end = None;
    let is_code = |line: &&str| {
        if end.is_some() {
            end.take_if(|end| *end == line.trim());
            return false;
        }
        let word = line.split_once("<<").and_then(|(_, rest)| rest.split_whitespace().next());
        let name = word.map(|word| word.trim_matches(['-', '\'', '"']).to_owned());
        end = name.filter(|name| name.starts_with(char::is_alphabetic));
        true
    };
    command.split_inclusive('\n').filter(is_code).collect()
}

/// The text of each command that follows a `|`, and whether it is the last of its pipeline.
/// Pipelines in quotes, comments and `$(…)` write nothing to the log, so they are left out.
fn stages_after_pipes(command: &str) -> Vec<(&str, bool)> {
    let (mut stages, mut start) = (Vec::new(), None);
    // The characters that will close what is open.
    let mut open = Vec::new();
    let (mut chars, mut before) = (command.char_indices().peekable(), ' ');
    while let Some((at, c)) = chars.next() {
        match (open.last(), c) {
            (Some(&closing), _) if c == closing => drop(open.pop()),
            (Some('\'' | '\n'), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '(') if before == '$' || open.last() == Some(&')') => open.push(')'),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '`') => open.push(c),
            (None, '#') if before.is_whitespace() => open.push('\n'),
            (None, '&') if before == '>' => {}
            (None, '\n') if start.is_some_and(|start| command[start..at].trim().is_empty()) => {}
            (None, '|' | ';' | '&' | '\n' | ')') => {
                let is_pipe = c == '|' && chars.next_if(|&(_, next)| next == '|').is_none();
                stages.extend(start.map(|start| (&command[start..at], !is_pipe)));
                let with_errors = is_pipe && chars.next_if(|&(_, next)| next == '&').is_some();
                start = is_pipe.then_some(at + 1 + usize::from(with_errors));
            }
            _ => {}
        }
        before = c;
    }
    stages.extend(start.map(|start| (&command[start..], true)));
    stages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_that_holds_output_back_is_named() {
        for (command, on_pipes, on_terminal) in [
            ("tail -f log | cut -d' ' -f2-", Some("cut"), None),
            ("make 2>&1 |\n /bin/grep -E 'a|b' | sed -u s/a/b/", Some("grep"), Some("grep")),
            ("(make |& sed 's/;/,/'); echo | tee log", Some("sed"), None),
            ("make | grep x | tail -5", Some("tail"), Some("tail")),
            ("make | grep --line-buffered x || sort", None, None),
            ("x=\"$(ls | sort)\"; echo 'a | tail' \\| wc # | tail", None, None),
            (
                "ls | wc -l >count; make | \\\n LC_ALL=C timeout 9 sed s/end-user//",
                Some("sed"),
                None,
            ),
            ("cat <<'END'\nit's\nEND\nmake | { awk '{print}'; }", Some("awk"), Some("awk")),
            ("make | sed -nu /a/p | stdbuf -oL cut -c1", None, None),
            ("make | tee log; tail -f log", None, None),
        ] {
            let named = |on_terminal| {
                Some(output_delay(command, on_terminal)?.split(' ').nth(1)?.to_owned())
            };
            assert_eq!(
                (named(false).as_deref(), named(true).as_deref()),
                (on_pipes, on_terminal),
                "{command}"
            );
        }
    }
}
