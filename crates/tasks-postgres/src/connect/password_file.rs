//! The password file, whose lines are `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::path::Path;

use tasks_os::postgres::is_safe_for_passwords;

use super::environment;

/// The file's contents, or why it is not used.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, &'static str> {
    match path.metadata() {
        Err(_) => Err("was not found"),
        Ok(file) if !file.is_file() => Err("is not a plain file"),
        Ok(file) if !is_safe_for_passwords(&file) => {
            Err("is ignored, because other users have access to it (run chmod 600 on it)")
        }
        Ok(_) => environment::read(path).map_err(|_| "cannot be read"),
    }
}

/// The password on the first line that matches this host, port, database and user.
pub(super) fn find(contents: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    let lines = contents.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
    let mut lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let rest = lines.find_map(|line| wanted.into_iter().try_fold(line, after_match))?;
    Some(first_field(rest).0).filter(|password| !password.is_empty())
}

/// What follows the first field, if that is `wanted` or `*`.
fn after_match<'a>(line: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    let (field, rest) = first_field(line);
    rest.filter(|_| line.starts_with(b"*:") || field == wanted.as_bytes())
}

/// The first field without its escapes, and what follows its colon if it has one.
fn first_field(mut line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut field = Vec::new();
    loop {
        match line {
            [] => return (field, None),
            [b':', rest @ ..] => return (field, Some(rest)),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                field.push(*byte);
                line = rest;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        for (contents, password) in [
            ("db:5432:jobs:me:one\n*:*:*:*:two", Some("one")),
            ("db:5433:*:*:a\nDB:*:*:*:b\n*:*:other:*:c\n*:*:*:you:d\n*:*:*:*:e\r\n", Some("e")),
            ("#*:*:*:*:a\n\nd*:*:*:*:b\n\\*:*:*:*:c\n db:*:*:*:d\ndb:5432:jobs:me", None),
            (r"d\b:*:*:*:a\:b\\c :comment", Some(r"a:b\c ")),
            (r"*:*:*:*:a\", Some(r"a\")),
            ("*:*:*:*:\n*:*:*:*:later", None),
        ] {
            let found = find(contents.as_bytes(), ["db", "5432", "jobs", "me"]);
            assert_eq!(found.as_deref(), password.map(str::as_bytes), "{contents}");
        }
        assert!(find(br"\:\:1:*:*:*:a", ["::1", "5432", "jobs", "me"]).is_some());
    }
}
