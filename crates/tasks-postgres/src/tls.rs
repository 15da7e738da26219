//! TLS to the database.

use std::{fmt::Display, path::PathBuf, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use tasks_core::{Error, Result};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Who must have signed the server's certificate, which must then also name the host.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Trust {
    /// Nobody, which is what `prefer` and `require` mean to every PostgreSQL client.
    Anyone,
    System,
    File(PathBuf),
}

impl Trust {
    /// It reads files, so it blocks.
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let provider = Arc::new(crypto::ring::default_provider());
        let unchecked = Arc::new(Unchecked(provider.signature_verification_algorithms));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::unsupported(format!("cannot set up TLS: {error}")))?;
        let builder = match self {
            Self::Anyone => builder.dangerous().with_custom_certificate_verifier(unchecked),
            Self::System => {
                let found = rustls_native_certs::load_native_certs().certs;
                builder.with_root_certificates(roots(found, "this system's store")?)
            }
            Self::File(path) => {
                let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
                let found = found.map_err(|error| unusable(path.display(), error))?;
                builder.with_root_certificates(roots(found, path.display())?)
            }
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

fn roots(found: Vec<CertificateDer<'static>>, source: impl Display) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found);
    if roots.is_empty() { Err(unusable(source, "it holds none")) } else { Ok(roots) }
}

fn unusable(source: impl Display, why: impl Display) -> Error {
    Error::invalid(format!(
        "cannot read certificates from {source}: {why}; name a PEM file in sslrootcert"
    ))
}

/// Takes any certificate whose key the server holds.
#[derive(Debug)]
struct Unchecked(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Unchecked {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
