//! Matching a call with what the hook before it announced.

use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use tasks_core::{Error, Result};
use tasks_mcp_server::{Caller, Request};

use super::clients::caller;
use crate::{
    adapter::CallNames,
    process::Process,
    state::{Announced, Announcement, Calls},
};

const MAX_UNCLEAR: usize = 64;

/// Learns the callers of one host process from its hooks.
pub(super) struct Callers {
    names: CallNames,
    state_folder: PathBuf,
    host: Process,
    /// The calls whose announcements disagreed. The other conversation's call is still to come.
    unclear: Mutex<VecDeque<Calls>>,
}

impl Callers {
    pub(super) fn new(names: CallNames, state_folder: PathBuf, host: Process) -> Self {
        Self { names, state_folder, host, unclear: Mutex::default() }
    }

    /// `None` if no hook announced the call, as under an older setup.
    ///
    /// # Errors
    /// If it could be any of several conversations'. A guess would show one the other's tasks.
    pub(super) fn announced(&self, request: Request<'_>) -> Result<Option<Caller>> {
        let Some(calls) = self.calls_like(request) else { return Ok(None) };
        let mut unclear = self.unclear.lock().unwrap_or_else(PoisonError::into_inner);
        match calls.take() {
            Announced::By(Announcement { owner, is_subagent }) => {
                return Ok(Some(caller(Some(owner), Some(is_subagent))));
            }
            Announced::Nothing if !unclear.contains(&calls) => return Ok(None),
            Announced::Nothing => {}
            Announced::Unclear => {
                unclear.truncate(MAX_UNCLEAR - 1);
                unclear.push_front(calls);
            }
        }
        Err(Error::unavailable(
            "another conversation made the very same call, and the host does not say which is \
             which. Nothing was done; call again, with any argument changed",
        ))
    }

    fn calls_like(&self, request: Request<'_>) -> Option<Calls> {
        let ((tool, arguments), Self { state_folder, host, .. }) = (request.call?, self);
        Some(match self.names {
            CallNames::Id { key, .. } => {
                Calls::by_id(state_folder, host, request.meta.get(key)?.as_str()?)
            }
            CallNames::Arguments { .. } => Calls::by_arguments(state_folder, host, tool, arguments),
        })
    }
}
