//! The producer on a real registry. ACP agents are tested further through the `tasks` binary.

#[cfg(all(unix, feature = "acp"))]
mod acp;
mod lifecycle;
mod manual_agent;
mod own_tasks;
mod teammates;

const WAIT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);
