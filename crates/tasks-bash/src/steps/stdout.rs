//! The stdout of a step that has succeeded, as its log holds it.

use std::{collections::VecDeque, ops::Range, path::Path};

use tasks_core::{Error, Kind, Result, Snapshot, Span, TaskContext, TaskHandle};

use super::StepRequest;

#[derive(Clone)]
pub(super) struct Stdout {
    pub(super) task: Snapshot,
    log: TaskHandle,
    /// The parts of the log that have yet to be read.
    parts: VecDeque<Range<u64>>,
}

impl Stdout {
    /// It reads the whole log, and fails if any of that is missing.
    pub(super) async fn of(log: TaskHandle, request: &StepRequest) -> Result<Self> {
        let task = log.snapshot().await?;
        let len = task.output_len;
        let mut whole = Self { task, log, parts: std::iter::once(0..len).collect() };
        if whole.task.log_error.is_some() {
            return Err(whole.not_whole());
        }
        let (mut cursor, mut last_line) = (0, 0);
        while let Some(bytes) = whole.next().await? {
            let line_starts = (cursor + 1..).zip(&bytes).filter(|&(_, &byte)| byte == b'\n');
            let latest = line_starts.map(|(start, _)| start).filter(|&start| start < len).last();
            (cursor, last_line) = (cursor + bytes.len() as u64, latest.unwrap_or(last_line));
        }

        let others = match whole.task.step.as_ref().and_then(|step| step.stderr.clone()) {
            Some(stderr) => stderr,
            // An agent's output ends with the JSON that its schema asks for.
            None if request.has_schema() => vec![(0, last_line)],
            None if whole.task.kind == Kind::AGENT => Vec::new(),
            None => return Err(whole.not_whole()),
        };
        let starts = [0].into_iter().chain(others.iter().map(|other| other.1));
        let ends = others.iter().map(|other| other.0).chain([len]);
        whole.parts = starts.zip(ends).map(|(start, end)| start..end).collect();
        whole.parts.retain(|part| !part.is_empty());
        Ok(whole)
    }

    /// The next bytes, or `None` at the end.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(start) = self.parts.front().filter(|it| !it.is_empty()).map(|it| it.start) else {
            return Ok(None);
        };
        let chunk = self.log.read(Span::at(start, Span::MAX)).await?;
        if chunk.start != start || chunk.bytes.is_empty() {
            return Err(self.not_whole());
        }
        let mut bytes = Vec::new();
        while let Some(part) = self.parts.pop_front_if(|part| part.start < chunk.end()) {
            let end = part.end.min(chunk.end());
            bytes.extend(&chunk.bytes[(part.start - start) as usize..(end - start) as usize]);
            if end < part.end {
                self.parts.push_front(end..part.end);
            }
        }
        Ok(Some(bytes))
    }

    /// Makes it the output of a replay, which also names the worktree that holds the step's work.
    pub(super) async fn copy_to(mut self, cx: &TaskContext) -> Result<()> {
        while let Some(bytes) = self.next().await? {
            cx.write(bytes).await;
        }
        if let Some(mut worktree) = self.task.worktree.as_deref().cloned() {
            (worktree.removed, worktree.left_behind) = (!Path::new(&worktree.path).exists(), 0);
            cx.worktree(worktree).await;
        }
        Ok(())
    }

    fn not_whole(&self) -> Error {
        let cause = self
            .task
            .log_error
            .as_deref()
            .unwrap_or("it is too long (max_log_bytes), or was deleted");
        Error::unavailable(format!(
            "{} completed, but its output is not whole: {cause}",
            self.task.id
        ))
    }
}
