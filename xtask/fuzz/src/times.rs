//! Any text as a timer's `at` or `cron` is read or refused, with no panic and no hang.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| tasks_timer::fuzz_times(text));
