//! Both producers, against servers whose answers each test writes.

mod failures;
#[cfg(feature = "http")]
mod http;
mod mock;
mod resources;
mod slow_backend;
mod tools;
