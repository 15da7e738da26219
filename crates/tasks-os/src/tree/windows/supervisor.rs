//! A supervisor process for each task, on Windows.
//!
//! Only a process that is in a console can send it Ctrl-C or Ctrl-Break, or read its modes. So the
//! host starts a supervisor in the task's job and console, and that starts the command.
//!
//! They speak over a pipe, in little-endian words of 32 bits. The host sends a [`Launch`], and the
//! answer is the command's pid and an error code. After that, the host sends requests of one byte.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle},
    path::Path,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use windows_sys::{
    Win32::{
        Foundation::{ERROR_NOT_SUPPORTED, GENERIC_READ, GENERIC_WRITE},
        System::Console::{
            CTRL_BREAK_EVENT, CTRL_C_EVENT, GenerateConsoleCtrlEvent, GetConsoleMode, SetConsoleCP,
            SetConsoleCtrlHandler, SetConsoleOutputCP,
        },
    },
    core::BOOL,
};

use super::{
    Job,
    command::Launch,
    spawn::{self, Child},
};
use crate::{
    inspect,
    streams::system::Ends,
    tree::{Command, find_program, not_a_supervisor},
    win32::{is_error, is_wine, pipe::Pipe, wide},
};

/// The argument that asks a program to be a supervisor, without the version that ends it. The next
/// arguments are its end of the pipe, and `terminal` or `pipes`.
const FLAG: &str = "--tasks-supervisor-";
const VERSION: &str = "1";

const CTRL_C: u8 = b'c';
const CTRL_BREAK: u8 = b'b';
/// Answered with the console's input mode.
const MODE: u8 = b'm';
const EXIT: u8 = b'x';

const START_TIMEOUT: Option<Duration> = Some(Duration::from_secs(20));
const REQUEST_TIMEOUT: Option<Duration> = Some(Duration::from_millis(250));
const UTF_8: u32 = 65001;

/// The host's side of one supervisor.
#[derive(Debug)]
pub(crate) struct Supervisor {
    process: Child,
    pipe: Pipe,
    /// Held from a question until its answer.
    asking: Mutex<()>,
}

impl Supervisor {
    /// Starts `program` as a supervisor, and has that start the leader.
    pub(super) fn start(
        program: &Path,
        launch: &Launch,
        command: &Command,
        ends: &Ends,
        job: &Job,
    ) -> io::Result<(Child, Self)> {
        let search = env::var_os("PATH").unwrap_or_default();
        let file = find_program(program.as_os_str(), env::split_paths(&search))
            .map_err(io::Error::other)?;
        let (pipe, theirs) = Pipe::pair(GENERIC_READ | GENERIC_WRITE)?;
        let kind = if matches!(ends, Ends::Terminal(_)) { "terminal" } else { "pipes" };
        let line =
            format!("tasks-supervisor {FLAG}{VERSION} {} {kind}", theirs.as_raw_handle() as usize);
        let own = Launch { file: wide(std::path::absolute(file)?), line: wide(line) };
        let process = spawn::in_job(&own, command, ends, job, Some(&theirs)).map_err(|error| {
            io::Error::other(format!("the supervisor {program:?} cannot run: {error}"))
        })?;
        drop(theirs);

        let mut answer = [[0; 4]; 2];
        let _ = pipe.write(&encode(launch), START_TIMEOUT);
        if pipe.read(answer.as_flattened_mut(), START_TIMEOUT).ok() != Some(8) {
            return Err(io::Error::other(not_a_supervisor(program, "does not answer")));
        }
        let [pid, error] = answer.map(u32::from_le_bytes);
        // The supervisor keeps the leader's handle open, so the pid is still the leader's.
        let handle = match io::Error::from_raw_os_error(error.cast_signed()) {
            _ if error == 0 => inspect::system::open(pid).ok_or_else(io::Error::last_os_error)?,
            error if is_error(&error, ERROR_NOT_SUPPORTED) => {
                let advice = "install the one of this program's release";
                return Err(io::Error::other(format!(
                    "the supervisor {program:?} is of another release; {advice}"
                )));
            }
            error => return Err(error),
        };
        Ok((Child { handle, pid }, Self { process, pipe, asking: Mutex::default() }))
    }

    pub(super) fn pid(&self) -> u32 {
        self.process.pid
    }

    /// Says whether the supervisor is there to do it.
    pub(crate) fn send_ctrl_c(&self) -> bool {
        self.request(CTRL_C)
    }

    /// Says whether the supervisor is there to do it.
    pub(super) fn send_ctrl_break(&self) -> bool {
        self.request(CTRL_BREAK)
    }

    /// Has it exit, and so leave the console.
    pub(super) fn dismiss(&self) {
        self.request(EXIT);
    }

