//! Telling a bearer token from a setting that was typed below `[http_tokens]` by mistake.

use super::{Settings, keys::Key};

/// A token with fewer characters can be guessed.
const MIN_LENGTH: usize = 16;

/// Whether `key = "text"` below `[http_tokens]` is the token of a principal who shares the
/// setting's name. In doubt it is not, since a setting's value would be a token that is easy to guess.
pub(super) fn is_token(key: &Key, text: &str) -> bool {
    let could_be_token = text.len() >= MIN_LENGTH && text.bytes().all(|it| it.is_ascii_graphic());
    could_be_token && (key.set(&mut Settings::default(), text).is_err() || looks_generated(text))
}

/// Whether text looks like hex, base64 or a UUID, and not like a path, a URL or a list of names.
fn looks_generated(text: &str) -> bool {
    // The characters that RFC 6750 allows in a bearer token.
    let is_token68 = text.chars().all(|it| it.is_ascii_alphanumeric() || "-._~+/=".contains(it));
    let mut words = text.split(|it: char| !it.is_ascii_alphanumeric());
    let has_long_word = words.any(|word| word.len() >= MIN_LENGTH);
    let is_long_name = text.len() >= 2 * MIN_LENGTH && !text.contains(['/', '.']);
    let classes = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    let is_mixed = classes.iter().all(|class| text.as_bytes().iter().any(class));
    is_token68 && !text.starts_with(['/', '~', '.']) && (has_long_word || is_long_name || is_mixed)
}

impl Settings {
    /// A warning for each bearer token that is short enough to be guessed.
    pub(crate) fn token_warnings(&self) -> impl Iterator<Item = String> {
        let short = self.http_tokens.iter().filter(|(_, token)| token.len() < MIN_LENGTH);
        short.map(|(principal, _)| {
            // A long name with a short token may be a line that was written the wrong way round.
            let is_name = principal.len() < MIN_LENGTH || !looks_generated(principal);
            let principal = if is_name { format!("{principal:?}") } else { "a principal".into() };
            format!(
                "the HTTP token of {principal} is short, and whoever guesses it can run commands; \
                 use {MIN_LENGTH} random characters or more"
            )
        })
    }
}
