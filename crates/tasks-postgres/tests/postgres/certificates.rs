//! Certificates as `openssl` makes them, on both sides. `psql` must agree, except where a test says.

use super::*;

const ONLY_TLS: &str = "hostssl all all 127.0.0.1/32 password\n";
const NEW_KEY: &str = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";

impl Operator {
    fn openssl(&self, words: &str) {
        let mut openssl = Command::new("openssl");
        let output = openssl.args(words.split_whitespace()).current_dir(self.path("")).output();
        let output = output.expect("openssl is missing; run `cargo xtask e2e`");
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Makes `NAME.key` and `NAME.crt`, which calls itself an authority and has only a common name.
    fn self_signed(&self, name: &str) {
        let files = format!("-keyout {name}.key -out {name}.crt");
        self.openssl(&format!("req -x509 {NEW_KEY} -subj /CN={name} {files}"));
    }

    /// The same files, signed by `issuer`. With no `extensions`, OpenSSL 3.0 makes version 1.
    fn signed(&self, name: &str, issuer: &str, extensions: &str) {
        self.openssl(&format!("req -new {NEW_KEY} -subj /CN={name} -keyout {name}.key -out csr"));
        self.write("extensions", extensions);
        let extensions = if extensions.is_empty() { "" } else { "-extfile extensions" };
        let issuer = format!("-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial");
        self.openssl(&format!("x509 -req -in csr {issuer} {extensions} -out {name}.crt"));
    }

    fn trusting(&self, root: &str) -> Self {
        self.with("PGSSLROOTCERT", self.path(&format!("{root}.crt")))
    }

    /// Starts the cluster, which shows this chain and has the key of its first certificate.
    fn serve(&self, cluster: &Cluster, chain: &[&str], access: &str) {
        let text: String = chain.iter().map(|name| self.read(&format!("{name}.crt"))).collect();
        cluster.write("data/server.crt", &text);
        cluster.write("data/server.key", &self.read(&format!("{}.key", chain[0])));
        cluster.write("data/pg_hba.conf", access);
        cluster.resume();
    }
}

fn with_tls(settings: &str) -> Cluster {
    Cluster::create(&format!("ssl = on\nfsync = off\n{settings}"))
}

/// A URL that calls the cluster `host`, which is never looked up.
fn url(cluster: &Cluster, host: &str, mode: &str) -> String {
    let url = cluster.url("postgres").replace("127.0.0.1", host);
    format!("{url}?hostaddr=127.0.0.1&sslmode={mode}")
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn a_self_signed_certificate_is_its_own_root() {
    let (me, cluster) = (Operator::new(), with_tls(""));
    me.self_signed("db.test");
    me.self_signed("other");
    me.openssl("req -x509 -nodes -newkey rsa:2048 -subj /CN=db.test -keyout rsa.key -out rsa.crt");
    me.serve(&cluster, &["rsa"], ONLY_TLS);
    let url = |host, mode| url(&cluster, host, mode);

    let trusting = me.trusting("rsa");
    trusting.connects(&url("db.test", "verify-full")).await;
    trusting.is_refused(&url("alias.test", "verify-full"), "not valid for name").await;
    trusting.connects(&url("alias.test", "verify-ca")).await;
    trusting.connects(&url("alias.test", "require")).await;
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        // The first has the same name, and another key.
        me.trusting("db.test").is_refused(&url("db.test", mode), "UnknownIssuer").await;
        me.trusting("other").is_refused(&url("db.test", mode), "UnknownIssuer").await;
    }

    me.connects(&url("db.test", "allow")).await;
    me.is_refused(&url("db.test", "verify-ca"), "certificate").await;
    me.write(".postgresql/root.crt", &(me.read("other.crt") + &me.read("rsa.crt")));
    me.connects(&url("db.test", "verify-full")).await;
    me.write(".postgresql/root.crt", &me.read("other.crt"));
    me.is_refused(&url("db.test", "require"), "UnknownIssuer").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn a_chain_counts_only_if_every_link_holds() {
    let (me, cluster) = (Operator::new(), with_tls(""));
    me.self_signed("root");
    let (me, named) = (me.trusting("root"), url(&cluster, "db.test", "verify-full"));
    let (leaf, for_clients) = ("basicConstraints=CA:FALSE", "extendedKeyUsage=clientAuth");
    let elsewhere = format!("{AUTHORITY}\nnameConstraints=permitted;DNS:elsewhere.test");
    for (middle, server, refusal) in [
        (AUTHORITY, "", None),
        (AUTHORITY, leaf, None),
        (AUTHORITY, AUTHORITY, None),
        (AUTHORITY, "subjectAltName=DNS:alias.test", Some("not valid for name")),
        (AUTHORITY, &format!("{AUTHORITY}\n{for_clients}"), Some("Purpose")),
        (AUTHORITY, &format!("{AUTHORITY}\n1.2.3.4=critical,ASN1:NULL"), Some("Critical")),
        (leaf, AUTHORITY, Some("UnknownIssuer")),
        ("", AUTHORITY, Some("UnknownIssuer")),
        (&format!("{AUTHORITY}\nkeyUsage=digitalSignature"), AUTHORITY, Some("UnknownIssuer")),
        (&elsewhere, AUTHORITY, Some("UnknownIssuer")),
        (&elsewhere, leaf, Some("not valid for name")),
    ] {
        eprintln!("{middle:?} signs {server:?}");
        me.signed("middle", "root", middle);
        me.signed("db.test", "middle", server);
        me.serve(&cluster, &["db.test", "middle"], ONLY_TLS);
        for version in ["TLSv1.2", "TLSv1.3"] {
            let me = me.with("PGSSLMAXPROTOCOLVERSION", version);
            match refusal {
                None => me.connects(&named).await,
                Some(cause) => me.is_refused(&named, cause).await,
            }
        }
        cluster.stop("fast");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn an_expired_certificate_fails_even_as_its_own_root_and_prefer_then_goes_without_tls() {
    let (me, cluster) = (Operator::new(), with_tls("ssl_max_protocol_version = 'TLSv1.2'"));
    let mut params = rcgen::CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.not_after = rcgen::date_time_ymd(2000, 1, 1);
    let key = rcgen::KeyPair::generate().unwrap();
    me.write("old.crt", &params.self_signed(&key).unwrap().pem());
    me.write("old.key", &key.serialize_pem());
    me.serve(&cluster, &["old"], "host all all 127.0.0.1/32 password\n");
    let url = |mode| url(&cluster, "db.test", mode);

    me.trusting("old").is_refused(&url("verify-ca"), "Expired").await;
    me.trusting("old").connects(&url("prefer")).await;
    me.connects(&url("require")).await;
    let modern = me.with("PGSSLMINPROTOCOLVERSION", "TLSv1.3");
    modern.is_refused(&url("require"), "ProtocolVersion").await;

    cluster.stop("fast");
    me.serve(&cluster, &["old"], "hostnossl all all 127.0.0.1/32 password\n");
    me.connects(&url("prefer")).await;
    me.is_refused(&url("require"), "pg_hba.conf").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn a_client_certificate_logs_in() {
    let (me, cluster) = (Operator::new(), with_tls("ssl_ca_file = 'root.crt'"));
    me.self_signed("root");
    me.signed("middle", "root", AUTHORITY);
    me.signed("tasks", "middle", "");
    let chain = me.read("tasks.crt") + &me.read("middle.crt");
    cluster.write("data/root.crt", &me.read("root.crt"));
    me.serve(&cluster, &["root"], "hostssl all all 127.0.0.1/32 cert\n");
    let url = format!("postgres://tasks@127.0.0.1:{}/postgres?sslmode=require", cluster.port);
    me.is_refused(&url, "valid client certificate").await;

    let named = me.with("PGSSLCERT", me.write("chain.crt", &chain));
    let with_key = |name| format!("{url}&sslkey={}", me.path(name).display());
    named.runs_a_task(&with_key("tasks.key")).await;
    me.openssl("pkey -in tasks.key -outform DER -out tasks.der");
    me.chmod("tasks.der", 0o600);
    named.connects(&with_key("tasks.der")).await;
    named.is_refused(&url, "postgresql.key").await;
    named.is_refused(&with_key("root.key"), "another certificate").await;
    me.chmod("tasks.key", 0o644);
    named.is_refused(&with_key("tasks.key"), "chmod 600").await;
    // `psql` would ask for the phrase.
    for form in ["", "-traditional"] {
        me.openssl(&format!("pkey -in tasks.key {form} -aes128 -passout pass:open -out shut.key"));
        assert!(named.refusal(&with_key("shut.key")).await.contains("it is encrypted"));
    }

    me.write(".postgresql/postgresql.crt", &chain);
    me.write(".postgresql/postgresql.key", &me.read("tasks.key"));
    me.connects(&url).await;
    me.with("PGSSLCERT", me.path("missing")).is_refused(&url, "valid client certificate").await;
    let withheld = me.with("PGSSLCERTMODE", "disable").refusal(&url).await;
    assert!(withheld.contains("valid client certificate"), "{withheld}");
}
