//! The hosts. All that differs about one is in its file, which implements [`Adapter`].

mod claude;
mod codex;
mod copilot;
mod gemini;
mod goose;
mod opencode;
mod qwen;

use std::{fmt, str::FromStr};

use tasks_core::Error;

use crate::adapter::{Adapter, Profile};

/// An agent host that has an adapter. Get one by its name, with [`str::parse`].
#[derive(Clone, Copy)]
pub struct Host(pub(crate) &'static dyn Adapter);

impl Host {
    /// Every host.
    pub const ALL: &[Self] = &[
        Self(&claude::Claude),
        Self(&codex::Codex),
        Self(&gemini::Gemini),
        Self(&opencode::Opencode),
        Self(&goose::Goose),
        Self(&qwen::Qwen),
        Self(&copilot::Copilot),
    ];

    /// Its name, which is also that of its own program.
    pub fn name(self) -> &'static str {
        self.profile().name
    }

    /// Other names that it goes by.
    pub fn aliases(self) -> &'static [&'static str] {
        self.profile().aliases
    }

    pub(crate) fn profile(self) -> &'static Profile {
        self.0.profile()
    }
}

impl FromStr for Host {
    type Err = Error;

    /// Takes a name or an alias, in any letter case.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.to_ascii_lowercase();
        let is_named = |host: &Self| host.name() == name || host.aliases().contains(&name.as_str());
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|host| host.name()).collect();
            Error::invalid(format!("unknown host {text:?}; use one of: {}", names.join(", ")))
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.name()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tasks_core::{Producers, Tasks};
    use tool_tasks::{DenyAll, Tools};

    use crate::adapter::READ_ONLY_TOOLS;

    #[tokio::test]
    async fn the_tools_that_advice_would_allow_are_the_read_only_ones() {
        let registry = Arc::new(tasks_local::LocalRegistry::new(Producers::new()).unwrap());
        let definitions = Tools::new(Tasks::new(registry, "me"), DenyAll).definitions();
        let read_only = definitions.iter().filter(|tool| tool.read_only).map(|tool| tool.name);
        assert_eq!(read_only.collect::<Vec<_>>(), READ_ONLY_TOOLS);
    }
}
