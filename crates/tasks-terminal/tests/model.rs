//! The text and the screen that raw output makes.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use tasks_core::Layout;
use tasks_terminal::{Line, Replay, Terminal};

fn replay(layouts: &[Layout], log: &[u8], from: usize, piece: usize) -> Vec<Line> {
    let (mut replay, mut lines) = (Replay::new(layouts, from as u64), Vec::new());
    for (index, bytes) in log.chunks(piece).enumerate() {
        replay.feed((index * piece) as u64, bytes, &mut |line| lines.push(line));
    }
    lines.extend(replay.on_screen());
    lines
}

/// What `later` adds on 5 rows of 20 columns, with `|` between lines. LF is sent as CR LF.
fn news(earlier: &str, later: &str) -> String {
    let [earlier, later] = [earlier, later].map(|raw| raw.replace('\n', "\r\n"));
    let log = [earlier.as_bytes(), later.as_bytes()].concat();
    let lines = replay(&[Layout::new(5, 20)], &log, earlier.len(), 7);
    lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join("|")
}

fn text(raw: &str) -> String {
    news("", raw)
}

fn drawn(rows: u16, cols: u16, raw: &str) -> Terminal {
    let mut terminal = Terminal::new(Layout::new(rows, cols), 0);
    terminal.feed(raw.as_bytes(), &mut |_| {});
    terminal
}

#[test]
fn a_tab_at_the_right_edge_is_not_on_the_screen_even_before_a_mark() {
    assert_eq!(drawn(2, 2, "ae\t\u{301}").rows().next().unwrap(), "ae\u{301}");
}

#[test]
fn plain_text_stays_as_it_is_however_it_wraps_and_scrolls() {
    let long = "word ".repeat(50) + "end";
    let raw =
        format!("a\tb\n\n{long}\n+ \n漢字e\u{301}\n{}\tx\ty\n1\n2\n3\n4\n5\n$ ", "-".repeat(19));
    assert_eq!(text(&raw), raw.replace('\n', "|"));
    assert_eq!(text("U\0T\0F\0\x01\x1b]0;title\x07\x1b[1m!"), "UTF!");
}

#[test]
fn what_is_redrawn_shows_once() {
    assert_eq!(text("10%\r20%\r100%\n"), "100%");
    assert_eq!(text("downloading\r           \rdone\n"), "done");
    assert_eq!(text("> a\n  b\n\x1b[2A\x1b[J  a\n> b\n"), "  a|> b");
    let wide = format!("{}\r\x1b[K\x1b[A\x1b[K", "x".repeat(30));
    assert_eq!(text(&format!("error\n{}built\n", wide.repeat(3))), "error|built");
}

#[test]
fn a_status_bar_stays_out_of_the_lines() {
    let steps: String = (1..9).map(|n| format!("\x1b7\x1b[5;0f[bar {n}....]\x1b8s{n}\n")).collect();
    let raw = format!("\n\x1b7\x1b[0;4r\x1b8\x1b[1A{steps}");
    assert_eq!(text(&raw), "s1|s2|s3|s4|s5|s6|s7|s8|[bar 8....]");
}

#[test]
fn clearing_and_the_alternate_screen_lose_nothing() {
    for clear in [
        "\x1b[H\x1b[2J\x1b[3J",
        "\x1bc",
        "\x1b[1;1H\x1b[0J",
        "\n\n\n\x1b[H\x1b[J",
        "\x1b[1J\x1b[H",
        "\x1b[H\r\x1b[J",
        "\x1b[1d\x1b[J",
        "\x1b[999A\x1b[J",
    ] {
        assert_eq!(text(&format!("error\n{clear}after\n")), "error|after", "{clear:?}");
    }
    assert_eq!(text("one\n\x1b[?1049h\x1b[Htwo\x1b[?1049lthree\n"), "one|two|three");
    assert_eq!(text("1\n2\n3\n4\n5\x1b[H\x1bM0"), "5|0|1|2|3|4");
}

