//! One file for each thing that is asked of a registry. Each extends [`Engine`](crate::Engine).

mod claim;
mod close;
mod collect;
mod control;
mod inspect;
mod list;
mod load;
mod observe;
mod read;
mod recover;
mod start;
mod sweep;
