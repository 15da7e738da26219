//! Splits input into lines of bounded size, and finds the id of a request that cannot be read.

use std::mem;

use rmcp::model::RequestId;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

pub(super) enum Line {
    Whole(Vec<u8>),
    TooLong { id: Option<RequestId>, limit: usize },
}

pub(super) struct Lines<R> {
    input: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
    /// Stands in for a line that has passed the limit.
    overflow: Option<Outline>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(super) fn new(input: R, limit: usize) -> Self {
        Self { input: BufReader::new(input), limit, line: Vec::new(), overflow: None }
    }

    /// The next line, or `None` once the input has ended or failed. Cancel-safe.
    pub(super) async fn next(&mut self) -> Option<Line> {
        loop {
            let bytes = self.input.fill_buf().await.ok()?;
            if bytes.is_empty() {
                return (!self.line.is_empty() || self.overflow.is_some()).then(|| self.take());
            }
            let end = memchr::memchr(b'\n', bytes);
            let part = &bytes[..end.unwrap_or(bytes.len())];
            if self.overflow.is_none() && self.line.len() + part.len() > self.limit {
                self.overflow = Some(Outline::of(&mem::take(&mut self.line)));
            }
            match &mut self.overflow {
                Some(outline) => outline.extend(part),
                None => self.line.extend_from_slice(part),
            }
            let used = part.len() + usize::from(end.is_some());
            self.input.consume(used);
            if end.is_some() {
                return Some(self.take());
            }
        }
    }

    fn take(&mut self) -> Line {
        match self.overflow.take() {
            Some(outline) => Line::TooLong { id: outline.id(), limit: self.limit },
            None => Line::Whole(mem::take(&mut self.line)),
        }
    }
}

/// The top level of a JSON object, with whatever nests in it left empty. Some clients write the id
/// after the parameters, and wait for ever unless the error carries it.
#[derive(Default)]
pub(super) struct Outline {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    const MAX: usize = 1024;

    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.extend(bytes);
        outline
    }

    pub(super) fn id(&self) -> Option<RequestId> {
        RequestId::deserialize(serde_json::from_slice::<Value>(&self.kept).ok()?.get("id")?).ok()
    }

    fn extend(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if before.min(self.depth) <= 1 && self.kept.len() < Self::MAX {
                self.kept.push(byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_id_at_the_top_level_counts() {
        let id = |text: &str| Outline::of(text.as_bytes()).id();
        let last = r#"{"params":{"id":1,"text":"\"}]\\","list":[{"id":2}]},"id":3}"#;
        assert_eq!(id(last), Some(RequestId::Number(3)));
        assert_eq!(id(r#"{"params":{"id":1}}"#), None);
        assert_eq!(id("}}]\"\\"), None);
    }
}
