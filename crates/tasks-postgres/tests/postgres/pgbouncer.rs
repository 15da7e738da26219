//! The registry behind PgBouncer in session mode.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use super::{operator::insist_on, *};

/// A PgBouncer on loopback. It goes when this is dropped, or when this process dies.
struct PgBouncer {
    port: u16,
    janitor: Child,
}

impl PgBouncer {
    fn before(cluster: &Cluster) -> Self {
        let (port, behind) = (cluster::free_port(), cluster.port);
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={behind}\n[pgbouncer]\npool_mode = session\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = md5\nauth_file = users.txt\ndefault_pool_size = 50\n"
        );
        cluster.write("pgbouncer.ini", &settings);
        cluster.write("users.txt", &format!("\"tasks\" \"{PASSWORD}\"\n"));
        // Only PgBouncer keeps the log open, so the log ends if it fails to start.
        let script =
            "PATH=$PATH:/usr/sbin pgbouncer pgbouncer.ini & exec 2>&-; read _; kill $!; wait";
        let mut janitor = cluster::unprivileged("sh".into());
        janitor.args(["-c", script]).current_dir(&cluster.folder);
        let mut janitor = janitor.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(janitor.stderr.take().unwrap()).lines().map_while(Result::ok);
        let is_up =
            log.by_ref().inspect(|line| eprintln!("{line}")).any(|it| it.contains("process up"));
        assert!(is_up, "PgBouncer is missing or did not start; run `cargo xtask e2e`");
        std::thread::spawn(move || log.for_each(drop));
        Self { port, janitor }
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.janitor.wait();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn tasks_run_through_pgbouncer_with_our_settings_in_every_session() {
    let (direct, pooler) = (SHARED.database(), PgBouncer::before(&SHARED));
    let ours = [
        ("statement_timeout", "10s"),
        ("idle_in_transaction_session_timeout", "5s"),
        ("default_transaction_isolation", "read committed"),
        ("enable_seqscan", "off"),
        ("jit", "off"),
    ];
    insist_on(&direct, &ours).await;
    let url = direct.replace(&format!(":{}/", SHARED.port), &format!(":{}/", pooler.port));
    let me = Operator::new().with("PGTARGETSESSIONATTRS", "read-write");
    me.connects(&url).await;
    me.runs_a_task(&url).await;
    me.with("PGOPTIONS", "-c work_mem=5MB").is_refused(&url, "options").await;
}
