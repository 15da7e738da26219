//! The command-line argument that names an agent host.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tasks_adapters::Host;

pub(crate) fn parser() -> impl TypedValueParser<Value = Host> {
    let names =
        Host::ALL.iter().map(|host| PossibleValue::new(host.name()).aliases(host.aliases()));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Host>())
}
