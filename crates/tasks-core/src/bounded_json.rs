//! Reads JSON-RPC messages from another program in bounded memory, without stalling the runtime.
//!
//! A limit on bytes is not enough: the two bytes of `0,` take hundreds once they are parsed. So a
//! message's values are counted as it arrives, and one with too many is never parsed as it stands.

use futures_util::{Stream, stream};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use crate::{Error, backend::offload};

/// The default limit on a message's size.
pub const MAX_BYTES: usize = 8 << 20;

/// The most array items and object members in one message, at all depths together.
pub const MAX_VALUES: usize = 20_000;

/// The most messages in one batch.
pub const MAX_BATCH: usize = 256;

/// A message up to this size is parsed on the runtime, which is quicker than a change of thread.
pub const SMALL_BYTES: usize = 16 << 10;

/// The longest `"id": …` member that is noted.
const MAX_ID_BYTES: usize = 1024;

/// A member with up to this many values is not worth replacing, and stays as it was sent.
const SMALL_MEMBER_VALUES: usize = 1000;

/// A member's name, and a function from the JSON of its value to JSON that has fewer values. With
/// `None` the member stays as it is.
pub type Replacement = (&'static str, fn(&str) -> Option<String>);

/// Why a message was not parsed. It displays as a phrase that follows "a message".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unread {
    /// It is longer than this many bytes.
    #[error("of over {0} bytes")]
    TooLong(usize),
    /// It has more than [`MAX_VALUES`].
    #[error("of over {MAX_VALUES} JSON values")]
    TooManyValues,
    /// No thread could parse it.
    #[error("that could not be parsed: {0}")]
    Unavailable(Error),
}

/// What is known of a message without parsing it, so that an error can go to the right request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    /// Its id, or null.
    pub id: Value,
    /// Whether it is a request or a notification, and not a response.
    pub has_method: bool,
}

/// One message or batch, as it arrives.
#[expect(missing_debug_implementations, reason = "a message may hold a secret")]
pub struct Message {
    /// Empty once the message is too long.
    bytes: Vec<u8>,
    len: usize,
    max_bytes: usize,
    outline: Outline,
}

impl Message {
    /// An empty message that may grow to `max_bytes`.
    pub fn new(max_bytes: usize) -> Self {
        Self { bytes: Vec::new(), len: 0, max_bytes, outline: Outline::default() }
    }

    /// Lowers the limit on its size, for a kind of message that is never large.
    pub fn limit_to(&mut self, max_bytes: usize) {
        self.max_bytes = self.max_bytes.min(max_bytes);
    }

    /// Adds the next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.len = self.len.saturating_add(bytes.len());
        self.outline.scan(bytes);
        if self.is_too_long() {
            self.bytes = Vec::new();
        } else {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// The head of the message, or of each message in a batch.
    pub fn heads(&self) -> Vec<Head> {
        self.outline.heads.clone()
    }

    /// Whether it is one message, with a method and no id.
    pub fn is_notification(&self) -> bool {
        matches!(&self.outline.heads[..], [Head { id: Value::Null, has_method: true }])
    }

    /// Applies `replacements` in their order, to large members at any depth, until there are no
    /// longer too many values. That saves a message whose bulk nobody needs as a tree.
    pub async fn shrink(mut self, replacements: &'static [Replacement]) -> Result<Self, Unread> {
        for &replacement in replacements {
            if self.outline.values > MAX_VALUES && !self.is_too_long() {
                let replace = move || self.replaced(replacement).unwrap_or(self);
                self = offload(replace).await.map_err(Unread::Unavailable)?;
            }
        }
        Ok(self)
    }

    /// Runs `parse` on a message that is within the limits, off the runtime unless it is small.
    pub async fn parse<T: Send + 'static>(
        self,
        parse: impl FnOnce(Vec<u8>) -> T + Send + 'static,
    ) -> Result<T, Unread> {
        if self.is_too_long() {
            Err(Unread::TooLong(self.max_bytes))
        } else if self.outline.values > MAX_VALUES {
            Err(Unread::TooManyValues)
        } else if self.len <= SMALL_BYTES {
            Ok(parse(self.bytes))
        } else {
            offload(move || parse(self.bytes)).await.map_err(Unread::Unavailable)
        }
    }

