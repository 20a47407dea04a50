//! The directives that read request and response bodies.

use limit_traffic_core::internal::parameters::parse_max;
use limit_traffic_scan::{FieldPath, PATH_FORM};

use super::input::Input;
use super::parameters::{ParameterSpec, Parameters, SWITCH, optional, parse_switch, required};
use crate::{ConfigError, FieldConfig, Level, LlmConfig, PriceConfig, Value, Word};

const DEFAULT_OUTPUT: u64 = 1024;
/// No quota counts further.
const MOST_OUTPUT: u64 = 50_000_000_000;
const TOKENS: &str = "number of tokens";

const LLM: &[ParameterSpec<LlmConfig>] = &[
    optional(&["default_output="], |llm, tokens, _| {
        tokens.parse(TOKENS, parse_tokens).map(|it| llm.default_output = it)
    }),
    optional(&["max_output="], |llm, tokens, _| tokens.parse(TOKENS, parse_tokens).map(|it| llm.max_output = it)),
    optional(&["include_usage="], |llm, switch, _| {
        switch.expect("value", SWITCH, parse_switch).map(|is_on| llm.include_usage = is_on)
    }),
];

const PRICES: &[ParameterSpec<PriceConfig>] = &[
    required(&["input="], |all, price, input| price.compile(input, "price", parse_max).map(|it| all.input = it)),
    required(&["output="], |all, price, input| price.compile(input, "price", parse_max).map(|it| all.output = it)),
    optional(&["cached="], |all, price, input| {
        price.compile(input, "price", parse_max).map(|it| all.cached = Some(it))
    }),
];

/// Adds to `fields`, and returns the variable's name. `others` are the level's fields of the other body.
pub fn field(
    input: &mut Input<'_>,
    fields: &mut Vec<FieldConfig>,
    others: &[FieldConfig],
) -> Result<Word, ConfigError> {
    let [variable, path] = &input.directive.arguments[..] else { return Err(ConfigError::ArgumentCount(input.name())) };
    let name = variable.lone_variable().ok_or_else(|| ConfigError::Invalid("variable name", variable.clone()))?;
    let name = Word::new(name.to_ascii_lowercase());
    let parsed = FieldPath::parse(path).filter(|_| !path.has_variables());
    let path = parsed.ok_or_else(|| ConfigError::Expected("path", path.clone(), PATH_FORM))?;
    if fields.iter().chain(others).any(|other| other.variable == name) {
        return Err(ConfigError::Exists("field", variable.clone()));
    }
    input.loader.declare_field(&name)?;
    fields.push(FieldConfig { variable: name.clone(), path });
    Ok(name)
}

pub fn llm(input: &mut Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    let directive = input.directive;
    let Some((switch, words)) = directive.arguments.split_first() else {
        return Err(ConfigError::ArgumentCount(input.name()));
    };
    let is_on = parse_switch(switch).ok_or_else(|| ConfigError::Setting(input.name(), switch.clone(), SWITCH))?;
    let known = LLM.iter().filter(|_| is_on).flat_map(|spec| spec.names);
    let mut llm = LlmConfig { default_output: DEFAULT_OUTPUT, max_output: u64::MAX, include_usage: true };
    Parameters::new(input.name(), words, known)?.apply(LLM, &mut llm, input)?;
    input.set_once(&mut level.bodies.llm, is_on.then_some(llm))
}

pub fn prices(input: &mut Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    let known = PRICES.iter().flat_map(|spec| spec.names);
    let mut prices = PriceConfig { input: Value::Constant(0), output: Value::Constant(0), cached: None };
    Parameters::new(input.name(), &input.directive.arguments, known)?.apply(PRICES, &mut prices, input)?;
    input.set_once(&mut level.bodies.prices, prices)
}

fn parse_tokens(text: &[u8]) -> Option<u64> {
    parse_max(text).filter(|tokens| *tokens <= MOST_OUTPUT)
}
