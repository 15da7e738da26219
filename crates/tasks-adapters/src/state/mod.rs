//! The files by which a server and its host's hooks work together, below `hosts` in the state
//! folder. Hooks are separate, short-lived processes, and often of another version than the server.

mod calls;
mod files;
mod links;
mod marks;
mod records;

use std::path::Path;

use self::links::Links;
pub(crate) use self::{
    calls::{Announced, Announcement, Calls},
    marks::{Mark, Marks},
    records::{OwnRecord, Record, Records, Session},
};

/// Removes what no process will read again, and keeps the number of files bounded.
pub(crate) fn sweep(state_folder: &Path) {
    Marks::sweep(state_folder);
    Links::new(state_folder).sweep();
}
