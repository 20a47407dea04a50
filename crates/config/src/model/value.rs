//! Parameters that may contain variables.

use crate::Word;

/// Text with variables, which only a host can evaluate.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    /// As it was written.
    pub text: Word,
    /// The number that the host gave it when it compiled it. The same text has the same number.
    pub id: usize,
}

/// A parameter that is known at load, or else for each request.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Value<T> {
    Constant(T),
    Variable(Expression),
}

impl<T: Copy> Value<T> {
    /// Its text, if it has variables.
    pub fn expression(&self) -> Option<&Expression> {
        if let Self::Variable(expression) = self { Some(expression) } else { None }
    }

    /// The value, if it has no variables.
    pub fn constant(&self) -> Option<T> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Variable(_) => None,
        }
    }
}
