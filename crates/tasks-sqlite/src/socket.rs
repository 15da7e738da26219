//! Commands between processes. One connection carries one JSON message each way, and a connection
//! that says nothing is a wake-up. Typed input travels here, and so never reaches the disk.

use std::{io, path::Path, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use tasks_core::{Error, Result, TaskId};
use tasks_engine::{Command, Reply, Signals, WeakEngine};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    sync::Semaphore,
    time::{sleep, timeout},
};

/// Longer than a runner holds any command.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
/// Room for the largest input, with every byte escaped.
const MAX_MESSAGE: u64 = 64 << 20;
const MAX_CONNECTIONS: usize = 4096;

pub(crate) async fn send(socket: &Path, id: &TaskId, command: Command) -> Result<Reply> {
    let exchange = async {
        let mut stream = UnixStream::connect(socket).await?;
        write(&mut stream, &(id, command)).await?;
        read(&mut stream).await?.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))
    };
    let answer = timeout(PATIENCE, exchange).await.unwrap_or_else(|late| Err(late.into()));
    answer.map_err(|error| {
        Error::unavailable(format!(
            "the process that runs {id} does not answer ({error}); try again"
        ))
    })?
}

pub(crate) async fn serve(listener: UnixListener, engine: WeakEngine, signals: Signals) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((mut stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely. The caller may have come to wake us.
            signals.all_changed();
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (engine, signals) = (engine.clone(), signals.clone());
        tokio::spawn(timeout(PATIENCE, async move {
            let _place = place;
            match (read::<(TaskId, Command)>(&mut stream).await?, engine.upgrade()) {
                (Some((id, command)), Some(engine)) => {
                    write(&mut stream, &engine.serve(&id, command).await).await?;
                }
                _ => signals.all_changed(),
            }
            io::Result::Ok(())
        }));
    }
}

/// Writes a stream's one message, and closes it for writing.
pub(crate) async fn write(
    to: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    to.write_all(&serde_json::to_vec(message)?).await?;
    to.shutdown().await
}

/// Reads a stream's one message, if it has one.
pub(crate) async fn read<T: DeserializeOwned>(
    from: &mut (impl AsyncRead + Unpin),
) -> io::Result<Option<T>> {
    let mut bytes = Vec::new();
    from.take(MAX_MESSAGE).read_to_end(&mut bytes).await?;
    Ok((!bytes.is_empty()).then(|| serde_json::from_slice(&bytes)).transpose()?)
}
