//! The producer on a real registry. ACP agents are tested further through the `tasks` binary.

#[cfg(feature = "acp")]
mod acp;
mod lifecycle;
mod own_tasks;
mod puppet;
mod teammates;

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
