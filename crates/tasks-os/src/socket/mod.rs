//! Connections between the processes of one machine. An address is a path, of any length.
//!
//! Windows cannot close one direction of a connection, so a message must show where it ends.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{io, path::Path};

pub use system::{Listener, connect, send_now};
use tokio::io::AsyncWriteExt;

/// Connects, writes `message` and closes the connection.
pub async fn send(address: &Path, message: &[u8]) -> io::Result<()> {
    let mut stream = connect(address).await?;
    stream.write_all(message).await?;
    stream.shutdown().await
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn messages_arrive_whole_in_a_burst_and_at_a_path_too_long_for_a_socket() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("long".repeat(30));
        crate::files::create_private_folder(&folder).unwrap();
        let address = folder.join("a.sock");
        let listener = Listener::bind(&address).unwrap();
        send(&address, b"message").await.unwrap();
        (0..40).for_each(|_| send_now(&address, b"message").unwrap());
        for _ in 0..41 {
            let mut text = String::new();
            listener.accept().await.unwrap().read_to_string(&mut text).await.unwrap();
            assert_eq!(text, "message");
        }
    }
}
