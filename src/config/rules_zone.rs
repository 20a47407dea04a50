//! `limit_traffic_rules_zone`, and the attributes in its block.

use std::str;

use super::parameters::Parameters;
use super::zones::{OPTIONS, declare};
use super::{ConfigError, MainConf, Shape};
use crate::nginx::{Conf, Word};
use crate::rules::{Attribute, RuleBook};

const MOST_ATTRIBUTES: usize = 64;
/// The API's queries have these beside a key's attributes.
const RESERVED: [&str; 4] = ["rule", "id", "for", "cost"];

pub fn read_rules_zone(conf: &Conf, main: &mut MainConf) -> Result<(), ConfigError> {
    let ((directive, words), position) = (conf.words(), conf.position());
    let parameters = Parameters::new(directive, &words, &[OPTIONS, &["file="]])?;
    let file = parameters.require("file=")?;
    if file.value.0.is_empty() || file.value.has_variables() {
        return Err(ConfigError::Invalid("file name", file.word));
    }
    let mut attributes = Vec::new();
    for (line, name, values) in conf.read_block()? {
        let attribute = read_attribute(conf, name, &values, &attributes).map_err(|error| error.at(&line))?;
        attributes.push(attribute);
    }
    let book = RuleBook::new(conf.settings_path(file.value), attributes)?;
    declare(conf, main, &parameters, Shape::Rules(book), position.clone()).map_err(|error| error.at(&position))
}

fn read_attribute(conf: &Conf, word: Word, values: &[Word], others: &[Attribute]) -> Result<Attribute, ConfigError> {
    let refuse = |form| ConfigError::Expected("attribute", word, form);
    let is_name = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let name =
        str::from_utf8(word.0).ok().filter(is_name).ok_or(refuse("made of letters, digits, \"_\", \".\" and \"-\""))?;
    match values {
        _ if RESERVED.contains(&name) => Err(refuse("other than \"rule\", \"id\", \"for\" and \"cost\"")),
        _ if others.iter().any(|other| other.name == name) => Err(refuse("declared only once")),
        _ if others.len() == MOST_ATTRIBUTES => Err(refuse("one of at most 64")),
        [value] => Ok(Attribute { name, value: conf.compile(*value)? }),
        _ => Err(refuse("followed by one value")),
    }
}
