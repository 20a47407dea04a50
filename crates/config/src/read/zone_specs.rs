//! The directives that declare zones: what each kind counts, and by which key.

use std::str;

use limit_traffic_core::Rate;
use limit_traffic_core::internal::parameters;

use super::input::Input;
use super::parameters::Parameters;
use super::quota;
use super::zones::{self, Zones};
use crate::{Attribute, ConfigError, Directive, Expression, Value, ZoneSpec};

const MOST_ATTRIBUTES: usize = 64;
/// The API's queries have these beside a key's attributes.
const RESERVED_ATTRIBUTES: [&str; 4] = ["rule", "id", "for", "cost"];

pub fn req(input: &mut Input<'_>, zones: &mut Zones) -> Result<(), ConfigError> {
    let (key, parameters) = read_key(input, &["rate="])?;
    let rate = parameters.require("rate=")?.compile(input, "rate", |text| Rate::parse(text))?;
    zones.declare(input, &parameters, ZoneSpec::Req { key, rate })
}

pub fn conn(input: &mut Input<'_>, zones: &mut Zones) -> Result<(), ConfigError> {
    let (key, parameters) = read_key(input, &[])?;
    zones.declare(input, &parameters, ZoneSpec::Conn { key })
}

pub fn count(input: &mut Input<'_>, zones: &mut Zones) -> Result<(), ConfigError> {
    let (key, parameters) = read_key(input, quota::NAMES)?;
    let quota = quota::read(input, &parameters)?;
    zones.declare(input, &parameters, ZoneSpec::Count { key, quota })
}

pub fn bandwidth(input: &mut Input<'_>, zones: &mut Zones) -> Result<(), ConfigError> {
    let (key, parameters) = read_key(input, &["rate="])?;
    let rate = parameters.require("rate=")?;
    let rate = match rate.value.has_variables() {
        true => Value::Variable(input.compile(&rate.value)?),
        false => Value::Constant(rate.expect("rate", "a size from 1k to 100g", parameters::parse_bandwidth)?),
    };
    zones.declare(input, &parameters, ZoneSpec::Bandwidth { key, rate })
}

pub fn rules(input: &mut Input<'_>, zones: &mut Zones) -> Result<(), ConfigError> {
    let directive = input.directive;
    let parameters = zones::parameters(input.name(), &directive.arguments, &["file="])?;
    let file = parameters.require("file=")?;
    if file.value.is_empty() || file.value.has_variables() {
        return Err(file.invalid("file name"));
    }
    // The host has read on to the end of the block, so even an error that it has logged needs its true position.
    let mut attributes = Vec::new();
    for line in &directive.block {
        let attribute = read_attribute(input, line, &attributes).map_err(|error| error.at(&line.position))?;
        attributes.push(attribute);
    }
    let spec = ZoneSpec::Rules { file: input.loader.settings_path(&file.value), attributes };
    zones.declare(input, &parameters, spec).map_err(|error| error.at(&directive.position))
}

/// The key, and the parameters that follow it. `own` are the names that only this kind of zone has.
fn read_key<'a>(input: &mut Input<'a>, own: &[&str]) -> Result<(Expression, Parameters<'a>), ConfigError> {
    match input.directive.arguments.as_slice() {
        [] | [_] => Err(ConfigError::ArgumentCount(input.name())),
        [key, ..] if key.starts_with(b"zone=") => {
            Err(ConfigError::Expected("key", key.clone(), "before the parameters"))
        }
        [key, rest @ ..] => Ok((input.compile(key)?, zones::parameters(input.name(), rest, own)?)),
    }
}

fn read_attribute(input: &mut Input<'_>, line: &Directive, others: &[Attribute]) -> Result<Attribute, ConfigError> {
    let refuse = |form| Err(ConfigError::Expected("attribute", line.name.clone(), form));
    let is_name = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let Some(name) = str::from_utf8(&line.name).ok().filter(is_name) else {
        return refuse("made of letters, digits, \"_\", \".\" and \"-\"");
    };
    match line.arguments.as_slice() {
        _ if RESERVED_ATTRIBUTES.contains(&name) => refuse("other than \"rule\", \"id\", \"for\" and \"cost\""),
        _ if others.iter().any(|other| other.name == name) => refuse("declared only once"),
        _ if others.len() == MOST_ATTRIBUTES => refuse("one of at most 64"),
        [value] => Ok(Attribute { name: name.to_owned(), value: input.compile(value)? }),
        _ => refuse("followed by one value"),
    }
}
