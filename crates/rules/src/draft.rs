//! A rule as either format gives it, and its one spelling in ours.

use std::fmt::{Display, Write};

use serde_json::Value;

use crate::RuleLimit;
use crate::bounds::MAX_NAME_BYTES;
use crate::pattern::Pattern;

pub struct Draft {
    pub name: String,
    pub description: Option<String>,
    pub group: Option<String>,
    pub priority: i32,
    /// Alternatives, each ordered by the names of its attributes. One without conditions matches everything.
    pub when: Vec<Vec<Condition>>,
    /// Ordered by name.
    pub per: Vec<usize>,
    pub limits: Vec<DraftLimit>,
}

pub struct Condition {
    pub attribute: usize,
    pub patterns: Patterns,
    /// The patterns as JSON.
    pub json: String,
}

pub enum Patterns {
    One(Pattern),
    /// Any of them must match.
    List(Vec<Pattern>),
}

impl Condition {
    /// For this text alone, even if it looks like a prefix or an address.
    pub fn exact(attribute: usize, text: &str) -> Self {
        let (pattern, json) = exact(text);
        Self { attribute, patterns: Patterns::One(pattern), json }
    }

    /// `None` if it has a list.
    pub fn lone_pattern(&self) -> Option<&Pattern> {
        if let Patterns::One(pattern) = &self.patterns { Some(pattern) } else { None }
    }
}

/// The pattern for this text alone, and its JSON.
pub fn exact(text: &str) -> (Pattern, String) {
    let json = match Pattern::parse(text) {
        Ok(Pattern::Exact(_)) => quoted(text),
        _ => object([("exact", quoted(text))]),
    };
    (Pattern::Exact(text.into()), json)
}

pub struct DraftLimit {
    pub compiled: RuleLimit,
    pub json: String,
}

impl Draft {
    /// A rule that matches everything and limits nothing.
    pub fn blank() -> Self {
        let (name, per, limits) = Default::default();
        Self { name, description: None, group: None, priority: 0, when: vec![Vec::new()], per, limits }
    }

    pub fn has_lists(&self) -> bool {
        self.when.iter().flatten().any(|condition| condition.lone_pattern().is_none())
    }

    /// Without `with_lists`, each list of patterns is left empty.
    pub fn to_json(&self, attributes: &[String], with_lists: bool) -> String {
        let alternative = |conditions: &Vec<Condition>| {
            object(conditions.iter().map(|condition| {
                let is_shown = with_lists || condition.lone_pattern().is_some();
                (&*attributes[condition.attribute], if is_shown { &*condition.json } else { "[]" })
            }))
        };
        let when = match self.when.as_slice() {
            [only] => (!only.is_empty()).then(|| alternative(only)),
            any => Some(list(any.iter().map(alternative))),
        };
        let per = self.per.iter().map(|attribute| quoted(&attributes[*attribute]));
        let fields = [
            ("name", Some(quoted(&self.name))),
            ("description", self.description.as_deref().map(quoted)),
            ("group", self.group.as_deref().map(quoted)),
            ("priority", (self.priority != 0).then(|| self.priority.to_string())),
            ("when", when),
            ("per", (!self.per.is_empty()).then(|| list(per))),
            ("limits", (!self.limits.is_empty()).then(|| list(self.limits.iter().map(|limit| &limit.json)))),
        ];
        object(fields.into_iter().filter_map(|(name, json)| Some((name, json?))))
    }
}

/// The form of a rule's, a group's or a counter's name.
pub const NAME_FORM: &str = "a string of 1 to 128 characters from A-Za-z0-9_.-";

pub fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_name_character)
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '-')
}

pub fn quoted(text: &str) -> String {
    let mut json = String::with_capacity(text.len() + 2);
    push_quoted(&mut json, text);
    json
}

fn push_quoted(json: &mut String, text: &str) {
    // Few texts need escaping, and a large file has a million that do not.
    if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        json.push_str(&Value::from(text).to_string());
    } else {
        json.extend(["\"", text, "\""]);
    }
}

/// Keeps the order of the fields, whose values are JSON already.
pub fn object<'n>(fields: impl IntoIterator<Item = (&'n str, impl Display)>) -> String {
    joined(['{', '}'], fields, |json, (name, value)| {
        push_quoted(json, name);
        // Writing to a string cannot fail.
        let _ = write!(json, ":{value}");
    })
}

pub fn list(items: impl Iterator<Item = impl AsRef<str>>) -> String {
    joined(['[', ']'], items, |json, item| json.push_str(item.as_ref()))
}

fn joined<T>([open, close]: [char; 2], items: impl IntoIterator<Item = T>, push: impl Fn(&mut String, T)) -> String {
    // Most fit, and so never have to grow.
    let mut json = String::with_capacity(256);
    json.push(open);
    for (index, item) in items.into_iter().enumerate() {
        json.push_str(if index == 0 { "" } else { "," });
        push(&mut json, item);
    }
    json.push(close);
    json
}
