//! How a script finds the program `tasks`, and how that finds the runner.
//!
//! The runner listens on one socket. A connection shows a *ticket*, and goes to the one script or
//! step that holds it. So a script can start its own children, and nothing else.

use std::{
    collections::HashMap,
    env::{self, consts::EXE_SUFFIX},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tasks_core::{Error, ErrorKind, Result};
use tasks_os::{
    files::{ProcessFolder, create_private_folder, link_program},
    open_files,
    socket::Listener,
};
use tokio::{
    sync::mpsc,
    task::{JoinHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{
    protocol::{Connection, Hello, VARIABLE, VERSION},
    stable_hash,
};

const FOLDER_PREFIX: &str = "tasks-steps-";
/// How long a connection has to show its ticket. Its process may be paused just then.
const HELLO_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
/// How many connections may have yet to show one. Others wait in the socket's queue.
const MAX_UNKNOWN: usize = 256;
/// The pause after a connection could not be taken, as when no descriptor is free.
const RETRY: Duration = Duration::from_millis(100);

/// For each secret, where its connections go. They are boxed because even an idle channel holds
/// room for 32.
type Holders = Arc<Mutex<HashMap<String, mpsc::Sender<Box<Connection>>>>>;

pub(crate) struct Channel {
    program: PathBuf,
    state_folder: PathBuf,
    holders: Holders,
    socket: Mutex<Option<Socket>>,
    /// Each live step holds a clone.
    live_steps: Arc<()>,
}

struct Socket {
    address: PathBuf,
    /// The folder that holds only `tasks`.
    programs: PathBuf,
    server: JoinHandle<()>,
    _folder: ProcessFolder,
}

/// The right to receive connections. Dropping it refuses further ones.
pub(crate) struct Ticket {
    secret: String,
    address: PathBuf,
    connections: mpsc::Receiver<Box<Connection>>,
    holders: Holders,
}

impl Channel {
    pub(crate) fn new(program: PathBuf, state_folder: PathBuf) -> Self {
        let (holders, socket, live_steps) = Default::default();
        Self { program, state_folder, holders, socket, live_steps }
    }

    /// The folder to put first on a script's PATH, once there has been a ticket.
    pub(crate) fn programs(&self) -> Option<PathBuf> {
        lock(&self.socket).as_ref().map(|socket| socket.programs.clone())
    }

    /// It begins to listen with the first ticket, and again if its files have been deleted.
    pub(crate) fn ticket(&self) -> Result<Ticket> {
        let failed = |error| Error::unavailable(format!("no channel for steps was made: {error}"));
        let mut socket = lock(&self.socket);
        let address = match socket.as_ref().filter(|it| it.is_intact()) {
            Some(socket) => socket.address.clone(),
            None => socket.insert(self.listen().map_err(failed)?).address.clone(),
        };
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| failed(io::Error::other(error)))?;
        let secret = format!("{:032x}", u128::from_le_bytes(random));
        let (holder, connections) = mpsc::channel(1);
        lock(&self.holders).insert(secret.clone(), holder);
        Ok(Ticket { secret, address, connections, holders: Arc::clone(&self.holders) })
    }

    /// Counts a step until the result is dropped. Each caller that waits holds a descriptor here,
    /// and they must leave enough for the steps that they wait for.
    pub(super) fn count_step(&self) -> Result<Arc<()>> {
        let max = open_files::limit() / 3;
        if Arc::strong_count(&self.live_steps) as u64 <= max {
            return Ok(Arc::clone(&self.live_steps));
        }
        let fault = format!("{max} steps are live, and the limit on open files allows no more");
        Err(Error::new(ErrorKind::Limit, format!("{fault}; start fewer at once")))
    }

    fn listen(&self) -> io::Result<Socket> {
        let has_state = self.state_folder.is_dir() && self.state_folder.to_str().is_some();
        let (parent, programs) = if has_state {
            // Build tools take a new PATH for a reason to start afresh, so this folder stays.
            let name = format!("{:016x}", stable_hash(self.program.as_os_str().as_encoded_bytes()));
            let parent = self.state_folder.join("steps");
            create_private_folder(&parent)?;
            (parent, Some(self.state_folder.join("bin").join(name)))
        } else {
            (env::temp_dir(), None)
        };
        ProcessFolder::remove_abandoned(&parent, FOLDER_PREFIX);
        let folder = ProcessFolder::create(&parent, FOLDER_PREFIX)?;
        let programs = programs.unwrap_or_else(|| folder.path().join("bin"));
        create_private_folder(&programs)?;
        link_program(&self.program, &link_in(&programs))?;
        let address = folder.path().join("channel");
        let server = tokio::spawn(serve(Listener::bind(&address)?, Arc::clone(&self.holders)));
        Ok(Socket { address, programs, server, _folder: folder })
    }
}

impl std::fmt::Debug for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Channel").field(&self.program).finish()
    }
}

impl Socket {
    fn is_intact(&self) -> bool {
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        !self.server.is_finished() && exists(&self.address) && exists(&link_in(&self.programs))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Ticket {
    /// The value for [`VARIABLE`].
    pub(crate) fn text(&self) -> String {
        format!("{}:{}", self.secret, self.address.display())
    }

    /// Cancel-safe.
    pub(super) async fn next(&mut self) -> Option<Connection> {
        self.connections.recv().await.map(|connection| *connection)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        lock(&self.holders).remove(&self.secret);
    }
}

async fn serve(listener: Listener, holders: Holders) {
    let mut unknown = JoinSet::new();
    loop {
        tokio::select! {
            socket = listener.accept(), if unknown.len() < MAX_UNKNOWN => match socket {
                Ok(socket) => _ = unknown.spawn(hand_over(Connection::new(socket), holders.clone())),
                Err(_) => sleep(RETRY).await,
            },
            Some(_) = unknown.join_next() => {}
        }
    }
}

/// Hands a connection to the holder of its ticket, or says why not.
async fn hand_over(mut connection: Connection, holders: Holders) -> io::Result<()> {
    let Hello { version, secret } = timeout(HELLO_TIMEOUT, connection.incoming.message()).await??;
    let holder = match lock(&holders).get(&secret) {
        _ if version != VERSION => Err(Error::unsupported(
            "tasks was upgraded while the process that runs this script went on; restart that one",
        )),
        Some(holder) => Ok(holder.clone()),
        None => Err(Error::invalid(format!(
            "the task that this process was started in has ended; unset {VARIABLE} to run a step \
             with no script"
        ))),
    };
    connection.outgoing.send(&holder.as_ref().map(drop)).await?;
    if let Ok(holder) = holder {
        let _ = holder.send(Box::new(connection)).await;
    }
    Ok(())
}

fn link_in(programs: &Path) -> PathBuf {
    programs.join(format!("tasks{EXE_SUFFIX}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
