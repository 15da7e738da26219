//! The parameters of a connection: the URL's, then its service's, then the variables'.
//!
//! An error says where a value came from, and never shows it.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf, str::FromStr};

use tasks_core::{Error, Result};

use super::{
    environment::Environment,
    keywords::{KEYWORDS, UNSUPPORTED},
    service, url,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Url,
    Service,
    Variable(&'static str),
}

/// Each keyword's value. An empty one asks for the default, whatever a later source says.
pub(super) struct Parameters(BTreeMap<&'static str, (Vec<u8>, Origin)>);

impl Parameters {
    /// It may read a service file, so it blocks.
    pub(super) fn gather(url: &str, environment: &Environment) -> Result<Self> {
        let from_url = url::parse(url)?.into_iter();
        let mut this = Self(from_url.map(|(key, value)| (key, (value, Origin::Url))).collect());
        this.add_variable("service", "PGSERVICE", environment);
        if let Some(name) = this.text("service") {
            for (keyword, value) in service::find(name, environment)? {
                this.add(keyword, value, Origin::Service);
            }
        }
        for &(keyword, variable) in KEYWORDS {
            if let Some(variable) = variable {
                this.add_variable(keyword, variable, environment);
            }
        }
        if environment.variable("PGREQUIRESSL").is_some_and(|value| value == "1") {
            this.add("sslmode", "require".into(), Origin::Variable("PGREQUIRESSL"));
        }
        Ok(this)
    }

    fn add(&mut self, keyword: &'static str, value: Vec<u8>, origin: Origin) {
        self.0.entry(keyword).or_insert((value, origin));
    }

    fn add_variable(&mut self, keyword: &'static str, name: &'static str, from: &Environment) {
        if let Some(value) = from.variable(name) {
            self.add(keyword, value.into_encoded_bytes(), Origin::Variable(name));
        }
    }

    /// Refuses a value that is not text, or that asks for something that cannot be done.
    pub(super) fn check(&self) -> Result<()> {
        for (&keyword, (value, _)) in &self.0 {
            if value.contains(&0) || (keyword != "password" && str::from_utf8(value).is_err()) {
                return Err(self.wrong(keyword, "UTF-8 with no NUL"));
            }
        }
        for &(keyword, harmless, why) in UNSUPPORTED {
            let is_harmless =
                |value: &str| harmless.iter().any(|it| it.eq_ignore_ascii_case(value));
            if self.text(keyword).is_some_and(|value| !is_harmless(value)) {
                return Err(self.unsupported(keyword, why));
            }
        }
        Ok(())
    }

    pub(super) fn origin(&self, keyword: &str) -> Option<Origin> {
        self.0.get(keyword).map(|&(_, origin)| origin)
    }

    pub(super) fn bytes(&self, keyword: &str) -> Option<&[u8]> {
        self.0.get(keyword).map(|(value, _)| value.as_slice()).filter(|value| !value.is_empty())
    }

    pub(super) fn text(&self, keyword: &str) -> Option<&str> {
        str::from_utf8(self.bytes(keyword)?).ok()
    }

    pub(super) fn path(&self, keyword: &str) -> Option<PathBuf> {
        self.text(keyword).map(PathBuf::from)
    }

    pub(super) fn list(&self, keyword: &str) -> Vec<&str> {
        self.text(keyword).map_or(Vec::new(), |list| list.split(',').collect())
    }

    pub(super) fn number<T: FromStr>(&self, keyword: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.trim().parse().map_err(|_| self.wrong(keyword, "a number"));
        self.text(keyword).map(parse).transpose()
    }

    /// What the value means, when it must be one of a few words.
    pub(super) fn choice<T: Copy>(&self, keyword: &str, words: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.text(keyword) else { return Ok(None) };
        let Some(&(_, meaning)) = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(value))
        else {
            let words: Vec<_> = words.iter().map(|&(word, _)| word).collect();
            return Err(self.wrong(keyword, format!("one of {}", words.join(", "))));
        };
        Ok(Some(meaning))
    }

    pub(super) fn wrong(&self, keyword: &str, expected: impl Display) -> Error {
        Error::invalid(format!("{} is wrong: it must be {expected}", self.name(keyword)))
    }

    pub(super) fn unsupported(&self, keyword: &str, why: &str) -> Error {
        let way_out = match self.origin(keyword) {
            Some(Origin::Url) => "remove it".to_owned(),
            _ => format!("remove it, or cancel it with an empty {keyword}= in the database URL"),
        };
        Error::unsupported(format!("{} cannot be honoured: {why}; {way_out}", self.name(keyword)))
    }

    /// The parameter as its user knows it.
    pub(super) fn name(&self, keyword: &str) -> String {
        match self.origin(keyword) {
            Some(Origin::Url) => format!("{keyword} in the database URL"),
            Some(Origin::Service) => format!("{keyword} in the service file"),
            Some(Origin::Variable(name)) => format!("{name} ({keyword})"),
            None => keyword.to_owned(),
        }
    }
}