    pub(crate) fn input_mode(&self) -> Option<u32> {
        let (_turn, mut mode) =
            (self.asking.lock().unwrap_or_else(PoisonError::into_inner), [0; 4]);
        // These answer questions that were given up on.
        while self.pipe.available().ok()? > 0 {
            self.pipe.read(&mut mode, REQUEST_TIMEOUT).ok()?;
        }
        self.request(MODE).then(|| self.pipe.read(&mut mode, REQUEST_TIMEOUT).ok())??;
        Some(u32::from_le_bytes(mode))
    }

    fn request(&self, request: u8) -> bool {
        self.pipe.write(&[request], REQUEST_TIMEOUT).is_ok()
    }
}

/// Each of its two texts as a length and then UTF-16 units.
fn encode(launch: &Launch) -> Vec<u8> {
    let mut bytes = Vec::new();
    for text in [&launch.file, &launch.line] {
        bytes.extend((text.len() as u32).to_le_bytes());
        bytes.extend(text.iter().flat_map(|unit| unit.to_le_bytes()));
    }
    bytes
}

fn receive_text(pipe: &mut File) -> io::Result<Vec<u16>> {
    let mut length = [0; 4];
    pipe.read_exact(&mut length)?;
    let mut units = vec![[0; 2]; u32::from_le_bytes(length) as usize];
    pipe.read_exact(units.as_flattened_mut())?;
    Ok(units.into_iter().map(u16::from_le_bytes).collect())
}

/// Serves as a supervisor and exits, if this process was started to.
pub(crate) fn serve_if_asked() {
    let words: Vec<_> =
        env::args_os().skip(1).take(3).filter_map(|it| it.into_string().ok()).collect();
    let [flag, handle, kind] = &words[..] else { return };
    let (Some(version), Ok(handle)) = (flag.strip_prefix(FLAG), handle.parse::<usize>()) else {
        return;
    };
    // SAFETY: the host had this process inherit the handle, and nothing else here knows of it.
    let pipe = unsafe { File::from_raw_handle(handle as RawHandle) };
    std::process::exit(serve(pipe, version, kind == "terminal").is_err().into());
}

fn serve(mut pipe: File, version: &str, has_terminal: bool) -> io::Result<()> {
    leave_interrupts_to_children();
    let leader = match version {
        VERSION => start_leader(&mut pipe, has_terminal),
        _ => Err(io::Error::from_raw_os_error(ERROR_NOT_SUPPORTED.cast_signed())),
    };
    let answer = match &leader {
        Ok(leader) => [leader.pid, 0],
        Err(error) => [0, error.raw_os_error().unwrap_or(1).cast_unsigned()],
    };
    pipe.write_all(answer.map(u32::to_le_bytes).as_flattened())?;
    let (input, mut request) = (console("CONIN$"), [0]);
    loop {
        pipe.read_exact(&mut request)?;
        // SAFETY: these take plain numbers, and a handle that is open. The group 0 is every process
        // in this console, which is the task's own.
        unsafe {
            match request {
                // Wine's Ctrl-Break fails, or kills without asking.
                [CTRL_BREAK] if !is_wine() => _ = GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, 0),
                [CTRL_C | CTRL_BREAK] => _ = GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0),
                [MODE] => {
                    let mut mode = u32::MAX;
                    let _ = input.as_ref().map(|it| GetConsoleMode(it.as_raw_handle(), &mut mode));
                    pipe.write_all(&mode.to_le_bytes())?;
                }
                _ => return Ok(()),
            }
        }
    }
}

fn start_leader(pipe: &mut File, has_terminal: bool) -> io::Result<Child> {
    let launch = Launch { file: receive_text(pipe)?, line: receive_text(pipe)? };
    // SAFETY: these take plain numbers. This process never uses its standard streams, so it can give
    // them away. It must: the host hears that they have ended only when every copy is closed.
    let streams = unsafe {
        // Shells and many programs write in the console's code page, even to a pipe.
        SetConsoleOutputCP(UTF_8);
        SetConsoleCP(UTF_8);
        if has_terminal {
            [console("CONIN$")?, console("CONOUT$")?, console("CONOUT$")?]
        } else {
            [
                io::stdin().as_raw_handle(),
                io::stdout().as_raw_handle(),
                io::stderr().as_raw_handle(),
            ]
            .map(|it| OwnedHandle::from_raw_handle(it))
        }
    };
    let leader = spawn::as_sibling(&launch, streams);
    // A folder cannot be deleted while a process works in it.
    let _ = env::set_current_dir(env::temp_dir());
    leader
}

fn console(name: &str) -> io::Result<OwnedHandle> {
    Ok(File::options().read(true).write(true).open(name)?.into())
}

/// Makes this process outlast Ctrl-C and Ctrl-Break, and lets the programs that it starts get both.
pub(crate) fn leave_interrupts_to_children() {
    extern "system" fn handle(event: u32) -> BOOL {
        matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
    }
    // SAFETY: the handler does nothing. The first call clears a flag that ignores Ctrl-C, and that
    // children would inherit.
    unsafe {
        SetConsoleCtrlHandler(None, 0);
        SetConsoleCtrlHandler(Some(handle), 1);
    }
}
