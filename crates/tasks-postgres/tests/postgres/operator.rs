//! Someone with a home and variables of their own, who connects with the registry and with `psql`.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use tempfile::TempDir;

use super::*;

#[derive(Clone)]
pub(crate) struct Operator {
    home: Arc<TempDir>,
    variables: BTreeMap<String, OsString>,
}

impl Operator {
    pub(crate) fn new() -> Self {
        let home = Arc::new(TempDir::new().unwrap());
        fs::create_dir(home.path().join(".postgresql")).unwrap();
        Self { variables: [("HOME".into(), home.path().into())].into(), home }
    }

    /// The same home, with one more variable.
    pub(crate) fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut other = self.clone();
        other.variables.insert(name.into(), value.as_ref().into());
        other
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a private file in the home.
    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.chmod(name, 0o600);
        self.path(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    pub(crate) fn builder(&self, url: &str) -> Builder {
        let variables = self.variables.clone();
        builder(url, &ScriptProducer::new()).variables(move |name| variables.get(name).cloned())
    }

    /// Both the registry and `psql` get in.
    pub(crate) async fn connects(&self, url: &str) {
        assert_eq!(self.psql(url), Ok(()), "psql, {url}, {:?}", self.variables);
        let opened = self.builder(url).open().await;
        assert!(opened.is_ok(), "{url}, {:?}: {opened:?}", self.variables);
    }

    /// Neither gets in, and the registry gives this cause.
    pub(crate) async fn is_refused(&self, url: &str, cause: &str) {
        assert!(self.psql(url).is_err(), "psql got in: {url}, {:?}", self.variables);
        let message = self.refusal(url).await;
        assert!(message.contains(cause), "{url}, {:?}: {message}", self.variables);
    }

    pub(crate) async fn refusal(&self, url: &str) -> String {
        let message = self.builder(url).open().await.expect_err(url).to_string();
        assert!(!message.contains(PASSWORD), "{message}");
        message
    }

    /// This takes the pool, the lease and hints.
    pub(crate) async fn runs_a_task(&self, url: &str) {
        let tasks = front_end(self.builder(url).lease(NO_POLL)).await;
        worker(self.builder(url).lease(NO_POLL), 1).await;
        let task = tasks.start(Script::new().write("done\n")).await.unwrap();
        assert_eq!(outcome(&task).await, Status::Completed);
    }

    fn psql(&self, url: &str) -> Result<(), String> {
        let mut psql = Command::new(cluster::program("psql"));
        psql.env_clear().envs(&self.variables).args(["-Xw", "-c", "SELECT", url]);
        let output = psql.output().unwrap();
        output.status.success().then_some(()).ok_or(String::from_utf8(output.stderr).unwrap())
    }
}

/// Makes the database refuse a lease or a task from a session that lacks one of these settings.
pub(crate) async fn insist_on(url: &str, settings: &[(&str, &str)]) {
    builder(url, &ScriptProducer::new()).open().await.unwrap();
    for (name, value) in settings {
        let check = format!("ADD CHECK (current_setting('{name}') = '{value}') NOT VALID");
        sql(url, &format!("ALTER TABLE tasks.runners {check}; ALTER TABLE tasks.records {check}"));
    }
}
