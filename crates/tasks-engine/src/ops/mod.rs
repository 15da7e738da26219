//! One file for each thing that is asked of a registry. Each extends [`Engine`](crate::Engine).

mod admit;
mod claim;
mod close;
mod collect;
mod control;
mod inspect;
mod list;
mod load;
mod observe;
mod queue;
mod read;
mod recover;
mod restart;
mod start;
mod steps;
mod sweep;
mod take;

pub(crate) use restart::Withheld;
pub(crate) use sweep::FollowedRunners;
