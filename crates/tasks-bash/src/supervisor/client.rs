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

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::{io::AsyncWriteExt, sync::Mutex, time::timeout};

use super::{
    ROLE,
    handover::{self, Launch},
};
use crate::{
    image::{Image, Stdio},
    launch::locate,
    open_files, sys,
};

/// The longest that a spawner may take to come up with a spare.
const PATIENCE: Duration = Duration::from_secs(20);

/// One spawner for each program, shared by all producers and runtimes of this process.
static SPAWNERS: Mutex<BTreeMap<PathBuf, Spawner>> = Mutex::const_new(BTreeMap::new());

/// Has a supervisor start `image`, and returns the channel to it.
pub(crate) async fn start(
    program: &Path,
    image: &Image,
    stdio: Stdio,
) -> io::Result<tokio::net::UnixStream> {
    let launch = Launch::encode(image, &stdio, open_files::open_file_limit_for_tasks());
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
    let channel = timeout(PATIENCE, take_spare(program)).await.map_err(|_| {
        io::Error::new(io::ErrorKind::TimedOut, unfit(program, "does not answer"))
    })??;
    channel.set_nonblocking(true)?;
    let sent = handover::send(&channel, launch, &stdio.fds.each_ref().map(AsFd::as_fd))?;
    let mut channel = tokio::net::UnixStream::from_std(channel)?;
    channel.write_all(&launch[sent..]).await?;
    // Once this launch is through, so that forking the next spare does not compete with it.
    let _ = timeout(PATIENCE, channel.readable()).await;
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
        // A spawner takes its socket's end for the host's death, so only a dead one is dropped.
        Err(error) if matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset) => {
            spawners.remove(program);
            Err(io::Error::other(unfit(program, "exited")))
        }
        result => result,
    }
}

fn unfit(program: &Path, fault: &str) -> String {
    format!("the supervisor {program:?} {fault}; its main must call tasks_bash::init() first")
}

struct Spawner {
    pid: i32,
    control: UnixStream,
    /// Whether a spare is on its way. The first comes unasked.
    asked: bool,
}

impl Spawner {
    fn start(program: &Path) -> io::Result<Self> {
        let search = env::var_os("PATH").unwrap_or_default();
        let file =
            locate(program.as_os_str(), env::split_paths(&search)).map_err(io::Error::other)?;
        // A task can read its supervisor's environment, so that holds only what the loader needs.
        let variables = env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH").collect();
        let words = ["tasks-supervisor".into(), ROLE.into()];
        let image = Image::new(&std::path::absolute(file)?, Path::new("/"), &words, &variables);

        let (control, theirs) = UnixStream::pair()?;
        control.set_nonblocking(true)?;
        let null = File::options().write(true).open("/dev/null")?;
        let stdio =
            Stdio { fds: [theirs.into(), null.try_clone()?.into(), null.into()], terminal: false };
        let pid = sys::spawn_session(&image.ok_or(io::ErrorKind::InvalidInput)?, &stdio).map_err(
            |error| io::Error::other(format!("the supervisor {program:?} cannot run: {error}")),
        )?;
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
        if let Some(pid) = Pid::from_raw(self.pid) {
            let _ = thread::Builder::new().spawn(move || waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}
