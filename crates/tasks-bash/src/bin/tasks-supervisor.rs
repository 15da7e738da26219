//! The helper program for hosts that cannot call `tasks_bash::init` in their own `main`.

use std::process::ExitCode;

fn main() -> ExitCode {
    tasks_bash::init();
    eprintln!("tasks-supervisor is started by a host: name it in BashProducer::supervisor");
    ExitCode::from(2)
}
