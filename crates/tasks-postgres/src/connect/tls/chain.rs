//! Following signatures to a root, for two kinds of certificate that libpq takes and rustls does not.
//!
//! `openssl req -x509` makes one that calls itself an authority, and `openssl x509 -req` before
//! OpenSSL 3.2 makes one of version 1. A chain with a rule that is not understood here is refused.

use rustls::{
    CertificateError,
    pki_types::{SignatureVerificationAlgorithm, UnixTime},
};
use x509_cert::{
    Certificate, Version,
    der::{
        Encode,
        oid::{AssociatedOid, ObjectIdentifier, db::rfc5280::ID_KP_SERVER_AUTH},
    },
    ext::{
        Extension,
        pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName},
    },
    spki::AlgorithmIdentifierOwned,
};

const MAX_INTERMEDIATES: u8 = 6;
/// The extensions that may be marked as critical.
const UNDERSTOOD: [ObjectIdentifier; 4] =
    [BasicConstraints::OID, ExtendedKeyUsage::OID, KeyUsage::OID, SubjectAltName::OID];

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

pub(super) fn is_unfit_for_the_web(certificate: &Certificate) -> bool {
    certificate.tbs_certificate.version == Version::V1 || as_authority(certificate).is_some()
}

pub(super) fn constrains_names(certificate: &Certificate) -> bool {
    extensions(certificate).any(|it| it.extn_id == NameConstraints::OID)
}

/// Checks that the server's certificate is a root, or leads to one through those that it `sent`.
pub(super) fn verify(
    server: &Certificate,
    sent: &[Certificate],
    roots: &[Certificate],
    now: UnixTime,
    algorithms: &[Algorithm],
) -> Result<(), CertificateError> {
    check_usable(server, now)?;
    if server.tbs_certificate.issuer == server.tbs_certificate.subject && roots.contains(server) {
        return Ok(());
    }
    let mut current = server;
    for intermediates in 0..=MAX_INTERMEDIATES {
        let vouches = |issuer: &&Certificate| {
            has_issued(issuer, current, algorithms) && check_usable(issuer, now).is_ok()
        };
        // Version 1 cannot say that it is an authority, so only a root gets the benefit of the doubt.
        let is_old = |root: &Certificate| root.tbs_certificate.version == Version::V1;
        if roots.iter().filter(vouches).any(|root| is_old(root) || may_issue(root, intermediates)) {
            return Ok(());
        }
        let issuer = sent.iter().filter(|it| may_issue(it, intermediates)).find(vouches);
        current = issuer.ok_or(CertificateError::UnknownIssuer)?;
    }
    Err(CertificateError::UnknownIssuer)
}

/// What must hold for every certificate of a chain.
fn check_usable(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let (content, now) = (&certificate.tbs_certificate, now.as_secs());
    let is_for_servers = match content.get::<ExtendedKeyUsage>() {
        Ok(purposes) => purposes.is_none_or(|(_, it)| it.0.contains(&ID_KP_SERVER_AUTH)),
        Err(_) => false,
    };
    let is_obscure = |it: &Extension| it.critical && !UNDERSTOOD.contains(&it.extn_id);
    if now < content.validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now > content.validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else if !is_for_servers {
        Err(CertificateError::InvalidPurpose)
    } else if extensions(certificate).any(is_obscure) || constrains_names(certificate) {
        Err(CertificateError::UnhandledCriticalExtension)
    } else {
        Ok(())
    }
}

/// Whether this is an authority that may have so many `intermediates` below it.
fn may_issue(issuer: &Certificate, intermediates: u8) -> bool {
    let allows =
        |it: BasicConstraints| it.path_len_constraint.is_none_or(|most| intermediates <= most);
    let usage = issuer.tbs_certificate.get::<KeyUsage>();
    as_authority(issuer).is_some_and(allows)
        && usage.is_ok_and(|usage| usage.is_none_or(|(_, it)| it.key_cert_sign()))
}

fn as_authority(certificate: &Certificate) -> Option<BasicConstraints> {
    let (_, constraints) = certificate.tbs_certificate.get::<BasicConstraints>().ok()??;
    constraints.ca.then_some(constraints)
}

fn has_issued(issuer: &Certificate, subject: &Certificate, algorithms: &[Algorithm]) -> bool {
    let content = &subject.tbs_certificate;
    if content.issuer != issuer.tbs_certificate.subject {
        return false;
    }
    let (Ok(message), Some(signature)) = (content.to_der(), subject.signature.as_bytes()) else {
        return false;
    };
    let named = algorithms.iter().filter(|it| is_same(&content.signature, &it.signature_alg_id()));
    has_signed(issuer, &message, signature, named.copied())
}

/// Whether the key in `signer` made the signature, with one of these algorithms.
pub(super) fn has_signed(
    signer: &Certificate,
    message: &[u8],
    signature: &[u8],
    algorithms: impl Iterator<Item = Algorithm>,
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let Some(bytes) = key.subject_public_key.as_bytes() else { return false };
    algorithms
        .filter(|it| is_same(&key.algorithm, &it.public_key_alg_id()))
        .any(|it| it.verify_signature(bytes, message, signature).is_ok())
}

/// rustls names an algorithm by its encoded id and parameters, with no header before the two.
fn is_same(algorithm: &AlgorithmIdentifierOwned, name: &[u8]) -> bool {
    match (algorithm.oid.to_der(), algorithm.parameters.to_der()) {
        (Ok(id), Ok(parameters)) => [id, parameters].concat() == name,
        _ => false,
    }
}

fn extensions(certificate: &Certificate) -> impl Iterator<Item = &Extension> {
    certificate.tbs_certificate.extensions.iter().flatten()
}
