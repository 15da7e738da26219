//! Both producers, against servers that each test plays by hand. Time is paused.

mod faults;
mod mock;
mod resources;
mod tools;
