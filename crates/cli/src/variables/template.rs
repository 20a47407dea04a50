//! Text with variables, ready to be evaluated.

use limit_traffic_config::{Directive, Word};

/// Why something cannot be worked out from the log, as the end of a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap(pub String);

impl Gap {
    pub fn malformed(directive: &Directive) -> Self {
        Self(format!("\"{}\" in {} has a wrong number of arguments", directive.name, directive.position))
    }
}

pub enum Part {
    Text(Vec<u8>),
    /// An index into the variables.
    Variable(usize),
    /// `$1` to `$9`, of the last regular expression that matched.
    Capture(usize),
}

pub struct Template(pub Vec<Part>);

/// What the directives that define a variable need of the compiler.
pub trait Resolver {
    fn template(&mut self, text: &Word) -> Result<Template, Gap>;

    /// The index of a variable that is given its value from outside, by `set` or by a named capture.
    fn slot(&mut self, name: &str) -> usize;
}
