//! Why a request's body is refused.

use std::fmt;

use crate::field::LONGEST_FIELD;
use crate::json::{DEEPEST, Fault};

/// Why a request's body is refused. Its text never quotes the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadBody {
    /// The body starts as JSON, but breaks its grammar.
    Malformed,
    /// The body ends within its JSON.
    Unfinished,
    /// Something other than white space follows the JSON.
    TrailingText,
    /// More than [`DEEPEST`] objects and arrays are open at once.
    TooDeep,
    /// The JSON is in another encoding, or a wanted field's value is not valid UTF-8.
    NotUtf8,
    /// A wanted field, or an object on its path, appears twice.
    Repeated,
    /// A name is a wanted field's to some servers, and not to others.
    OtherSpelling,
    /// A wanted field's value is longer than [`LONGEST_FIELD`].
    FieldTooLong,
    /// The body is JSON, but is declared a form, and has a wanted field when it is read as one.
    AlsoAForm,
    /// A semicolon, at which some servers split a form, precedes a wanted field or is in its value.
    Semicolon,
}

impl From<Fault> for BadBody {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Malformed => BadBody::Malformed,
            Fault::TooDeep => BadBody::TooDeep,
        }
    }
}

impl fmt::Display for BadBody {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            BadBody::Malformed => "the body starts as JSON but is malformed",
            BadBody::Unfinished => "the body ends before its JSON does",
            BadBody::TrailingText => "the body has more text after its JSON",
            BadBody::TooDeep => return write!(out, "the body's JSON is nested more than {DEEPEST} deep"),
            BadBody::NotUtf8 => "the body's JSON is not UTF-8",
            BadBody::Repeated => "a field that limits depend on appears twice",
            BadBody::OtherSpelling => "a field that limits depend on is named in another letter case or spelling",
            BadBody::FieldTooLong => {
                return write!(out, "a field that limits depend on is longer than {LONGEST_FIELD} bytes");
            }
            BadBody::AlsoAForm => "the body is JSON but is declared a form, and reads differently as one",
            BadBody::Semicolon => "the form has an unescaped semicolon at a field that limits depend on",
        })
    }
}

impl std::error::Error for BadBody {}
