//! `tasks` under the name of its package. With no arguments it is the MCP server, `tasks mcp`.
#![forbid(unsafe_code)]

use std::{
    env::{self, consts::EXE_SUFFIX},
    io,
    process::{Command, ExitCode},
};

use tasks_os::{daemon::run_instead, files::real_path};

fn main() -> ExitCode {
    let error = command().map_or_else(|error| error, |mut command| run_instead(&mut command));
    eprintln!("tasks-mcp: cannot run the program `tasks` beside it: {error}; install it again");
    ExitCode::FAILURE
}

fn command() -> io::Result<Command> {
    let own = real_path(&env::current_exe()?)?;
    let mut command = Command::new(own.with_file_name(format!("tasks{EXE_SUFFIX}")));
    match env::args_os().len() {
        ..=1 => command.arg("mcp"),
        _ => command.args(env::args_os().skip(1)),
    };
    Ok(command)
}
