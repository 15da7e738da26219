//! Running a real host, cut off from the network.

use std::{
    env,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use super::model::{Dialect, Model, Request};
use crate::support::{BINARY, Lab, e2e_tool};

/// Set for the run of a test that is inside the namespaces.
const INSIDE: &str = "HOSTS_TEST_IS_ISOLATED";
/// How long a host has to draw something or to ask the model. Hosts start slowly.
const HOST_TIMEOUT: Duration = Duration::from_secs(240);

/// Runs the calling test again in namespaces of its own: no network but `lo`, nothing to write to
/// but an empty `/tmp`, and no process, such as a host's daemon, that outlives it.
pub(super) fn isolated(test: fn()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut bwrap = Command::new("bwrap");
    bwrap.args("--unshare-net --unshare-pid --unshare-ipc --new-session".split(' '));
    bwrap.args("--die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp".split(' '));
    // The test needs these folders even where they lie in the `/tmp` that is now hidden.
    let build = Path::new(BINARY).parent().unwrap();
    for folder in [repository(), build, &e2e_tool("")] {
        bwrap.arg("--ro-bind").args([folder, folder]);
    }
    let output = bwrap
        .arg(env::current_exe().unwrap())
        .args(["--ignored", "--exact", thread::current().name().unwrap()])
        .envs([(INSIDE, "1"), ("TMPDIR", "/tmp")])
        .output()
        .expect("bubblewrap is needed");
    let [report, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && report.contains("1 passed"), "{report}{errors}");
}

pub(super) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The processor, as the names of npm packages have it.
pub(super) fn npm_arch() -> &'static str {
    if env::consts::ARCH == "aarch64" { "arm64" } else { "x64" }
}

/// A scratch home with a scripted model, and a terminal in which a host runs.
pub(super) struct Harness {
    pub(super) lab: Lab,
    pub(super) model: Model,
}

impl Harness {
    pub(super) fn new(dialect: Dialect) -> Self {
        let mut lab = Lab::new();
        let path =
            format!("{}:{}", e2e_tool("").join("hosts/conda/bin").display(), lab.env["PATH"]);
        lab.env.insert("PATH".into(), path);
        Self { lab, model: Model::serve(dialect) }
    }

    pub(super) fn set(&mut self, variable: &str, value: &str) {
        self.lab.env.insert(variable.into(), value.into());
    }

    /// Runs a host in the terminal. Its exit code lands in the file `exit`.
    pub(super) fn launch(&self, program: &Path, arguments: &str) {
        let script = r#""$@"; echo $? > exit; sleep 600"#;
        let session = ["new", "-d", "-x", "140", "-y", "50", "sh", "-c", script, "sh"];
        let arguments: Vec<_> = arguments.split(' ').collect();
        self.tmux(&[&session[..], &[program.to_str().unwrap()], &arguments].concat());
    }

    pub(super) fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.lab.program("tmux");
        let output =
            tmux.arg("-S").arg(self.lab.root.join("tmux")).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// All that the terminal has shown, what has scrolled off included.
    pub(super) fn history(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"])
    }

    pub(super) fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    pub(super) fn until(&self, what: &str, condition: impl Fn(&str) -> bool) {
        let start = Instant::now();
        while !condition(&self.screen()) {
            assert!(start.elapsed() < HOST_TIMEOUT, "never saw {what}:\n{}", self.screen());
            thread::sleep(Duration::from_millis(200));
        }
    }

    pub(super) fn request(&self) -> Request {
        let request = self.model.next_within(HOST_TIMEOUT);
        request.unwrap_or_else(|| panic!("the host asked the model nothing:\n{}", self.screen()))
    }

    pub(super) fn type_line(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
        self.until("the typed text", |screen| screen.contains(text));
        // An Enter right behind other keys would count as part of a paste.
        thread::sleep(Duration::from_millis(500));
        self.tmux(&["send-keys", "Enter"]);
    }

    pub(super) fn exits_with_zero(&self) {
        self.exits_with(0);
    }

    pub(super) fn exits_with(&self, code: u8) {
        self.until("the host's exit", |_| self.lab.read("exit").ends_with('\n'));
        assert_eq!(self.lab.read("exit"), format!("{code}\n"), "{}", self.screen());
        std::fs::remove_file(self.lab.dir.join("exit")).unwrap();
    }
}
