//! The module's variables.

use limit_traffic_engine as engine;

pub enum Variable {
    /// `$limit_traffic_addr`, which is known before any limit has decided, or a form of it with its own prefix lengths.
    Address(Option<[u8; 2]>),
    /// Something about the request's decisions.
    Report(engine::Variable),
}

impl Variable {
    /// The variables that every configuration has, with their names.
    pub fn fixed() -> impl Iterator<Item = (String, Self)> {
        let reports = engine::Variable::fixed().map(|(name, variable)| (name, Self::Report(variable)));
        reports.chain([("limit_traffic_addr".to_owned(), Self::Address(None))])
    }
}
