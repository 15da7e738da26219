//! This process's own standard streams.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{wait_until_stdout_closes, write_stderr_if_ready};
use tasks_core::{Result, backend::offload};
use tokio::io::{AsyncRead, AsyncWrite};

type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// Standard input and output as async streams. Unix sockets, which Node gives its children, and
/// pipes on Linux need no thread.
///
/// # Errors
/// If they are something else, such as a file, and no thread can be started.
pub async fn open_async() -> Result<Streams> {
    #[cfg(unix)]
    if let Some(streams) = system::sockets().or_else(system::pipes) {
        return Ok(streams);
    }
    // tokio's own streams would panic at their first use if no thread could be started.
    offload(|| ()).await?;
    Ok((Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())))
}
