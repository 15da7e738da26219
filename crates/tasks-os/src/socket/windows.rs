//! Local connections as named pipes. The file at an address holds the name of its pipe.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::windows::fs::OpenOptionsExt,
    path::Path,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::windows::named_pipe::{ClientOptions, NamedPipeServer},
    sync::{Mutex, mpsc},
    task::JoinSet,
    time::sleep,
};
use windows_sys::Win32::{
    Foundation::ERROR_PIPE_BUSY, Storage::FileSystem::SECURITY_IDENTIFICATION,
};

use crate::{
    files::open_private,
    win32::{
        access::Access,
        is_error,
        pipe::{self, Pipe},
    },
};

/// A pipe has no queue of connections, so this many instances of it wait for clients.
const INSTANCES: usize = 64;
/// How often, and how far apart, a client tries a pipe whose instances are all taken.
const MAX_TRIES: usize = 1000;
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// Takes connections from this user's processes.
#[derive(Debug)]
pub struct Listener {
    connections: Mutex<mpsc::Receiver<io::Result<NamedPipeServer>>>,
    _instances: JoinSet<()>,
}

impl Listener {
    /// Listens at `address`, in place of whatever was there. Call it within a tokio runtime.
    pub fn bind(address: &Path) -> io::Result<Self> {
        let (name, mut instances) = (pipe::new_name(), JoinSet::new());
        let (sender, connections) = mpsc::channel(INSTANCES);
        for number in 0..INSTANCES {
            let first = Pipe::listen(&name, number == 0)?.into_async();
            instances.spawn(serve_instance(first, name.clone(), sender.clone()));
        }
        open_private(address, File::options().write(true).create(true).truncate(true))?
            .write_all(name.as_bytes())?;
        Ok(Self { connections: Mutex::new(connections), _instances: instances })
    }

    /// The next connection. Cancel-safe.
    pub async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        self.connections.lock().await.recv().await.ok_or(io::ErrorKind::BrokenPipe)?
    }
}

/// Passes on an instance once it has a client, and makes the next.
async fn serve_instance(
    mut instance: io::Result<NamedPipeServer>,
    name: String,
    connections: mpsc::Sender<io::Result<NamedPipeServer>>,
) {
    loop {
        let connection = async {
            let pipe = instance?;
            pipe.connect().await.map(|()| pipe)
        }
        .await;
        if connections.send(connection).await.is_err() {
            return;
        }
        instance = Pipe::listen(&name, false).and_then(Pipe::into_async);
    }
}

/// Connects to a [`Listener`], or to another program's pipe by its name.
pub async fn connect(
    address: &Path,
) -> io::Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
    let foreign = address.to_str().filter(|it| it.starts_with(pipe::PREFIX));
    let name = foreign.map_or_else(|| pipe_at(address), |name| Ok(name.into()))?;
    for _ in 0..MAX_TRIES {
        match ClientOptions::new().open(&name) {
            Err(error) if is_error(&error, ERROR_PIPE_BUSY) => sleep(RETRY_DELAY).await,
            // Any user can take the name of a pipe whose process has died.
            Ok(pipe) if foreign.is_none() && !Access::of(&pipe)?.is_own => {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            result => return result,
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

/// As [`send`](super::send), without ever waiting. It fails if the listener has too many connections
/// queued, and sends only the start of a message that is too long for the system's buffer.
pub fn send_now(address: &Path, message: &[u8]) -> io::Result<()> {
    let mut options = File::options();
    let mut pipe =
        options.write(true).security_qos_flags(SECURITY_IDENTIFICATION).open(pipe_at(address)?)?;
    if !Access::of(&pipe)?.is_own {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    pipe.write_all(&message[..message.len().min(pipe::CAPACITY / 2)])
}

fn pipe_at(address: &Path) -> io::Result<String> {
    let name = fs::read_to_string(address)?;
    name.starts_with(pipe::PREFIX).then_some(name).ok_or(io::ErrorKind::ConnectionRefused.into())
}
