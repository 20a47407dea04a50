use limit_traffic_rules::{Rules, RulesError};

pub const ATTRIBUTES: [&str; 4] = ["user", "tier", "agent", "ip"];
pub const PLANS: &str = include_str!("../samples/plans.json");
pub const NOGO: &str = include_str!("../samples/nogo.json");

pub fn parse(text: impl AsRef<[u8]>) -> Result<Rules, RulesError> {
    Rules::parse(text.as_ref(), &ATTRIBUTES)
}

pub fn file(rules: &str) -> String {
    format!(r#"{{"rules": [{rules}]}}"#)
}

pub fn file_with_limits(limits: &str) -> String {
    file(&format!(r#"{{"name": "a", "limits": [{limits}]}}"#))
}

pub fn nogo_file(attributes: &str) -> String {
    format!(r#"{{"user": {{"type": "ID", "attributes": [{attributes}]}}}}"#)
}

pub fn rules(rules: &str) -> Rules {
    parse(file(rules)).unwrap()
}

pub fn repeated(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

pub fn error(text: impl AsRef<[u8]>) -> String {
    parse(text).unwrap_err().to_string()
}

/// The error without its place.
pub fn cause(text: impl AsRef<[u8]>) -> String {
    error(text).rsplit_once(" at line ").unwrap().0.into()
}

pub fn jsons(rules: &Rules) -> Vec<&str> {
    rules.all().iter().map(|rule| &*rule.json).collect()
}

pub fn applied_to(rules: &Rules, values: &[&[u8]]) -> Vec<usize> {
    let mut matches = Vec::new();
    rules.matches(values, |found| matches.push(found));
    rules.resolve(&mut matches).iter().map(|winner| winner.rule()).collect()
}

/// The names of the rules that apply to a request whose other attributes are empty.
pub fn applied(rules: &Rules, request: &[(&str, &str)]) -> String {
    let values = ATTRIBUTES.map(|name| request.iter().find(|pair| pair.0 == name).map_or("", |pair| pair.1).as_bytes());
    applied_to(rules, &values).into_iter().map(|rule| &*rules.all()[rule].name).collect::<Vec<_>>().join(" ")
}
