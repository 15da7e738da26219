//! Checking the server's certificate.
//!
//! rustls has the rules of the web. libpq takes more, and PostgreSQL's manual teaches how to make
//! just such certificates. So against a root file, [`chain`] and [`names`] add libpq's rules.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
};

use super::{Trust, chain, names, read_certificates, unusable};

#[derive(Debug)]
pub(super) struct Verifier {
    /// With none, any certificate will do if the server holds its key.
    roots: Option<RootCertStore>,
    /// The same roots, if they are from a file.
    own_roots: Vec<Certificate>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// It reads the roots, so it blocks.
    pub(super) fn new(
        trust: &Trust,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> tasks_core::Result<Self> {
        let store = |found, source: &str| {
            let mut roots = RootCertStore::empty();
            match roots.add_parsable_certificates(found) {
                (0, _) => Err(unusable(source, "it holds none", "sslrootcert")),
                _ => Ok(Some(roots)),
            }
        };
        let mut this = Self { roots: None, own_roots: Vec::new(), checks_name: true, algorithms };
        match trust {
            Trust::Anyone => {}
            Trust::System => {
                let found = rustls_native_certs::load_native_certs().certs;
                this.roots = store(found, "this system's store")?;
            }
            Trust::File { path, checks_name } => {
                let found = read_certificates(path, "sslrootcert")?;
                // A root that only rustls can read may have rules that libpq's way would miss.
                this.own_roots =
                    found.iter().map(parse).collect::<Result<_, _>>().unwrap_or_default();
                this.roots = store(found, &path.to_string_lossy())?;
                this.checks_name = *checks_name;
            }
        }
        Ok(this)
    }

    /// The server's certificate, if libpq's rules apply to it.
    fn for_libpq_rules(&self, certificate: &CertificateDer<'_>) -> Option<Certificate> {
        parse(certificate).ok().filter(|_| !self.own_roots.is_empty())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (for_web, for_libpq) =
            (|| ParsedCertificate::try_from(certificate), self.for_libpq_rules(certificate));
        let sent = || intermediates.iter().map(parse).collect::<Result<Vec<_>, _>>();
        let algorithms = self.algorithms.all;

        match for_libpq.as_ref().filter(|it| chain::is_unfit_for_the_web(it)) {
            Some(it) => chain::verify(it, &sent()?, &self.own_roots, now, algorithms)?,
            None => verify_server_cert_signed_by_trust_anchor(
                &for_web()?,
                roots,
                intermediates,
                now,
                algorithms,
            )?,
        }

        if self.checks_name
            && let Err(error) = for_web().and_then(|it| verify_server_name(&it, host))
        {
            // An authority's constraints were checked only for the names that rustls knows.
            let is_constrained = sent()?.iter().chain(&self.own_roots).any(chain::constrains_names);
            names::verify(&for_libpq.filter(|_| !is_constrained).ok_or(error)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        }
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = schemes.flat_map(|(_, algorithms)| algorithms.iter().copied());
        chain::has_signed(&parse(certificate)?, message, signed.signature(), algorithms)
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms);
        }
        let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(certificate: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}
