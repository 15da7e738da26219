//! Standard input and output without a hop to a blocking thread, where they allow it.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::FileTypeExt, net},
    },
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::UnixStream,
};

/// Hosts written for Node give a server sockets, and most others give it pipes.
pub(crate) fn stdio() -> (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>) {
    if let (Some(input), Some(output)) = (socket(io::stdin()), socket(io::stdout()))
        && let (Ok(input), Ok(output)) = (register(input), register(output))
    {
        return (Box::new(input), Box::new(output));
    }
    let (input, output) = rmcp::transport::stdio_pipes();
    (Box::new(input), Box::new(output))
}

fn socket(stream: impl AsFd) -> Option<net::UnixStream> {
    let file = File::from(stream.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok()?.file_type().is_socket().then(|| OwnedFd::from(file).into())
}

fn register(socket: net::UnixStream) -> io::Result<UnixStream> {
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}
