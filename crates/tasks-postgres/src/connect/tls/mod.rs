//! TLS to the database: whether to use it, whom to trust, and what to show the server.

mod chain;
mod identity;
mod names;
mod verifier;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, SupportedProtocolVersion,
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, pem::PemObject},
    sign::SingleCertAndKey,
    version::{TLS12, TLS13},
};
use tasks_core::{Error, Result};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::{identity::Identity, verifier::Verifier};
use super::{
    environment::{self, Environment},
    parameters::{Origin, Parameters},
};

/// The values of `sslmode`, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    pub(super) fn of(parameters: &Parameters) -> Result<Self> {
        let words = [
            ("disable", Self::Disable),
            ("allow", Self::Allow),
            ("prefer", Self::Prefer),
            ("require", Self::Require),
            ("verify-ca", Self::VerifyCa),
            ("verify-full", Self::VerifyFull),
        ];
        let (given, root) = (parameters.choice("sslmode", &words)?, parameters.text("sslrootcert"));
        let in_url = |keyword| parameters.origin(keyword) == Some(Origin::Url);
        if root.is_some() && in_url("sslrootcert") && !in_url("sslmode") {
            // libpq would only prefer TLS, but release 1 checked such a URL in full. No variable
            // may weaken that.
            return Ok(Self::VerifyFull);
        }
        match (given, root) {
            // These would go on without TLS after a certificate that they had refused.
            (Some(Self::Allow | Self::Prefer), Some("system")) => {
                Err(parameters.wrong("sslmode", "verify-full, since sslrootcert is system"))
            }
            (Some(mode), _) => Ok(mode),
            (None, Some("system")) => Ok(Self::VerifyFull),
            (None, _) => Ok(Self::Prefer),
        }
    }

    /// The driver's mode for the first try, and for a second one if there is any.
    pub(super) fn tries(self) -> (SslMode, Option<SslMode>) {
        match self {
            Self::Disable => (SslMode::Disable, None),
            Self::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            Self::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Self::Require | Self::VerifyCa | Self::VerifyFull => (SslMode::Require, None),
        }
    }
}

/// Who must have signed the server's certificate.
#[derive(Debug, PartialEq)]
pub(super) enum Trust {
    Anyone,
    /// They sign for anybody, so the certificate must always name the host too.
    System,
    File {
        path: PathBuf,
        checks_name: bool,
    },
}

impl Trust {
    pub(super) fn of(mode: Mode, parameters: &Parameters, home: &Environment) -> Result<Self> {
        let path = match parameters.path("sslrootcert") {
            _ if mode == Mode::Disable => None,
            Some(path) if path == Path::new("system") => return Ok(Self::System),
            Some(path) if mode < Mode::Require && !path.exists() => {
                tracing::warn!("{} names a missing file", parameters.name("sslrootcert"));
                None
            }
            Some(path) => Some(path),
            None => home.tls_file("root.crt").filter(|path| path.exists()),
        };
        let Some(path) = path else {
            return Ok(if mode >= Mode::VerifyCa { Self::System } else { Self::Anyone });
        };
        // libpq would hold the certificate against this list.
        if let Some(list) = home.tls_file("root.crl").filter(|list| list.exists())
            && parameters.origin("sslcrl").is_none()
        {
            return Err(Error::unsupported(format!(
                "{} cannot be honoured: revocation lists are not checked; move it away, or cancel \
                 it with an empty sslcrl= in the database URL",
                list.display()
            )));
        }
        Ok(Self::File { path, checks_name: mode == Mode::VerifyFull })
    }
}

pub(super) struct Tls {
    pub(super) mode: Mode,
    pub(super) negotiation: SslNegotiation,
    /// All but the client's certificate.
    config: ClientConfig,
    identity: Option<Identity>,
}

impl Tls {
    /// It reads files, so it blocks. As in libpq, a socket is never encrypted.
    pub(super) fn new(
        parameters: &Parameters,
        environment: &Environment,
        has_only_sockets: bool,
    ) -> Result<Self> {
        let mode = Mode::of(parameters)?;
        let words = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = parameters.choice("sslnegotiation", &words)?;
        let negotiation = negotiation.unwrap_or(SslNegotiation::Postgres);
        let is_direct = negotiation == SslNegotiation::Direct;
        if is_direct && matches!(mode, Mode::Allow | Mode::Prefer) {
            return Err(parameters.wrong("sslnegotiation", "postgres, unless sslmode requires TLS"));
        }
        let mode = if has_only_sockets { Mode::Disable } else { mode };

        let provider = Arc::new(provider());
        let trust = Trust::of(mode, parameters, environment)?;
        let verifier = Verifier::new(&trust, provider.signature_verification_algorithms)?;
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions(parameters)?)
            .map_err(|error| Error::unsupported(format!("cannot set up TLS: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.enable_sni =
            parameters.choice("sslsni", &[("0", false), ("1", true)])? != Some(false);
        config.alpn_protocols.extend(is_direct.then(|| b"postgresql".to_vec()));
        // PostgreSQL resumes no sessions, and a resumed one would not show a new certificate.
        config.resumption = rustls::client::Resumption::disabled();

        let identity = (mode != Mode::Disable).then(|| Identity::find(parameters, environment));
        let this = Self { mode, negotiation, config, identity: identity.flatten() };
        // So that a bad key is refused now, and does not pass for an outage.
        this.connector()?;
        Ok(this)
    }

    /// It reads the client's certificate and key, so it blocks.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let mut config = self.config.clone();
        if let Some(identity) = &self.identity {
            let key = identity.load(config.crypto_provider())?;
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
        }
        Ok(MakeRustlsConnect::new(config))
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let oldest = parameters.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2).max(2);
    let newest = parameters.choice("ssl_max_protocol_version", &minors)?.unwrap_or(3);
    if newest < oldest {
        return Err(
            parameters.wrong("ssl_max_protocol_version", format!("at least TLSv1.{oldest}"))
        );
    }
    let known = [(2, &TLS12), (3, &TLS13)].into_iter();
    Ok(known.filter(|(minor, _)| (oldest..=newest).contains(minor)).map(|(_, it)| it).collect())
}

/// The certificates in a PEM file, which the parameter `keyword` can name.
fn read_certificates(path: &Path, keyword: &str) -> Result<Vec<CertificateDer<'static>>> {
    let text = environment::read(path).map_err(|why| unusable(path.display(), why, keyword))?;
    // Not the parser's error, which quotes a line. The file may hold a key too.
    let found: Result<_, _> = CertificateDer::pem_slice_iter(&text).collect();
    found.map_err(|_| unusable(path.display(), "it is damaged", keyword))
}

fn unusable(source: impl Display, why: impl Display, keyword: &str) -> Error {
    Error::invalid(format!(
        "cannot read certificates from {source}: {why}; name a PEM file in {keyword}"
    ))
}
