//! Messages between processes. One connection carries one JSON message each way. Typed input
//! travels here, and so never reaches the disk.

use std::{io, path::Path, sync::Arc, time::Duration};

use futures_util::future::poll_immediate;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tasks_core::TaskId;
use tasks_engine::{Changed, Command, Look, Signals, WeakEngine};
use tasks_os::socket::{Listener, connect};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};

/// The longest that an exchange takes. It is longer than a runner holds any command.
pub(crate) const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(30);
/// Room for the largest input, with every byte escaped.
const MAX_MESSAGE: u64 = 64 << 20;
const MAX_CONNECTIONS: usize = 4096;
/// If this many connections were waiting, the system may have refused others.
const LONG_QUEUE: usize = 32;

/// What one process says to another. Anything else, such as release 1's empty message, means that
/// any task may have changed.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Message {
    /// Answered with a `Result<Reply>`.
    Command(TaskId, Command),
    /// Not answered.
    Changed { changed: Changed },
    /// Answered with an `Option<Record>`. See [`Engine::unstored`](tasks_engine::Engine::unstored).
    Unstored { unstored: TaskId },
    /// Answered with a `Result<Seen>`.
    Look { task: TaskId, look: Look },
    /// Not answered. The connection stays open, so that the sender learns of the receiver's death.
    Hold { hold: bool },
}

/// Sends a message, and waits up to `limit` for its answer.
pub(crate) async fn ask<T: DeserializeOwned>(
    socket: &Path,
    message: &Message,
    limit: Duration,
) -> io::Result<T> {
    let exchange = async {
        let mut stream = connect(socket).await?;
        write(&mut stream, message).await?;
        read(&mut stream).await?.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))
    };
    timeout(limit, exchange).await?
}

/// Returns when the process behind this socket dies or cannot be reached, or after an exchange's time.
pub(crate) async fn until_closed(socket: &Path) -> io::Result<()> {
    let mut stream = connect(socket).await?;
    write_line(&mut stream, &Message::Hold { hold: true }).await?;
    timeout(EXCHANGE_TIMEOUT, stream.read(&mut [0])).await?.map(drop)
}

/// Answers on the current listener, until its sender is dropped.
pub(crate) async fn serve(
    mut listeners: watch::Receiver<Option<Arc<Listener>>>,
    engine: WeakEngine,
    signals: Signals,
) {
    loop {
        let Some(listener) = listeners.borrow_and_update().clone() else { return };
        tokio::select! {
            () = accept_all(&listener, &engine, &signals) => {}
            changed = listeners.changed() => if changed.is_err() { return },
        }
        // Nobody could wake this process while it had no socket.
        signals.all_changed();
    }
}

async fn accept_all(listener: &Listener, engine: &WeakEngine, signals: &Signals) {
    let (places, mut queued) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), 0);
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let accepted = match poll_immediate(listener.accept()).await {
            Some(accepted) => accepted,
            None => {
                if std::mem::take(&mut queued) >= LONG_QUEUE {
                    signals.all_changed();
                }
                listener.accept().await
            }
        };
        queued += 1;
        let Ok(stream) = accepted else {
            // Out of descriptors, most likely. The caller may have come to wake us.
            signals.all_changed();
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let answering = answer(stream, engine.clone(), signals.clone());
        tokio::spawn(async move {
            let _held = place;
            timeout(EXCHANGE_TIMEOUT, answering).await
        });
    }
}

async fn answer(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    engine: WeakEngine,
    signals: Signals,
) -> io::Result<()> {
    match (read(&mut stream).await, engine.upgrade()) {
        (Ok(Some(Message::Command(id, command))), Some(engine)) => {
            write(&mut stream, &engine.serve(&id, command).await).await?;
        }
        (Ok(Some(Message::Unstored { unstored: id })), Some(engine)) => {
            write(&mut stream, &engine.unstored(&id)).await?;
        }
        (Ok(Some(Message::Look { task, look })), Some(engine)) => {
            write(&mut stream, &engine.look(&task, look).await).await?;
        }
        (Ok(Some(Message::Hold { .. })), engine) => {
            drop(engine);
            stream.read(&mut [0]).await.map(drop)?;
        }
        (Ok(Some(Message::Changed { changed })), _) => signals.wake(&changed),
        _ => signals.all_changed(),
    }
    Ok(())
}

/// Writes a stream's one message, and closes it for writing. A pipe on Windows cannot be half closed,
/// so the message also ends in a line break.
pub(crate) async fn write(
    to: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    write_line(to, message).await?;
    to.shutdown().await
}

async fn write_line(
    to: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line).await?;
    to.flush().await
}

/// Reads a stream's one message, if it has one.
pub(crate) async fn read<T: DeserializeOwned>(
    from: &mut (impl AsyncRead + Unpin),
) -> io::Result<Option<T>> {
    let mut bytes = Vec::new();
    BufReader::new(from.take(MAX_MESSAGE)).read_until(b'\n', &mut bytes).await?;
    Ok((!bytes.is_empty()).then(|| serde_json::from_slice(&bytes)).transpose()?)
}
