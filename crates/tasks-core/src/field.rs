//! A producer's arguments, described so that a model can be offered them.

use crate::Kind;

/// One argument of a producer. Fields are flat, since some model providers refuse anything more.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its key in the producer's arguments.
    pub name: String,
    /// Its type.
    pub field_type: FieldType,
    /// A few words for the model. Every byte is sent with every request.
    pub description: String,
    /// Other tools' names for it, which are accepted too.
    pub aliases: Vec<String>,
    /// Whether giving it shows which kind is meant.
    pub telltale: bool,
    /// Whether it stays out of storage, except while the task waits for a worker on another
    /// machine. So a resumed task does not get it.
    pub secret: bool,
    /// Whether it leaves its names to any other field that has them, instead of clashing. This is
    /// for the fields that built-in producers gain after release 1.
    pub gives_way: bool,
    /// The one kind to whose field of the same name and type it does not give way. The two are
    /// offered as one field.
    pub shared_with: Option<Kind>,
}

/// The type of a [`Field`], and the JSON in which the producer gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldType {
    /// A string that is not empty.
    Text,
    /// An integer above zero.
    Integer,
    /// A boolean.
    Flag,
    /// An array of strings.
    List,
    /// An array of `KEY=value` strings. A model may also send an object.
    Pairs,
    /// A string that holds JSON. A model may also send the value itself.
    Json,
}

impl Field {
    /// A field of the given type.
    pub fn new(
        field_type: FieldType,
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            field_type,
            description: description.into(),
            aliases: Vec::new(),
            telltale: false,
            secret: false,
            gives_way: false,
            shared_with: None,
        }
    }

    /// A [`FieldType::Text`] field.
    pub fn text(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self::new(FieldType::Text, name, description)
    }

    /// A [`FieldType::Integer`] field.
    pub fn integer(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self::new(FieldType::Integer, name, description)
    }

    /// A [`FieldType::Flag`] field.
    pub fn flag(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self::new(FieldType::Flag, name, description)
    }

    /// Adds to [`aliases`](Self::aliases).
    #[must_use]
    pub fn alias(mut self, alias: impl Into<String>) -> Self {
        self.aliases.push(alias.into());
        self
    }

    /// Sets [`telltale`](Self::telltale).
    #[must_use]
    pub fn telltale(mut self) -> Self {
        self.telltale = true;
        self
    }

    /// Sets [`secret`](Self::secret).
    #[must_use]
    pub fn secret(mut self) -> Self {
        self.secret = true;
        self
    }

    /// Sets [`gives_way`](Self::gives_way).
    #[must_use]
    pub fn gives_way(mut self) -> Self {
        self.gives_way = true;
        self
    }

    /// Sets [`shared_with`](Self::shared_with), and [`gives_way`](Self::gives_way) for all others.
    #[must_use]
    pub fn shared_with(mut self, kind: Kind) -> Self {
        self.shared_with = Some(kind);
        self.gives_way()
    }

    /// A name without what differs between `task_id`, `taskId` and `task-id`.
    pub fn fold(name: &str) -> String {
        name.chars().filter(|c| !matches!(c, '_' | '-')).map(|c| c.to_ascii_lowercase()).collect()
    }

    /// Its name and its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name).chain(&self.aliases).map(String::as_str)
    }
}
