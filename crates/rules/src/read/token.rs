//! One value of the file, and what it may be read as.

use limit_traffic_core::internal::parse_count;
use serde_json::Value;

use crate::bounds::MAX_PATTERN_BYTES;
use crate::error::{Cause, Fault, Shown};

pub struct Token {
    pub value: Value,
    /// The offset of its first byte.
    pub at: usize,
}

impl Token {
    pub fn shown(&self) -> Shown {
        match &self.value {
            Value::String(text) => Shown::text(text),
            Value::Array(_) => Shown::plain("[...]"),
            Value::Object(_) => Shown::plain("{...}"),
            other => Shown::plain(other),
        }
    }

    pub fn invalid(&self, what: &'static str, form: &'static str) -> Fault {
        Cause::Invalid(what, self.shown(), form).at(self.at)
    }

    /// What `read` makes of it, or an error that says what it must be.
    pub fn expect<'s, T>(
        &'s self,
        what: &'static str,
        form: &'static str,
        read: impl FnOnce(&'s Self) -> Option<T>,
    ) -> Result<T, Fault> {
        read(self).ok_or_else(|| self.invalid(what, form))
    }

    pub fn string(&self, what: &'static str) -> Result<&str, Fault> {
        self.expect(what, "a string", |token| token.value.as_str())
    }

    pub fn pattern_text(&self, what: &'static str) -> Result<&str, Fault> {
        Some(self.string(what)?)
            .filter(|text| text.len() <= MAX_PATTERN_BYTES)
            .ok_or_else(|| Cause::TooMany(MAX_PATTERN_BYTES, "bytes in a pattern").at(self.at))
    }

    /// The index of the attribute that it names.
    pub fn attribute(&self, attributes: &[String]) -> Result<usize, Fault> {
        let name = self.string("attribute")?;
        let index = attributes.iter().position(|known| known == name);
        index.ok_or_else(|| Cause::UnknownAttribute(self.shown()).at(self.at))
    }

    /// A whole number in any of JSON's spellings. In quotes it must be digits, since "1.000" may mean a thousand.
    pub fn integer(&self) -> Option<i64> {
        match &self.value {
            Value::Number(number) if number.is_f64() => number
                .as_f64()
                .filter(|real| real.fract() == 0.0 && real.abs() < i64::MAX as f64)
                .map(|real| real as i64),
            Value::Number(number) => number.as_i64(),
            Value::String(text) => {
                let text = text.trim();
                let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
                Some(sign * i64::try_from(parse_count(digits.as_bytes())?).ok()?)
            }
            _ => None,
        }
    }

    pub fn count(&self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    /// A string or a number as a directive would spell it: trimmed, and in lower case unless it has a month.
    pub fn word(&self) -> Option<String> {
        match &self.value {
            Value::String(text) if has_month(text) => Some(text.trim().into()),
            Value::String(text) => Some(text.trim().to_ascii_lowercase()),
            Value::Number(number) => Some(number.as_f64()?.to_string()),
            _ => None,
        }
    }

    /// Whether it is like "30R/M" or "1H30M", where the "M" may be a minute that was typed in capitals.
    pub fn has_doubtful_month(&self) -> bool {
        let has_capitals = |text: &str| text.contains(|letter: char| letter.is_ascii_uppercase() && letter != 'M');
        self.value.as_str().is_some_and(|text| has_month(text) && has_capitals(text))
    }
}

/// "M" is the one unit whose case counts: it is a month, and "m" a minute.
fn has_month(text: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphabetic()).any(|unit| unit == "M")
}
