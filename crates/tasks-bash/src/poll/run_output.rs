//! The output of a poll's runs: searching it, and logging a run only if it differs from the last.

use std::mem;

use tasks_core::{Input, Pattern, TaskContext, backend::offload, scan::Scanner};

/// The most of a run's output that is compared. A longer run is always logged.
const MAX_COMPARED: usize = 4 << 20;

pub(crate) struct RunOutput {
    /// The whole output of the run before, unless there is none or it was too long.
    previous: Option<Vec<u8>>,
    /// This run's output, unless that is too long.
    current: Option<Vec<u8>>,
    /// Whether this run's output goes to the log. Until then it has been the start of `previous`.
    is_logged: bool,
    /// Whether the log ends in the middle of a line.
    has_open_line: bool,
    has_logged: bool,
    line_end: &'static [u8],
    /// How many of the next lines are the echo of typed input, and are not searched.
    echoed_lines: usize,
    scanner: Option<Scanner>,
    matched: Option<String>,
}

impl RunOutput {
    pub(super) fn new(pattern: Option<Pattern>, has_terminal: bool) -> Self {
        Self {
            previous: None,
            current: Some(Vec::new()),
            is_logged: false,
            has_open_line: false,
            has_logged: false,
            line_end: if has_terminal { b"\r\n" } else { b"\n" },
            echoed_lines: 0,
            scanner: pattern.map(|pattern| Scanner::new(pattern, 0)),
            matched: None,
        }
    }

    pub(crate) async fn write(&mut self, bytes: Vec<u8>, cx: &TaskContext) {
        let rest = self.previous.as_ref().zip(self.current.as_ref());
        let rest = rest.and_then(|(previous, current)| previous.get(current.len()..));
        if !rest.is_some_and(|rest| rest.starts_with(&bytes)) {
            self.log_this_run(cx).await;
        }
        self.current.take_if(|current| current.len() + bytes.len() > MAX_COMPARED);
        self.current.iter_mut().for_each(|current| current.extend_from_slice(&bytes));
        if self.is_logged {
            self.log(bytes.clone(), cx).await;
        }
        self.search(bytes).await;
    }

    /// Logs what has been held back of this run, and from now on the rest.
    pub(crate) async fn log_this_run(&mut self, cx: &TaskContext) {
        if !mem::replace(&mut self.is_logged, true) {
            self.log(self.current.clone().unwrap_or_default(), cx).await;
        }
    }

    pub(crate) fn expect_echo(&mut self, input: &Input) {
        self.echoed_lines += input.text.matches(['\n', '\r']).count() + usize::from(input.enter);
    }

    /// Whether this run has printed nothing, though an earlier one has.
    pub(super) fn is_silent_after_output(&self) -> bool {
        self.has_logged && self.current.as_ref().is_some_and(Vec::is_empty)
    }

    /// Returns the line of this run that matched, if one did.
    pub(super) async fn end_run(&mut self, cx: &TaskContext) -> Option<String> {
        if self.current != self.previous {
            self.log_this_run(cx).await;
        }
        if self.has_open_line {
            self.log(self.line_end.to_vec(), cx).await;
        }
        self.echoed_lines = 0;
        self.search(b"\n".to_vec()).await;
        (self.previous, self.is_logged) = (self.current.replace(Vec::new()), false);
        self.matched.take()
    }

    async fn log(&mut self, bytes: Vec<u8>, cx: &TaskContext) {
        if let Some(&last) = bytes.last() {
            (self.has_open_line, self.has_logged) = (last != b'\n', true);
            cx.write(bytes).await;
        }
    }

    /// A regex may take long, so it runs off the runtime.
    async fn search(&mut self, mut bytes: Vec<u8>) {
        while self.echoed_lines > 0 {
            let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else { return };
            self.echoed_lines -= 1;
            // The last line end stays, to end the prompt's line.
            bytes.drain(..end + usize::from(self.echoed_lines > 0));
        }
        let Some(mut scanner) = self.scanner.take() else { return };
        let pattern = scanner.pattern().clone();
        let searched = offload(move || (scanner.feed_all(&bytes), scanner)).await;
        let (line, scanner) = searched.unwrap_or_else(|_| (None, Scanner::new(pattern, 0)));
        self.matched = line.map(|line| line.text).or(self.matched.take());
        self.scanner = Some(scanner);
    }
}
