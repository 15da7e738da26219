//! Who may use the HTTP server, and which tasks are theirs.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::transport::StreamableHttpServerConfig;
use tasks_core::{Error, Owner, Result};

use crate::secret;

/// Who may use [`Server::serve_http`](crate::Server::serve_http). A token runs commands as the
/// server's user, and the server speaks no TLS: beyond loopback, put a proxy in front of it.
#[derive(Clone, Default)]
pub struct Http {
    tokens: Vec<(Arc<str>, String)>,
    hosts: Vec<String>,
    origins: Vec<String>,
    pub(crate) close_after: Option<Duration>,
}

impl Http {
    /// No tokens yet, no browser origins, and only loopback or the listener's address as `Host`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Accepts a bearer token. The tokens of one principal reach the same tasks.
    ///
    /// # Errors
    /// If no `Authorization` header could carry the token, or it is in use already.
    pub fn token(mut self, principal: &str, token: &str) -> Result<Self> {
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(format!(
                "the token of {principal:?} must be ASCII text without spaces, and not empty"
            )));
        }
        if let Some((other, _)) = self.tokens.iter().find(|(_, known)| known == token) {
            return Err(Error::invalid(format!(
                "{principal:?} and {other:?} have the same token; give each its own"
            )));
        }
        self.tokens.push((principal.into(), token.into()));
        Ok(self)
    }

    /// Accepts this `Host` too: a name, or a name and a port.
    #[must_use]
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Accepts requests with this `Origin`, such as `https://app.example.com:443`.
    #[must_use]
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Stops the tasks of a client of the protocol for hosts that has sent nothing for this long, at
    /// least 1 s. Each client's requests must then all reach one instance.
    #[must_use]
    pub fn close_after(self, silence: Duration) -> Self {
        Self { close_after: Some(silence.max(Duration::from_secs(1))), ..self }
    }

    /// Whose token an `Authorization` header holds. Every token is compared.
    pub(super) fn principal(&self, authorization: &str) -> Option<Arc<str>> {
        let (scheme, given) = authorization.split_once(' ')?;
        let mut found = None;
        for (principal, token) in &self.tokens {
            if secret::equal(token, given.trim()) {
                found = Some(principal);
            }
        }
        found.filter(|_| scheme.eq_ignore_ascii_case("bearer")).cloned()
    }

    /// rmcp's settings: it checks `Host` and `Origin`, and keeps no sessions.
    pub(super) fn config(&self, address: IpAddr) -> Result<StreamableHttpServerConfig> {
        if self.tokens.is_empty() {
            return Err(Error::invalid("HTTP needs a bearer token, and none is set"));
        }
        let mut hosts = self.hosts.clone();
        hosts.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
        hosts.extend((!address.is_unspecified()).then(|| address.to_string()));
        Ok(StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts)
            .with_allowed_origins(self.origins.clone())
            .enforce_origin_validation()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(usize::MAX))
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut http = f.debug_struct("Http");
        http.field("hosts", &self.hosts).field("origins", &self.origins).finish_non_exhaustive()
    }
}

/// `http:<principal>` or `http:<principal>:<conversation>`. Both parts are escaped, so no two
/// pairs give one owner, and none gives the owner of a task's children, which has a `/`.
pub(crate) fn owner(principal: &str, conversation: Option<&str>) -> Owner {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let parts = ["http", principal].into_iter().chain(conversation);
    let parts: Vec<_> = parts.map(|part| utf8_percent_encode(part, ESCAPED).to_string()).collect();
    Owner::new(parts.join(":"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_choice_of_names_reaches_another_owner() {
        let names = ["", "a", "b", "a:b", "a%3Ab", ":", "a:", "a/task:agent-000001"];
        let mut seen = HashSet::new();
        for principal in names {
            for conversation in names.map(Some).into_iter().chain([None]) {
                let owner = owner(principal, conversation);
                assert_eq!(owner.ancestors().count(), 0, "{owner}");
                assert!(seen.insert(owner), "{principal} {conversation:?}");
            }
        }
    }

    #[test]
    fn a_token_is_usable_and_names_one_principal() {
        let http = Http::new().token("ann", "one").unwrap();
        for bad in ["", "two words", "one"] {
            assert!(http.clone().token("bob", bad).is_err(), "{bad}");
        }
        assert_eq!(http.principal("bearer one").as_deref(), Some("ann"));
        for wrong in ["one", "Basic one", "Bearer on", "Bearer one1", "Bearer "] {
            assert_eq!(http.principal(wrong), None, "{wrong}");
        }
        assert!(!format!("{http:?}").contains("one"));
    }
}
