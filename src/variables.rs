//! The module's variables.

use std::collections::HashMap;

use limit_traffic_config::{LlmVariable, Word, prefix_lengths_in};
use limit_traffic_engine as engine;
use limit_traffic_nginx::ConfError;

/// Zones whose names differ only in case or punctuation share theirs.
pub type ZoneVariables = HashMap<String, engine::Variable>;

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
    /// A variable such as `limit_traffic_addr_24_56`. There are 4,257 of these, so only those in use are added.
    fn address_named(name: &[u8]) -> Option<Result<Self, ConfError>> {
        let form = "the prefix lengths for IPv4 (0 to 32) and IPv6 (0 to 128), as in \"$limit_traffic_addr_24_56\"";
        let unknown =
            || ConfError::Message(format!("unknown \"{}\" variable, it must end in {form}", name.escape_ascii()));
        let address = || prefix_lengths_in(name).map(|lengths| Self::Address(Some(lengths))).ok_or_else(unknown);
        name.starts_with(b"limit_traffic_addr_").then(address)
    }

    /// A variable that is added only if the configuration names it. `of_zones` are the zones' own, by their names.
    pub fn on_demand(name: &[u8], of_zones: &ZoneVariables) -> Option<Result<Self, ConfError>> {
        let of_zone = str::from_utf8(name).ok().and_then(|name| of_zones.get(name));
        of_zone.map(|variable| Ok(Self::Report(variable.clone()))).or_else(|| Self::address_named(name))
    }

    /// The variable of this name that `stream` has, if any.
    pub fn in_stream(name: &[u8], of_zones: &ZoneVariables) -> Option<Result<Self, ConfError>> {
        let mut fixed = Self::fixed().filter(|(_, variable)| !matches!(variable, Self::Llm(_)));
        let found = fixed.find(|(known, _)| known.as_bytes() == name);
        found.map(|(_, variable)| Ok(variable)).or_else(|| Self::on_demand(name, of_zones))
    }

    /// The variables that every configuration has, with their names.
    pub fn fixed() -> impl Iterator<Item = (String, Self)> {
        let reports = engine::Variable::fixed().map(|(name, variable)| (name, Self::Report(variable)));
        let llm = LlmVariable::ALL.map(|(name, variable)| (name.to_owned(), Self::Llm(variable)));
        reports.chain(llm).chain([("limit_traffic_addr".to_owned(), Self::Address(None))])
    }
}
