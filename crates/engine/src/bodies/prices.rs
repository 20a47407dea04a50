//! Tokens as money.

use std::fmt;

use limit_traffic_config::{PriceConfig, Value, Word};
use limit_traffic_core::internal::parse_count;
use limit_traffic_scan::Usage;

use crate::host::Host;

/// Enough of a bad value to recognise it by.
const LOGGED_BYTES: usize = 64;

/// Units for a million tokens.
#[derive(Clone, Copy)]
pub struct Prices {
    input: u64,
    output: u64,
    cached: u64,
}

/// A price that is not a number. A gap in a `map` must not make a model free.
pub struct BadPrice<'r> {
    name: &'static str,
    text: &'r [u8],
    source: &'r Word,
}

impl fmt::Display for BadPrice<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.text[..self.text.len().min(LOGGED_BYTES)].escape_ascii();
        write!(out, "invalid {} price \"{text}\" from \"{}\"", self.name, self.source)
    }
}

impl Prices {
    pub fn read<'r>(config: &'r PriceConfig, host: impl Host<'r>) -> Result<Self, BadPrice<'r>> {
        let price = |name, value: &'r Value<u64>, if_empty: Option<u64>| match value {
            Value::Constant(price) => Ok(*price),
            Value::Variable(expression) => {
                let text = host.evaluate(expression).unwrap_or_default();
                let price = parse_count(text).or(if_empty.filter(|_| text.is_empty()));
                price.ok_or(BadPrice { name, text, source: &expression.text })
            }
        };
        let (input, output) = (price("input", &config.input, None)?, price("output", &config.output, None)?);
        let cached = config.cached.as_ref().map_or(Ok(input), |cached| price("cached", cached, Some(input)))?;
        Ok(Self { input, output, cached })
    }

    /// Rounded up.
    pub fn of(self, usage: Usage) -> u64 {
        let cached = usage.cached.min(usage.input);
        let parts = [(usage.input - cached, self.input), (cached, self.cached), (usage.output, self.output)];
        let sum = parts
            .map(|(tokens, price)| u128::from(tokens) * u128::from(price))
            .into_iter()
            .fold(0, u128::saturating_add);
        // A cost is read as nginx reads numbers.
        sum.div_ceil(1_000_000).min(i64::MAX as u128) as u64
    }
}