    /// Whether it has passed its limit in bytes.
    pub fn is_too_long(&self) -> bool {
        self.len > self.max_bytes
    }

    /// `None` if the message is not JSON.
    fn replaced(&self, (name, replace): Replacement) -> Option<Self> {
        let (key, mut replaced) = (format!("\"{name}\""), Self::new(usize::MAX));
        let mut rest = str::from_utf8(&self.bytes).ok()?;
        while let Some(at) = rest.find(&key) {
            let (before, after) = rest.split_at(at + key.len());
            replaced.push(before.as_bytes());
            rest = after;
            // Without a colon, the name is only a string.
            let Some(member) = after.trim_ascii_start().strip_prefix(':') else { continue };
            let value;
            (value, rest) = split_value(member)?;
            let is_large = count_values(value) > SMALL_MEMBER_VALUES;
            let smaller = if is_large { replace(value) } else { None };
            replaced.push(b":");
            replaced.push(smaller.as_deref().unwrap_or(value).as_bytes());
        }
        replaced.push(rest.as_bytes());
        Some(replaced)
    }
}

/// A [`Replacement`] that keeps the value, as a string that holds its JSON.
pub fn as_text(json: &str) -> Option<String> {
    serde_json::to_string(json).ok()
}

/// A [`Replacement`] for a value that is never used.
pub fn as_empty_object(_json: &str) -> Option<String> {
    Some("{}".into())
}

/// The JSON of each item of a valid array. Any other value has no items.
pub fn items(array: &str) -> impl Iterator<Item = &str> {
    let mut rest = array.strip_prefix('[');
    std::iter::from_fn(move || {
        let (item, after) = split_value(rest?)?;
        rest = after.trim_ascii_start().strip_prefix(',');
        Some(item)
    })
}

/// The value at the start of `text`, and what follows it.
fn split_value(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_ascii_start();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(text.split_at(values.byte_offset()))
}

/// Parses `text`, unless it has more than [`MAX_VALUES`].
pub fn from_str<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    if count_values(text) > MAX_VALUES {
        return Err(serde::de::Error::custom(format!("it has more than {MAX_VALUES} values")));
    }
    serde_json::from_str(text)
}

/// What [`lines`] does when a line passes the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LongLine {
    /// Reads on to its end, where its id may stand, and goes on with the next line.
    Skip,
    /// Yields it at once, since it may never end. The caller should then stop reading.
    GiveUp,
}

/// Each line of `input` as a message, until the input ends or fails.
pub fn lines(
    input: impl AsyncRead + Unpin,
    max_bytes: usize,
    long_line: LongLine,
) -> impl Stream<Item = Message> {
    stream::unfold(BufReader::new(input), move |mut input| async move {
        let mut message = Message::new(max_bytes);
        loop {
            tokio::task::coop::consume_budget().await;
            let bytes = input.fill_buf().await.ok()?;
            if bytes.is_empty() {
                return (message.len > 0).then_some((message, input));
            }
            let end = memchr::memchr(b'\n', bytes);
            message.push(&bytes[..end.unwrap_or(bytes.len())]);
            let used = end.map_or(bytes.len(), |end| end + 1);
            input.consume(used);
            if end.is_some() || (message.is_too_long() && long_line == LongLine::GiveUp) {
                return Some((message, input));
            }
        }
    })
}

/// How many values the first array or object in `text` holds, as [`MAX_VALUES`] counts them.
pub fn count_values(text: &str) -> usize {
    let mut outline = Outline::default();
    outline.scan(text.as_bytes());
    outline.values
}

/// Follows the nesting of one JSON array or object, to count its values and find its heads.
#[derive(Default)]
struct Outline {
    values: usize,
    heads: Vec<Head>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    is_batch: bool,
    has_ended: bool,
    /// The head so far of the message that is being scanned.
    head: Head,
    /// The start of that message's current member.
    member: Vec<u8>,
}

impl Outline {
    fn scan(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let in_message = self.depth == 1 + usize::from(self.is_batch);
            match byte {
                _ if self.has_ended => return,
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b' ' | b'\t' | b'\r' | b'\n' => continue,
                b'{' | b'[' => {
                    self.is_batch |= self.depth == 0 && byte == b'[';
                    self.depth += 1;
                    self.values += 1;
                }
                b',' => {
                    self.values += 1;
                    if in_message {
                        self.end_member();
                        continue;
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.has_ended = self.depth == 0;
                    if in_message {
                        self.end_member();
                        self.heads.push(std::mem::take(&mut self.head));
                        self.heads.truncate(MAX_BATCH);
                        continue;
                    }
                }
                _ => {}
            }
            if in_message && self.member.len() <= MAX_ID_BYTES {
                self.member.push(byte);
            }
        }
    }

