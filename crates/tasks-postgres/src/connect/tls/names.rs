//! Whether a certificate names a host, by libpq's rules.

use std::net::IpAddr;

use rustls::{CertificateError, pki_types::ServerName};
use x509_cert::{
    Certificate,
    der::oid::db::rfc4519::COMMON_NAME,
    ext::pkix::{SubjectAltName, name::GeneralName},
};

/// Any alternative name may match, so an address may be written as a DNS name. The common name
/// counts too, unless there is an alternative name of the host's own kind.
pub(super) fn verify(
    certificate: &Certificate,
    host: &ServerName<'_>,
) -> Result<(), CertificateError> {
    let content = &certificate.tbs_certificate;
    let alternatives =
        content.get::<SubjectAltName>().map_err(|_| CertificateError::BadEncoding)?;
    let (mut names, mut addresses) = (Vec::new(), Vec::new());
    for alternative in alternatives.into_iter().flat_map(|(_, all)| all.0) {
        match alternative {
            GeneralName::DnsName(name) => names.push(name.to_string()),
            GeneralName::IpAddress(bytes) => addresses.push(address(bytes.as_bytes())?),
            _ => {}
        }
    }
    let text = host.to_str();
    let as_address = text.parse::<IpAddr>().ok();
    let has_own_kind = if as_address.is_some() { !addresses.is_empty() } else { !names.is_empty() };
    if !has_own_kind {
        let mut parts = content.subject.0.iter().flat_map(|part| part.0.iter());
        let common = parts.find(|part| part.oid == COMMON_NAME);
        names.extend(common.map(|it| String::from_utf8_lossy(it.value.value()).into_owned()));
    }
    if as_address.is_some_and(|it| addresses.contains(&it))
        || names.iter().any(|it| covers(it, &text))
    {
        return Ok(());
    }
    names.extend(addresses.iter().map(IpAddr::to_string));
    Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented: names })
}

fn address(bytes: &[u8]) -> Result<IpAddr, CertificateError> {
    let short = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    let either = short.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
    either.map_err(|_| CertificateError::BadEncoding)
}

/// A leading `*.` stands for exactly one label.
fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => !domain.is_empty() && domain.eq_ignore_ascii_case(rest),
        _ => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair};
    use x509_cert::der::Decode;

    use super::*;

    #[test]
    fn the_common_name_counts_unless_there_is_another_name_of_the_hosts_kind() {
        for (common, alternatives, host, is_named) in [
            ("DB.example", &[][..], "db.example", true),
            ("db.example", &["other.example"], "db.example", false),
            ("db.example", &["10.0.0.1"], "db.example", true),
            ("10.0.0.1", &["db.example"], "10.0.0.1", true),
            ("10.0.0.1", &["10.0.0.2"], "10.0.0.1", false),
            ("x", &["::1"], "0:0::1", true),
            ("*.example", &[], "db.example", true),
            ("*.example", &[], "a.db.example", false),
            ("*.example", &[], "example", false),
            ("d*.example", &[], "db.example", false),
            ("db.example\0.other", &[], "db.example", false),
        ] {
            let alternatives: Vec<_> = alternatives.iter().map(|&it| it.to_owned()).collect();
            let mut params = CertificateParams::new(alternatives).unwrap();
            params.distinguished_name.push(DnType::CommonName, common);
            let made = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
            let result =
                verify(&Certificate::from_der(made.der()).unwrap(), &host.try_into().unwrap());
            assert_eq!(result.is_ok(), is_named, "{common} for {host}");
        }
    }
}
