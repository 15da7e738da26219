//! A throwaway PostgreSQL cluster in a temporary folder, run by an unprivileged user.
#![allow(dead_code, reason = "the benchmark and the tests of the binary each use a part of this")]

use std::{
    env, fs,
    io::Write,
    net::TcpListener,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

pub(crate) const PASSWORD: &str = "hunter2-s3cret";
/// For tests that never stop it. Each takes a database of its own.
pub(crate) static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start("fsync = off"));

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A running cluster on loopback. It goes when this is dropped, or when this process dies.
pub(crate) struct Cluster {
    pub(crate) port: u16,
    pub(crate) folder: PathBuf,
    janitor: Child,
}

impl Cluster {
    /// Takes lines for `postgresql.conf`.
    pub(crate) fn start(settings: &str) -> Self {
        let cluster = Self::create(settings);
        cluster.resume();
        cluster
    }

    /// A cluster that has yet to be [`resume`](Self::resume)d.
    pub(crate) fn create(settings: &str) -> Self {
        let pg_ctl = program("pg_ctl");
        let folder = tempfile::Builder::new().prefix("tasks-pg-").tempdir().unwrap().keep();
        chown(&folder, user(), user()).unwrap();
        let script = r#"read _; "$0" -D "$1/data" -m immediate stop >/dev/null 2>&1; rm -rf "$1""#;
        let mut janitor = unprivileged("sh".into());
        janitor.args(["-c", script]).arg(pg_ctl).arg(&folder).stdin(Stdio::piped());
        let port = free_port();
        let this = Self { port, folder, janitor: janitor.process_group(0).spawn().unwrap() };

        this.write("password", PASSWORD);
        // SCRAM takes a debug build too long to be every test's method.
        let options =
            "-D data -U tasks --pwfile password -A password -E UTF8 --no-locale --no-sync";
        run(this.command("initdb").args(options.split(' ')), "");
        let usual = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''";
        let settings = format!("port = {port}\nmax_connections = 300\n{usual}\n{settings}\n");
        this.write("data/postgresql.conf", &settings);
        this
    }

    /// Writes a private file below the cluster's folder.
    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        chown(path, user(), user()).unwrap();
    }

    /// Returns once it takes connections.
    pub(crate) fn resume(&self) {
        run(self.command("pg_ctl").args(["-D", "data", "-l", "log", "-w", "start"]), "");
    }

    /// `mode` is `fast`, or `immediate` for a crash.
    pub(crate) fn stop(&self, mode: &str) {
        run(self.command("pg_ctl").args(["-D", "data", "-m", mode, "-w", "stop"]), "");
    }

    pub(crate) fn url(&self, database: &str) -> String {
        format!("postgres://tasks:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    /// Creates an empty database, and gives its URL.
    pub(crate) fn database(&self) -> String {
        let name = format!("test_{:x}", fastrand::u64(..));
        sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = unprivileged(program(name));
        command.current_dir(&self.folder);
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.janitor.wait();
    }
}

/// Runs statements, and gives their rows, one to a line.
#[track_caller]
pub(crate) fn sql(url: &str, statements: &str) -> String {
    run(unprivileged(program("psql")).args(["-XqAt", "-v", "ON_ERROR_STOP=1", url]), statements)
}

#[track_caller]
fn run(command: &mut Command, input: &str) -> String {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// Below the ports of outgoing connections, so that none takes it during a restart.
pub(crate) fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..30_000));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

fn user() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

pub(crate) fn unprivileged(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
    if let Some(id) = user() {
        command.uid(id).gid(id);
    }
    command
}

/// Debian keeps the server's programs off the path.
pub(crate) fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = versions.map(|it| it.path().join("bin")).chain(env::split_paths(&path));
    let folder = folders.find(|folder| folder.join("initdb").exists());
    folder.expect("PostgreSQL is missing; run `cargo xtask e2e`").join(name)
}
