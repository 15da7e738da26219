//! Starting a process with `CreateProcessW`, which puts it in its job before its first instruction.

use std::{
    ffi::c_void,
    io,
    os::windows::{
        ffi::OsStrExt,
        io::{AsRawHandle, OwnedHandle, RawHandle},
    },
    ptr,
};

use windows_sys::Win32::{
    Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_OBJECT_0},
    System::{
        Console::HPCON,
        Threading::{
            CREATE_NO_WINDOW, CREATE_UNICODE_ENVIRONMENT, CreateProcessW,
            DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT, GetExitCodeProcess,
            INFINITE, InitializeProcThreadAttributeList, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
            PROC_THREAD_ATTRIBUTE_JOB_LIST, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE,
            PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW, UpdateProcThreadAttribute,
            WaitForSingleObject,
        },
    },
};

use super::{Job, command::Launch};
use crate::{
    streams::system::Ends,
    tree::Command,
    win32::{check, own, wide},
};

/// A process that was started. While its handle is open, no other gets its id.
#[derive(Debug)]
pub(super) struct Child {
    pub(super) handle: OwnedHandle,
    pub(super) pid: u32,
}

impl Child {
    pub(super) fn exit_code(&self) -> Option<i32> {
        self.exit_code_within(0)
    }

    /// Blocks until it exits, and returns its exit code.
    pub(super) fn wait(&self) -> Option<i32> {
        self.exit_code_within(INFINITE)
    }

    fn exit_code_within(&self, millis: u32) -> Option<i32> {
        let (handle, mut code) = (self.handle.as_raw_handle(), 0);
        // SAFETY: the handle is open.
        let has_exited = unsafe {
            WaitForSingleObject(handle, millis) == WAIT_OBJECT_0
                && GetExitCodeProcess(handle, &mut code) != 0
        };
        has_exited.then_some(code.cast_signed())
    }
}

/// Starts `launch` with the folder and variables of `command`, in a console of its own that has no
/// window. It inherits only its streams and `extra`.
pub(super) fn in_job(
    launch: &Launch,
    command: &Command,
    ends: &Ends,
    job: &Job,
    extra: Option<&OwnedHandle>,
) -> io::Result<Child> {
    let (variables, folder) = (variables(command), wide(&command.folder));
    let mut inherited = Vec::from_iter(extra);
    let mut options = Options {
        job: Some(job),
        variables: Some(&variables),
        folder: Some(&folder),
        ..Options::default()
    };
    match ends {
        Ends::Handles(handles) => {
            inherited.extend(handles);
            (options.streams, options.flags) =
                (handles.each_ref().map(AsRawHandle::as_raw_handle), CREATE_NO_WINDOW);
            create(launch, &inherited, options)
        }
        // Its streams are left null. It would otherwise get the host's, and not the console's.
        Ends::Terminal(terminal) => terminal.with_console(|it| {
            create(launch, &inherited, Options { console: Some(it.0), ..options })
        }),
    }
}

/// Starts `launch` with the folder and variables of `command`, in this process's console.
pub(super) fn in_this_console(
    launch: &Launch,
    command: &Command,
    streams: [OwnedHandle; 3],
    job: &Job,
) -> io::Result<Child> {
    let (variables, folder) = (variables(command), wide(&command.folder));
    let options = Options {
        streams: streams.each_ref().map(AsRawHandle::as_raw_handle),
        job: Some(job),
        variables: Some(&variables),
        folder: Some(&folder),
        ..Options::default()
    };
    create(launch, &streams.each_ref(), options)
}

fn variables(command: &Command) -> Vec<u16> {
    let each = command.variables.iter();
    each.flat_map(|(name, value)| name.encode_wide().chain([b'='.into()]).chain(wide(value)))
        .chain([0, 0])
        .collect()
}

/// In a supervisor: starts `launch` in this process's job, console, folder and variables.
pub(super) fn as_sibling(launch: &Launch, streams: [OwnedHandle; 3]) -> io::Result<Child> {
    let options = Options {
        streams: streams.each_ref().map(AsRawHandle::as_raw_handle),
        ..Options::default()
    };
    create(launch, &streams.each_ref(), options)
}

/// What is absent here, the new process takes from this one.
#[derive(Default)]
struct Options<'a> {
    streams: [RawHandle; 3],
    flags: u32,
    job: Option<&'a Job>,
    console: Option<HPCON>,
    variables: Option<&'a [u16]>,
    folder: Option<&'a [u16]>,
}

fn create(launch: &Launch, inherited: &[&OwnedHandle], options: Options<'_>) -> io::Result<Child> {
    let inherited: Vec<_> = inherited.iter().map(|it| it.as_raw_handle()).collect();
    let (job, mut line) = (options.job.map(Job::as_raw), launch.line.clone());
    let mut attributes: Vec<(u32, *const c_void, usize)> = Vec::new();
    if !inherited.is_empty() {
        attributes.push((
            PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
            inherited.as_ptr().cast(),
            size_of_val(&inherited[..]),
        ));
    }
    if let Some(job) = &job {
        attributes.push((
            PROC_THREAD_ATTRIBUTE_JOB_LIST,
            ptr::from_ref(job).cast(),
            size_of_val(job),
        ));
    }
    if let Some(console) = options.console {
        // This one is passed by value.
        attributes.push((
            PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE,
            console as *const c_void,
            size_of_val(&console),
        ));
    }
    let (mut startup, mut process) = (STARTUPINFOEXW::default(), PROCESS_INFORMATION::default());
    let info = &mut startup.StartupInfo;
    (info.cb, info.dwFlags) = (size_of::<STARTUPINFOEXW>() as u32, STARTF_USESTDHANDLES);
    [info.hStdInput, info.hStdOutput, info.hStdError] = options.streams;
    let pointer = |text: Option<&[u16]>| text.map_or(ptr::null(), <[u16]>::as_ptr);
    // SAFETY: the list has the size that the system asks for, and is deleted once. The attributes and
    // the texts, which end in NUL, outlive the call. The two handles that come back are new.
    unsafe {
        for &handle in &inherited {
            check(SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
        }
        let (count, mut size) = (attributes.len() as u32, 0);
        InitializeProcThreadAttributeList(ptr::null_mut(), count, 0, &mut size);
        let mut memory = vec![0_usize; size.div_ceil(size_of::<usize>())];
        let list = memory.as_mut_ptr().cast();
        check(InitializeProcThreadAttributeList(list, count, 0, &mut size))?;
        startup.lpAttributeList = list;
        let add = |&(name, value, size): &(u32, _, _)| {
            check(UpdateProcThreadAttribute(
                list,
                0,
                name as usize,
                value,
                size,
                ptr::null_mut(),
                ptr::null(),
            ))
        };
        let created = attributes.iter().try_for_each(add).and_then(|()| {
            check(CreateProcessW(
                launch.file.as_ptr(),
                line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                (!inherited.is_empty()).into(),
                options.flags | EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT,
                pointer(options.variables).cast(),
                pointer(options.folder),
                (&raw const startup).cast(),
                &mut process,
            ))
        });
        DeleteProcThreadAttributeList(list);
        created?;
        drop(own(process.hThread));
        Ok(Child { handle: own(process.hProcess)?, pid: process.dwProcessId })
    }
}
