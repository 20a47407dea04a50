//! The module's variables.

use limit_traffic_config::{LlmVariable, Word};
use limit_traffic_engine as engine;

pub enum Variable {
    /// `$limit_traffic_addr`, which is known before any limit has decided, or a form of it with its own prefix lengths.
    Address(Option<[u8; 2]>),
    /// Something about the request's decisions.
    Report(engine::Variable),
    /// Something about an LLM call.
    Llm(LlmVariable),
    /// A field of a body, by the variable's name.
    Field(Word),
}

impl Variable {
    /// The variables that every configuration has, with their names.
    pub fn fixed() -> impl Iterator<Item = (String, Self)> {
        let reports = engine::Variable::fixed().map(|(name, variable)| (name, Self::Report(variable)));
        let llm = LlmVariable::ALL.map(|(name, variable)| (name.to_owned(), Self::Llm(variable)));
        reports.chain(llm).chain([("limit_traffic_addr".to_owned(), Self::Address(None))])
    }
}
