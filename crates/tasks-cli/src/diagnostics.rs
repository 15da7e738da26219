//! This program's messages on stderr. Some hosts never read a server's stderr, and a write to a
//! full pipe blocks. So messages wait in a bounded queue, and a thread of their own writes them.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    fmt::Display,
    io::{self, Write},
    mem, panic,
    path::Path,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt,
    prelude::*,
};

/// While the queue holds this much, further messages are dropped and counted.
const MAX_QUEUED_BYTES: usize = 256 << 10;
/// How long a flush waits for stderr's reader.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static QUEUE: Mutex<Queue> = Mutex::new(Queue { text: Vec::new(), dropped: 0, has_writer: false });
static WRITER_ENDED: Condvar = Condvar::new();

struct Queue {
    text: Vec<u8>,
    dropped: u64,
    /// Whether the thread runs. It starts with a message, and ends when the queue is empty.
    has_writer: bool,
}

impl Queue {
    fn take(&mut self) -> Vec<u8> {
        if let dropped @ 1.. = mem::take(&mut self.dropped) {
            let _ = writeln!(self.text, "tasks: {dropped} message(s) dropped, as stderr was full");
        }
        mem::take(&mut self.text)
    }
}

/// Sends panic messages, and `tracing` events of this level and above, through the queue.
pub(crate) fn init(level: LevelFilter) {
    panic::set_hook(Box::new(|panic| match Backtrace::capture() {
        // tokio panics if no thread can start. `offload` catches that, and gives an error instead.
        _ if panic
            .location()
            .is_some_and(|it| Path::new(it.file()).ends_with("src/offload.rs")) => {}
        trace if trace.status() == BacktraceStatus::Captured => print(format!("{panic}\n{trace}")),
        _ => print(panic),
    }));
    // rmcp logs every error that it answers with, which a client can cause at will. Its traces
    // hold whole messages, with their secrets.
    let rmcp = if level >= LevelFilter::DEBUG { LevelFilter::DEBUG } else { LevelFilter::OFF };
    let targets = Targets::new().with_default(level).with_target("rmcp", rmcp);
    tracing_subscriber::registry().with(fmt::layer().with_writer(|| Enqueue)).with(targets).init();
}

/// Queues a line and returns at once. This is for a process that runs tasks.
pub(crate) fn log(text: impl Display) {
    enqueue(format!("tasks: {text}\n").as_bytes());
}

/// Queues a line and flushes it, so that it keeps its place among the lines of stdout.
pub(crate) fn print(text: impl Display) {
    log(text);
    flush();
}

/// Waits until the queue has been written, or for [`FLUSH_TIMEOUT`].
pub(crate) fn flush() {
    drop(WRITER_ENDED.wait_timeout_while(lock(), FLUSH_TIMEOUT, |queue| queue.has_writer));
}

fn enqueue(message: &[u8]) {
    let mut queue = lock();
    if queue.text.len() < MAX_QUEUED_BYTES {
        queue.text.extend_from_slice(message);
    } else {
        queue.dropped += 1;
    }
    if !queue.has_writer {
        queue.has_writer = thread::Builder::new().spawn(write_queue).is_ok();
    }
    if !queue.has_writer {
        // The message may be the one that tells the user that no thread can start.
        tasks_os::stdio::write_stderr_if_ready(&queue.take());
    }
}

fn write_queue() {
    let mut queue = lock();
    while !queue.text.is_empty() {
        let text = queue.take();
        drop(queue);
        let _ = io::stderr().write_all(&text);
        queue = lock();
    }
    queue.has_writer = false;
    WRITER_ENDED.notify_all();
}

fn lock() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The writer for `tracing`, which writes each event in one call.
struct Enqueue;

impl Write for Enqueue {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        enqueue(message);
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
