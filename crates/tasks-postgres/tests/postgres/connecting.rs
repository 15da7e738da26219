//! Reaching the database: what goes wrong, several hosts, and TLS.

use std::net::TcpListener;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;

async fn refusal(url: &str) -> String {
    let message = builder(url, &ScriptProducer::new()).open().await.unwrap_err().to_string();
    assert!(!message.contains(PASSWORD), "{message}");
    message
}

#[tokio::test]
async fn a_server_that_is_silent_or_gone_is_named_without_the_password() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let url = format!("postgres://me:{PASSWORD}@{address}/jobs?connect_timeout=1");
    let message = refusal(&url).await;
    assert!(message.contains(&format!("{address}/jobs: it did not answer")), "{message}");
    drop(listener);
    assert!(refusal(&url).await.contains("refused"));
    assert!(!format!("{:?}", builder(&url, &ScriptProducer::new())).contains(PASSWORD));
}

#[tokio::test]
async fn bad_settings_are_refused_before_any_connection() {
    let builder = || builder("", &ScriptProducer::new());
    for (builder, cause) in [
        (builder().pool(""), "pool"),
        (builder().name("a\0b"), "worker"),
        (builder().lease(Duration::ZERO), "lease"),
        (builder().lease(Duration::MAX), "lease"),
        (builder().connections(0), "connections"),
    ] {
        assert!(builder.open().await.unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_the_server_objects_to_is_passed_on() {
    let url = SHARED.database();
    sql(&url, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    for (url, cause) in [
        (url.replace(PASSWORD, &format!("{PASSWORD}x")), "password authentication failed"),
        (SHARED.url("missing"), "does not exist"),
        (SHARED.url("latin"), "UTF8"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
    ] {
        let message = refusal(&url).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_that_owns_only_the_schema_is_enough() {
    let url = SHARED.database();
    let role = format!("CREATE ROLE modest LOGIN PASSWORD '{PASSWORD}'");
    sql(&url, &format!("{role}; CREATE SCHEMA tasks AUTHORIZATION modest"));
    Operator::new().runs_a_task(&url.replace("//tasks:", "//modest:")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn target_session_attrs_passes_over_hosts_that_cannot_be_written_to() {
    let (standby, primary) = (Cluster::create("fsync = off"), Cluster::start("fsync = off"));
    standby.write("data/standby.signal", "");
    standby.resume();
    // It takes connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = |ports: &[u16], query: &str| {
        let hosts: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        format!("postgres://tasks:{PASSWORD}@{}/postgres?{query}", hosts.join(","))
    };
    let (me, both) = (Operator::new(), [standby.port, primary.port]);
    for wanted in ["read-write", "primary"] {
        let query = format!("target_session_attrs={wanted}");
        me.connects(&url(&both, &query)).await;
        me.is_refused(&url(&[standby.port], &query), "it is a standby").await;
    }
    let me = me.with("PGTARGETSESSIONATTRS", "read-write");
    me.runs_a_task(&url(&both, "load_balance_hosts=random")).await;
    let after_silence = [silent.local_addr().unwrap().port(), primary.port];
    me.connects(&url(&after_silence, "connect_timeout=3")).await;

    let read_only = me.with("PGOPTIONS", "-c default_transaction_read_only=on");
    for cause in [format!("{}: it is a standby", both[0]), format!("{}: it is read-only", both[1])]
    {
        read_only.is_refused(&url(&both, ""), &cause).await;
    }
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_checks_the_authority_and_the_host_when_asked_to() {
    let (ours, key) = (authority("ours"), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let cluster = Cluster::create("ssl = on\nfsync = off");
    cluster.write("data/server.crt", &certificate.signed_by(&key, &ours).unwrap().pem());
    cluster.write("data/server.key", &key.serialize_pem());
    cluster.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    cluster.write("ours.pem", &ours.pem());
    cluster.write("other.pem", &authority("other").pem());
    cluster.resume();
    let (url, folder) = (cluster.database(), cluster.folder.display());
    let verified = |file| format!("{url}?sslmode=verify-full&sslrootcert={folder}/{file}");

    Operator::new().runs_a_task(&(verified("ours.pem") + "&channel_binding=require")).await;
    for unchecked in [url.clone(), format!("{url}?sslmode=require")] {
        builder(&unchecked, &ScriptProducer::new()).open().await.unwrap();
    }
    for (url, cause) in [
        (verified("other.pem"), "UnknownIssuer"),
        (format!("{url}?sslmode=verify-full"), "certificate"),
        (verified("ours.pem").replace("127.0.0.1", "localhost"), "not valid for name"),
        (verified("missing.pem"), "missing.pem"),
        (verified("password"), "holds none"),
        (format!("{url}?sslmode=disable"), "pg_hba.conf"),
    ] {
        let message = refusal(&url).await;
        assert!(message.contains(cause), "{message}");
    }
}
