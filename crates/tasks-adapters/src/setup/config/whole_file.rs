//! A file in a host's folder that is wholly ours, such as a plugin.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Standing;

/// Every such file says this, and no other is replaced or removed.
pub(crate) const SIGNATURE: &str = "Written by `tasks setup`";

#[derive(Debug)]
pub(crate) struct WholeFile {
    template: String,
    text: String,
}

impl WholeFile {
    /// Each of `values` takes the place of the string `"{NAME}"` in `template`.
    pub(crate) fn new(template: &str, values: &[(&str, String)]) -> Self {
        let fill = |text: String, (name, value): &(&str, String)| {
            text.replace(&format!("\"{{{name}}}\""), &json!(value).to_string())
        };
        Self { template: template.into(), text: values.iter().fold(template.into(), fill) }
    }

    pub(super) fn install(&self, old: &str) -> Result<String> {
        ensure!(old.is_empty() || old.contains(SIGNATURE), "it is not a file of ours");
        Ok(self.text.clone())
    }

    /// The lines that name this program may differ, since it may have been run from another folder.
    pub(super) fn standing(&self, text: &str) -> Standing {
        let mut fixed = self.template.lines().filter(|line| self.text.contains(line));
        if !text.contains(SIGNATURE) {
            Standing::Absent
        } else if fixed.all(|line| text.contains(line)) {
            Standing::Installed
        } else {
            Standing::Outdated("it is not this version's".into())
        }
    }
}
