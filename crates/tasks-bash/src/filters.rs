//! Finding the filter in a pipeline that holds its output back.

/// Filters that collect kilobytes before they write to anything but a terminal, each with the
/// options that stop that and the way out.
const BUFFERING: [(&[&str], &[&str], &str); 7] = [
    (&["grep", "egrep", "fgrep", "rg"], &["--line-buffered", "-q"], "give it --line-buffered"),
    (&["sed"], &["-u", "--unbuffered"], "give it -u"),
    (&["awk", "gawk", "mawk"], &["fflush", "interactive"], "call fflush() in it"),
    (&["jq"], &["--unbuffered"], "give it --unbuffered"),
    (&["perl"], &["$|"], "set $|=1 in it"),
    (&["head"], &[], "leave it out"),
    (&["cut", "tr", "uniq", "nl", "fold"], &[], "put stdbuf -oL before it"),
];
/// Filters that print nothing until their input ends.
const COLLECTING: [&str; 5] = ["tail", "sort", "wc", "tac", "column"];

/// Names a filter in `command` that holds output back, and the way out.
pub(crate) fn output_delay(command: &str, on_terminal: bool) -> Option<String> {
    let stages = stages_after_pipes(command);
    let mut stages = stages.iter().filter_map(|&(text, is_last)| {
        Some((text.split_whitespace().next()?.rsplit('/').next()?, text, is_last))
    });
    if let Some((name, ..)) = stages.clone().rfind(|(name, ..)| COLLECTING.contains(name)) {
        return Some(format!(
            "| {name} buffers all output until its input ends: leave it out, and use tail_lines or \
             grep in read_output"
        ));
    }
    stages.find_map(|(name, text, is_last)| {
        let (_, cures, advice) = BUFFERING.iter().find(|(names, ..)| names.contains(&name))?;
        let is_prompt = is_last && on_terminal || cures.iter().any(|cure| text.contains(cure));
        let or_pty = if is_last { ", or use pty" } else { "" };
        (!is_prompt).then(|| {
            format!("| {name} buffers its output, so lines may come late: {advice}{or_pty}")
        })
    })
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
