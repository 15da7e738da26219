//! Writing to another program on this machine, at an address that it has made known.

use std::{io, path::Path};

use tokio::{io::AsyncWriteExt, net::UnixStream};

/// Connects to the local socket at `address`, writes `message` and closes the connection.
pub async fn send(address: &Path, message: &[u8]) -> io::Result<()> {
    let mut stream = UnixStream::connect(address).await?;
    stream.write_all(message).await?;
    stream.shutdown().await
}
