//! The tools and the inbox as a host uses them, on a real registry and real processes.
#![cfg(unix)] // Their commands, and the texts that they pin, are those of bash.

mod approval;
mod arguments;
mod causes;
mod chains;
mod cleaning;
mod definitions;
mod free_names;
mod grep;
mod inbox;
mod input;
mod lab;
mod labels;
mod lifecycle;
mod notices;
mod output;
mod polls;
mod reference;
mod restarts;
mod room;
mod watches;
mod wording;
