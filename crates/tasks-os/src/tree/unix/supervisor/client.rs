//! The host's side: start the spawner when it is needed, and hand each launch to its spare.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    env,
    fs::File,
    io::{
        self,
        ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof},
    },
    os::{fd::AsFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rustix::{
    io::Errno,
    process::{Pid, WaitOptions, waitpid},
};
use tokio::{io::AsyncWriteExt, sync::Mutex, time::timeout};

use super::{
    SPAWNER_FLAG, UNKNOWN_VERSION, VERSION,
    handover::{self, Launch},
};
use crate::{
    LIKE_MACOS, open_files,
    streams::system::Stdio,
    tree::{
        Command, find_program, not_a_supervisor,
        system::{command::ExecArgs, spawn::spawn_session},
    },
};

/// The longest that a spawner may take to come up with a spare.
const SPARE_TIMEOUT: Duration = Duration::from_secs(20);

/// A task can read its supervisor's environment, so that holds only what it needs to start.
const KEPT_VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", LIKE_MACOS];

/// One spawner for each program, shared by all producers and runtimes of this process.
static SPAWNERS: Mutex<BTreeMap<PathBuf, Spawner>> = Mutex::const_new(BTreeMap::new());

/// Has a supervisor start a process, and returns the channel to it.
pub(in crate::tree::system) async fn start(
    program: &Path,
    args: ExecArgs,
    stdio: Stdio,
) -> io::Result<tokio::net::UnixStream> {
    let launch = Launch::encode(&args, &stdio, open_files::original_limit());
    // The spawner or its spare may have been killed since the last task. Nothing runs until a
    // launch is whole, so a second try cannot run anything twice.
    match hand_over(program, &launch, &stdio).await {
        Err(error) if error.kind() != io::ErrorKind::TimedOut => {
            hand_over(program, &launch, &stdio).await
        }
        result => result,
    }
}

async fn hand_over(
    program: &Path,
    launch: &[u8],
    stdio: &Stdio,
) -> io::Result<tokio::net::UnixStream> {
    let channel = timeout(SPARE_TIMEOUT, take_spare(program)).await.map_err(|_| {
        io::Error::new(io::ErrorKind::TimedOut, not_a_supervisor(program, "does not answer"))
    })??;
    channel.set_nonblocking(true)?;
    let sent = handover::send(&channel, launch, &stdio.fds.each_ref().map(AsFd::as_fd))?;
    let mut channel = tokio::net::UnixStream::from_std(channel)?;
    channel.write_all(&launch[sent..]).await?;
    // The next spare is ordered only after this process has started, so as not to slow that down.
    let _ = timeout(SPARE_TIMEOUT, channel.readable()).await;
    SPAWNERS.lock().await.get_mut(program).map(Spawner::ask);
    Ok(channel)
}

async fn take_spare(program: &Path) -> io::Result<UnixStream> {
    let mut spawners = SPAWNERS.lock().await;
    let spawner = match spawners.entry(program.into()) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(Spawner::start(program)?),
    };
    match spawner.spare().await {
        // Closing its socket would make a spawner stop every tree, so only a dead one is dropped.
        Err(error) if matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset) => {
            spawners.remove(program);
            Err(io::Error::other(not_a_supervisor(program, "exited")))
        }
        Err(error) if Errno::from_io_error(&error) == Some(UNKNOWN_VERSION) => {
            spawners.remove(program);
            Err(io::Error::other(format!(
                "the supervisor {program:?} is of another release, and does not speak version \
                 {VERSION} of the protocol; install the one of this program's release"
            )))
        }
        result => result,
    }
}

struct Spawner {
    pid: u32,
    control: UnixStream,
    /// Whether a spare is on its way. The first comes unasked.
    asked: bool,
}

impl Spawner {
    fn start(program: &Path) -> io::Result<Self> {
        let search = env::var_os("PATH").unwrap_or_default();
        let file = find_program(program.as_os_str(), env::split_paths(&search));
        let command = Command {
            file: std::path::absolute(file.map_err(io::Error::other)?)?,
            words: vec!["tasks-supervisor".into(), format!("{SPAWNER_FLAG}{VERSION}").into()],
            folder: "/".into(),
            variables: env::vars_os()
                .filter(|(name, _)| KEPT_VARIABLES.iter().any(|kept| name == kept))
                .collect(),
            sandboxed: false,
        };

        let (control, theirs) = UnixStream::pair()?;
        control.set_nonblocking(true)?;
        let null = File::options().write(true).open("/dev/null")?;
        let stdio =
            Stdio { fds: [theirs.into(), null.try_clone()?.into(), null.into()], terminal: false };
        let pid = spawn_session(&command.pack(), &stdio).map_err(|error| {
            io::Error::other(format!("the supervisor {program:?} cannot run: {error}"))
        })?;
        Ok(Self { pid, control, asked: true })
    }

    /// Takes the spare. Cancel-safe.
    async fn spare(&mut self) -> io::Result<UnixStream> {
        self.ask()?;
        let spare = loop {
            match handover::accept(&self.control) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    // Registered for this wait alone, since the next may be on another runtime.
                    tokio::net::UnixStream::from_std(self.control.try_clone()?)?.readable().await?;
                }
                result => break result?,
            }
        };
        self.asked = false;
        spare
    }

    fn ask(&mut self) -> io::Result<()> {
        if !self.asked {
            handover::send(&self.control, &[0], &[])?;
            self.asked = true;
        }
        Ok(())
    }
}

impl Drop for Spawner {
    fn drop(&mut self) {
        if let Some(pid) = Pid::from_raw(self.pid.cast_signed()) {
            let _ = thread::Builder::new().spawn(move || waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}
