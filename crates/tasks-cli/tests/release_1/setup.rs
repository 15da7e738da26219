//! The files that release 1's `tasks setup` wrote, which users still have.

use std::fs;

use crate::support::{Lab, files_below};

#[test]
fn an_old_setup_passes_the_doctor_and_can_be_removed() {
    for host in ["claude", "codex", "gemini", "opencode", "goose"] {
        let lab = Lab::new();
        lab.set_up_as_release_1(host);
        let installed = files_below(&lab.root);
        assert!(!installed.is_empty(), "{host}");
        // `doctor` also succeeds for a host that is not set up, so check that it found the files.
        let report = lab.cli(&["doctor", host]).ok();
        for file in installed {
            assert!(report.contains(file.to_str().unwrap()), "{file:?} was not found: {report}");
        }

        lab.cli(&["setup", host, "--remove"]).ok();
        for file in files_below(&lab.root) {
            let left = format!("{file:?}: {}", fs::read_to_string(lab.root.join(&file)).unwrap());
            assert!(!left.to_lowercase().contains("tasks"), "{left}");
        }
    }
}