    fn end_member(&mut self) {
        if let Some(id) = self.member.strip_prefix(br#""id":"#) {
            self.head.id = serde_json::from_slice(id).unwrap_or_default();
        }
        self.head.has_method |= self.member.starts_with(br#""method":"#);
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::StreamExt;
    use serde_json::json;

    use super::*;

    fn message(text: &str) -> Message {
        let mut message = Message::new(MAX_BYTES);
        text.as_bytes().chunks(3).for_each(|chunk| message.push(chunk));
        message
    }

    #[test]
    fn only_an_id_at_the_top_level_of_a_message_counts() {
        let ids = |text: &str| Value::from_iter(message(text).heads().into_iter().map(|it| it.id));
        let last = r#"{"params":{"id":1,"text":"\"}]\\","list":[{"id":2}]}, "id" : 3}"#;
        assert_eq!(ids(last), json!([3]));
        assert_eq!(
            ids(&format!(r#"{{"method":"{}","id":"a,b"}}"#, "x".repeat(5000))),
            json!(["a,b"])
        );
        assert_eq!(ids(r#"[{"id":1},{"params":{"id":2}},{"id":3}]"#), json!([1, null, 3]));
        assert_eq!(ids("}}]\"\\"), json!([]));
    }

    #[test]
    fn values_are_counted_at_every_depth_but_not_in_strings() {
        assert_eq!(count_values(r#"{"a":[1,2,{"b":3}],"c":",[{\",["}"#), 6);
        assert_eq!(count_values("[ -f a ] && echo 1,2,3"), 1);
    }

    #[tokio::test]
    async fn a_member_with_too_many_values_can_be_kept_as_text() {
        let data = json!(vec!["a"; MAX_VALUES]);
        let text = json!({ "name": "data", "data": data, "id": 1 }).to_string();
        assert!(matches!(message(&text).parse(drop).await, Err(Unread::TooManyValues)));
        let quoted = message(&text).shrink(&[("data", as_text)]).await.unwrap();
        let parsed = quoted.parse(|bytes| serde_json::from_slice::<Value>(&bytes)).await.unwrap();
        assert_eq!(parsed.unwrap(), json!({ "name": "data", "data": data.to_string(), "id": 1 }));
    }

    #[tokio::test]
    async fn every_large_member_of_a_name_is_replaced_and_small_ones_stay() {
        let many = json!(vec![0; MAX_VALUES]);
        let sent = |bulk: &Value| json!({ "a": [1], "list": [{ "a": bulk }, { "a": bulk }], "text": r#""a":[2]"# });
        let shrunk = message(&format!("{:#}", sent(&many))).shrink(&[("a", as_empty_object)]);
        let parsed = shrunk.await.unwrap().parse(|it| serde_json::from_slice::<Value>(&it)).await;
        assert_eq!(parsed.unwrap().unwrap(), sent(&json!({})));
    }

    #[test]
    fn an_array_is_split_into_its_items() {
        assert!(items(r#"[ 1, {"a":[2,"]"]} ,"x"]"#).eq(["1", r#"{"a":[2,"]"]}"#, r#""x""#]));
        assert_eq!(items("[]").chain(items(r#"{"a":1}"#)).count(), 0);
    }

    #[tokio::test]
    async fn a_large_message_is_parsed_on_another_thread() {
        let thread = || std::thread::current().id();
        let large = message(&"x".repeat(SMALL_BYTES + 1));
        assert_ne!(large.parse(move |_| thread()).await.unwrap(), thread());
    }

    #[tokio::test]
    async fn a_long_line_is_skipped_and_the_last_line_needs_no_end() {
        let read = lines(&b"1234\n12345\n\n12"[..], 4, LongLine::Skip);
        let read = read.then(async |line| line.parse(|bytes| bytes.len()).await.ok());
        assert_eq!(read.collect::<Vec<_>>().await, [Some(4), None, Some(0), Some(2)]);
    }
}
