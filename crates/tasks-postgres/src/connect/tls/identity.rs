//! The client's certificate and its key.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use rustls::{
    crypto::CryptoProvider,
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use tasks_core::{Error, Result};
use tasks_os::postgres::is_safe_for_key;
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
};

use super::{read_certificates, unusable};
use crate::connect::{
    environment::{self, Environment},
    parameters::Parameters,
};

/// Where the two files are.
pub(super) struct Identity {
    certificate: PathBuf,
    key: PathBuf,
}

impl Identity {
    /// As in libpq, a missing certificate is no error, since the server may not ask for one.
    pub(super) fn find(parameters: &Parameters, environment: &Environment) -> Option<Self> {
        if parameters.text("sslcertmode").is_some_and(|mode| mode.eq_ignore_ascii_case("disable")) {
            return None;
        }
        let file = |keyword, name| parameters.path(keyword).or_else(|| environment.tls_file(name));
        let certificate = file("sslcert", "postgresql.crt")?;
        if !certificate.is_file() {
            if parameters.text("sslcert").is_some() {
                let (name, path) = (parameters.name("sslcert"), certificate.display());
                tracing::warn!("{name} names {path}, which is no file, so no certificate is sent");
            }
            return None;
        }
        let key = file("sslkey", "postgresql.key").unwrap_or("~/.postgresql/postgresql.key".into());
        Some(Self { certificate, key })
    }

    pub(super) fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey> {
        let chain = read_certificates(&self.certificate, "sslcert")?;
        let own = chain.first().and_then(|first| Certificate::from_der(first).ok());
        let own =
            own.ok_or_else(|| unusable(self.certificate.display(), "it holds none", "sslcert"))?;
        let key = read_key(&self.key).map_err(|why| self.bad_key(why))?;
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            self.bad_key("it is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")
        })?;
        // rustls can compare them too, but not if the certificate is of version 1.
        let certified = own.tbs_certificate.subject_public_key_info.to_der().unwrap_or_default();
        if key.public_key().is_some_and(|public| *public != *certified) {
            return Err(self.bad_key("it belongs to another certificate"));
        }
        Ok(CertifiedKey::new(chain, key))
    }

    fn bad_key(&self, why: impl Display) -> Error {
        let (key, certificate) = (self.key.display(), self.certificate.display());
        Error::invalid(format!(
            "cannot use {key} as the key of {certificate}: {why}; name a usable key in sslkey, or \
             send no certificate with sslcertmode=disable"
        ))
    }
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let file = path.metadata().map_err(|error| error.to_string())?;
    if !file.is_file() {
        return Err("it is not a plain file".into());
    }
    if !is_safe_for_key(&file) {
        return Err("other users have access to it (run chmod 600 on it)".into());
    }
    let bytes = environment::read(path).map_err(|error| error.to_string())?;
    let text = String::from_utf8_lossy(&bytes);
    if text.contains("BEGIN ENCRYPTED") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err("it is encrypted, which is not supported (`openssl pkey` decrypts it)".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| PrivateKeyDer::try_from(bytes));
    key.map_err(|_| "it holds no unencrypted key in PEM or DER".into())
}