#[test]
fn a_later_read_has_the_lines_that_changed_and_the_rest_of_one_that_grew() {
    assert_eq!(news("one\n$ ", "ls\nfile\n"), "ls|file");
    assert_eq!(news("Password: ", "\nok\n"), "ok");
    assert_eq!(news("at 5", "\rat 55"), "at 55");
    assert_eq!(news("a 1\nb 1\nc 1\n", "\x1b[2Ab 2\n\n"), "b 2");
    assert_eq!(news("a\nb\n", "\x1b[2A\x1b[C done\r\x1b[2B"), "a done");
    assert_eq!(news(&"x".repeat(150), "yz\n"), "yz");
}

#[test]
fn a_replay_far_into_a_log_follows_its_layouts() {
    let mut log = "\x1b[1;4r".to_owned() + &"line\r\n".repeat(20_000);
    let mut barred = Layout::new(5, 20);
    (barred.cursor, barred.fixed_rows) = (6, (0, 1));
    let from = log.len();
    log += "\x1b7\x1b[5;1H[bar]\x1b8ok\r\n\x1b7\x1b[5;1H\x1b[K\x1b8";
    let mut narrow = Layout::new(5, 4);
    narrow.cursor = log.len() as u64;
    log += "spinner\r\x1b[K\x1b[A\x1b[K";
    let lines = replay(&[Layout::new(5, 20), barred, narrow], log.as_bytes(), from, 4096);
    assert_eq!(lines.iter().map(|line| &line.text).collect::<Vec<_>>(), ["ok"]);
}

#[test]
fn a_replay_that_begins_before_a_late_layout_is_right_after_it() {
    let log = "\x1b[1;4r".to_owned() + &"line\r\n\x1b7\x1b[5;1Hbar\x1b8".repeat(4000);
    let mut barred = Layout::new(5, 20);
    (barred.cursor, barred.fixed_rows) = (Layout::INTERVAL, (0, 1));
    let all = format!("{log}one\r\ntwo\r\n");
    let lines = replay(&[Layout::new(5, 20), barred], all.as_bytes(), log.len(), 4096);
    assert_eq!(lines.iter().map(|line| &line.text).collect::<Vec<_>>(), ["one", "two"]);
}

#[test]
fn a_label_on_the_alternate_screen_outlasts_many_updates() {
    let log = "\x1b[?1049h\x1b[Hfailed: 10".to_owned() + &"\x1b[3;1Htick".repeat(50_000);
    let mut alternate = Layout::new(5, 20);
    (alternate.cursor, alternate.alternate) = (Layout::INTERVAL, true);
    let all = format!("{log}\x1b[1;10H2");
    let lines = replay(&[Layout::new(5, 20), alternate], all.as_bytes(), log.len(), 4096);
    assert_eq!(lines[0].text, "failed: 12");
}

#[test]
fn a_line_that_is_painted_again_keeps_the_cursor_at_which_it_was_written() {
    let written = |raw: &str| drawn(5, 20, raw).lines()[0].written;
    assert_eq!(written("done\r\n\x1b[A\x1b[2Kdone\r\n"), 4);
    assert_eq!(written("done\rbusy\rdone"), 14);
}

#[test]
fn a_giant_line_comes_in_parts_and_a_giant_sequence_is_dropped() {
    let log = format!("a\x1b]0;{0}\x07{0}", "x".repeat(300_000));
    let lines = replay(&[Layout::new(5, 20)], log.as_bytes(), 0, 4096);
    assert!(lines.iter().all(|line| line.text.len() < 100_000));
    assert!(lines[..lines.len() - 1].iter().all(|line| line.is_cut));
    assert_eq!(lines.iter().map(|line| line.text.len()).sum::<usize>(), 300_001);
}

#[test]
fn marks_and_repeats_are_bounded_and_an_emoji_is_wide() {
    assert!(text(&format!("e{}", "\u{301}".repeat(10_000))).len() <= 12);
    assert_eq!(text("x\x1b[65535b"), "x".repeat(20));
    assert_eq!(drawn(2, 9, "❤\u{fe0f}!").caret(), (0, 3));
}

