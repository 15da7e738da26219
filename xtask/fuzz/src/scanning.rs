//! The scanner finds exactly the lines that a plain line-by-line search finds, however the bytes
//! are split.
#![no_main]

use tasks_core::{Pattern, scan::{Scanner, strip_escapes}};

libfuzzer_sys::fuzz_target!(|input: (u8, &str, &[u8])| {
    let (size, text, raw) = input;
    // Compiling a long or heavily repeated regex would take all the time.
    if text.len() > 24 || text.contains('{') {
        return;
    }
    let pattern = Pattern::new(text);
    let (mut expected, mut end) = (Vec::new(), 0);
    for line in raw.split_inclusive(|byte| b"\r\n".contains(byte)) {
        let mut plain = Vec::new();
        strip_escapes(line, &mut plain);
        plain.retain(|byte| !b"\r\n".contains(byte));
        end += line.len() as u64;
        expected.extend((!plain.is_empty() && pattern.is_match(&plain)).then_some(end));
    }

    let (mut scanner, mut found) = (Scanner::new(pattern, 0), Vec::new());
    for piece in raw.chunks(1 + usize::from(size)) {
        let base = scanner.cursor();
        while let Some(line) = scanner.feed(&piece[(scanner.cursor() - base) as usize..]) {
            found.push(line.end);
        }
    }
    found.extend(scanner.unfinished().map(|line| line.end));
    assert_eq!(found, expected);
});
