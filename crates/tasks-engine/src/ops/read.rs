//! Reading a span of a log.

use tasks_core::{Chunk, Error, Result, Span};

use crate::{Engine, Record};

impl Engine {
    /// Reads from a log that is known to be `len` long.
    pub(crate) async fn read_span(&self, record: &Record, len: u64, span: Span) -> Result<Chunk> {
        match span {
            Span::From { cursor, max, .. } => self.read_from(record, len, cursor, max).await,
            Span::Unread(max) => self.read_from(record, len, record.read_position, max).await,
            Span::Last(max) => {
                let cursor = len.saturating_sub(max.min(Span::MAX) as u64);
                let chunk = self.read_from(record, len, cursor, max).await?;
                if chunk.end() >= len || max == 0 {
                    return Ok(chunk);
                }
                // The span began in the head of a capped log, and it is the end that was asked for.
                let mut tail = self.read_from(record, len, chunk.end(), max).await?;
                tail.skipped = tail.start - cursor;
                Ok(tail)
            }
            _ => Err(Error::unsupported("this backend cannot read that span")),
        }
    }

    pub(crate) async fn read_from(
        &self,
        record: &Record,
        len: u64,
        cursor: u64,
        max: usize,
    ) -> Result<Chunk> {
        let cursor = cursor.min(len);
        let max = (len - cursor).min(max.min(Span::MAX) as u64) as usize;
        if max == 0 {
            return Ok(Chunk::new(cursor, Vec::new(), 0));
        }
        let buffered = match self.local(&record.owner, &record.id) {
            Some(task) => task.log.read(cursor, max),
            None => Chunk::new(len, Vec::new(), 0),
        };
        if buffered.start == cursor {
            return Ok(buffered);
        }
        let mut chunk = self.parts().logs.read(record.log(), cursor, max).await?;
        if chunk.bytes.is_empty() {
            // A log that someone deleted or emptied reads as skipped, so that every reader gets on.
            let start = buffered.start.min(len);
            return Ok(Chunk::new(start, buffered.bytes, start - cursor));
        }
        if let Some(logged) = chunk.end().checked_sub(buffered.start) {
            chunk.bytes.extend(buffered.bytes.iter().skip(logged as usize));
        }
        Ok(chunk)
    }
}