#[test]
fn a_smaller_screen_loses_nothing() {
    let mut small = Layout::new(2, 3);
    small.cursor = 15;
    let lines = replay(&[Layout::new(5, 20), small], b"one\r\ntwo\r\nthree\r\nx", 0, 99);
    let texts: Vec<_> = lines.iter().map(|line| &line.text).collect();
    assert_eq!(texts, ["one", "two", "three", "x"]);
}

#[test]
fn queries_are_answered_from_where_they_stand() {
    let mut terminal = drawn(40, 120, "ab\x1b[6n\r\n\x1b[6n\x1b[c\x1b[>c\x1b[5n\x1b[18t");
    assert_eq!(
        terminal.take_answers(),
        b"\x1b[1;3R\x1b[2;1R\x1b[?1;2c\x1b[>0;0;0c\x1b[0n\x1b[8;40;120t"
    );
}

/// Controls on which terminals agree, as long as the last column is not written.
const COMMON: &[&str] = &[
    "a",
    "bc",
    "\r",
    "\r\n",
    "\n",
    "\t",
    "\x08",
    "\x1b[@",
    "\x1b[2P",
    "\r\x1b[L",
    "\r\x1b[2M",
    "\x1b[3;4H",
    "\x1b[H",
    "\x1b[A",
    "\x1b[2B",
    "\x1b[C",
    "\x1bM",
    "\x1b[K",
    "\x1b[1K",
    "\x1b[2K",
    "\x1b[J",
    "\x1b[1J",
    "\x1b[2J",
    "\x1b[3X",
    "\x1b[S",
    "\x1b[T",
    "\x1b7",
    "\x1b8",
    "\x1bc",
];
const RARE: &[&str] = &[
    "漢",
    "❤\u{fe0f}",
    "\u{fe0f}",
    "\u{301}",
    "\x1b[9@",
    "\x1b[99;99H",
    "\x1b[2;3r",
    "\x1b[?6h",
    "\x1b[?7l",
    "\x1b[4h",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b[9b",
    "\x1b[Z",
    "\x1b",
    "\x1b]",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_screen_is_that_of_another_emulator(pieces in vec(select(COMMON), 0..25)) {
        let size = |side: u16| side.try_into().unwrap();
        let (raw, mut other) = (pieces.concat(), vt100::Parser::new(size(4), size(250), 0));
        other.process(raw.as_bytes());
        let expected: Vec<_> = other.screen().rows(0, 250).map(|row| row.trim_end().to_owned()).collect();
        prop_assert_eq!(drawn(4, 250, &raw).rows().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn any_output_gives_the_same_lines_however_it_is_split(
        steps in vec((2..6_u16, 2..12_u16, vec(select([COMMON, RARE].concat()), 0..30)), 1..4),
        from in 0..40_usize,
    ) {
        let (mut log, mut layouts) = (String::new(), Vec::new());
        for (rows, cols, pieces) in steps {
            let mut layout = Layout::new(rows, cols);
            layout.cursor = log.len() as u64;
            layouts.push(layout);
            log += &pieces.concat();
        }
        let mut lines = replay(&layouts, log.as_bytes(), from, usize::MAX);
        prop_assert_eq!(&replay(&layouts, log.as_bytes(), from, 1), &lines);
        lines.sort_by_key(|line| line.changed);
        prop_assert!(lines.windows(2).all(|pair| pair[0].end < pair[1].changed), "{lines:?}");
    }

    #[test]
    fn no_bytes_put_a_control_character_in_the_text(
        pieces in vec(prop_oneof![vec(any::<u8>(), 1..4), select(RARE).prop_map(Vec::from)], 0..200),
    ) {
        for line in replay(&[Layout::new(3, 7)], &pieces.concat(), 0, 5) {
            prop_assert!(!line.text.contains(|c: char| c.is_control() && c != '\t'), "{line:?}");
        }
    }
}
