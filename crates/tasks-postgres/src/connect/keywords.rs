//! The names of libpq's parameters, and which of them cannot be honoured.

/// Each parameter of libpq 18, with the variable that stands in for it.
pub(super) const KEYWORDS: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", Some("PGCLIENTENCODING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", Some("PGGSSDELEGATION")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", Some("PGGSSLIB")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("krbsrvname", Some("PGKRBSRVNAME")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("max_protocol_version", Some("PGMAXPROTOCOLVERSION")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_issuer", None),
    ("oauth_scope", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", Some("PGSSLCOMPRESSION")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslkeylogfile", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

const NO_CRL: &str = "revocation lists are not checked";
const NO_GSS: &str = "GSSAPI is not supported, only TLS with a password or a certificate";
const NO_OAUTH: &str = "OAuth is not supported, only a password or a certificate";
const NO_SCRAM_KEYS: &str = "SCRAM needs the password itself";

/// What cannot be honoured: the keyword, the values that ask for nothing missing, and the reason.
pub(super) const UNSUPPORTED: &[(&str, &[&str], &str)] = &[
    ("client_encoding", &["UTF8", "UTF-8", "UNICODE", "auto"], "the registry's text is UTF8"),
    ("gssdelegation", &["0"], NO_GSS),
    ("gssencmode", &["disable", "prefer"], NO_GSS),
    ("gsslib", &[], NO_GSS),
    ("krbsrvname", &["postgres"], NO_GSS),
    ("max_protocol_version", &["3.0", "3.2", "latest"], "only protocol 3.0 is spoken"),
    ("min_protocol_version", &["3.0"], "only protocol 3.0 is spoken"),
    ("oauth_client_id", &[], NO_OAUTH),
    ("oauth_client_secret", &[], NO_OAUTH),
    ("oauth_issuer", &[], NO_OAUTH),
    ("oauth_scope", &[], NO_OAUTH),
    ("replication", &["0", "false", "no", "off"], "the registry needs an ordinary session"),
    ("require_auth", &[], "only channel_binding=require can insist on a method, which is SCRAM"),
    ("requirepeer", &[], "only the permissions of a socket's folder can say who serves it"),
    ("scram_client_key", &[], NO_SCRAM_KEYS),
    ("scram_server_key", &[], NO_SCRAM_KEYS),
    ("sslcertmode", &["allow", "disable"], "only the server can insist on a client certificate"),
    ("sslcompression", &["0"], "TLS is never compressed"),
    ("sslcrl", &[], NO_CRL),
    ("sslcrldir", &[], NO_CRL),
    ("sslkeylogfile", &[], "the keys of a TLS session are never written down"),
    ("sslpassword", &[], "a client key must not be encrypted (`openssl pkey` decrypts one)"),
    (
        "target_session_attrs",
        &["any", "primary", "read-write"],
        "the registry writes, so only any, primary and read-write will do",
    ),
];

/// The keyword that is spelled so, if libpq has it.
pub(super) fn find(name: &str) -> Option<&'static str> {
    KEYWORDS.iter().map(|&(keyword, _)| keyword).find(|&keyword| keyword == name)
}
