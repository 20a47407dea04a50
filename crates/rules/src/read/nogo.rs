//! A rule in the format of the Go limiter nogo, where it is an "attribute" of an "entity".

use limit_traffic_core::{Nanos, Period};
use serde_json::Value;
use siphasher::sip::SipHasher13;

use super::cursor::{Cursor, Fields};
use super::limit::{Parameters, scalar};
use super::token::Token;
use crate::bounds::MAX_NAME_BYTES;
use crate::draft::{Condition, Draft, DraftLimit, is_name_character};
use crate::error::Fault;

const FIELDS: &[&str] = &["description", "type", "value", "rates", "bucket"];
const ALL: &str = "ALL";

/// `entity` is the index of the attribute that the entity's key names.
pub fn read(cursor: &mut Cursor<'_>, attributes: &[String], entity: usize) -> Result<Draft, Fault> {
    let mut fields = cursor.object("attribute")?.with_fields("a nogo attribute", FIELDS);
    let mut draft = Draft { per: vec![entity], ..Draft::blank() };
    let (mut kind, mut value, mut bucket) = (None, None, None);
    while let Some(field) = fields.next(cursor)? {
        match field {
            // Go writes an empty list as null.
            _ if cursor.take_null()? => {}
            "description" => draft.description = Some(cursor.token()?.string(field)?.into()),
            "type" => kind = Some(scalar(cursor, field)?),
            "value" => value = Some(scalar(cursor, field)?),
            "rates" => draft.limits = read_rates(cursor)?,
            _ => bucket = read_bucket(cursor)?,
        }
    }
    if let Some(bucket) = bucket {
        bucket.add_to(&mut draft.limits)?;
    }

    let (kind, value) = (kind.ok_or_else(|| fields.missing("type"))?, value.ok_or_else(|| fields.missing("value"))?);
    let (kind_text, value_text) = (kind.string("type")?, value.pattern_text("value")?);
    match (kind_text, value_text) {
        (ALL, ALL) => {}
        (ALL, _) => return Err(value.invalid("value", "\"ALL\" where the type is")),
        (_, ALL) => _ = kind.attribute(attributes)?,
        _ => draft.when = vec![vec![Condition::exact(kind.attribute(attributes)?, value_text)]],
    }
    Ok(Draft { name: name(&attributes[entity], kind_text, value_text), ..draft })
}

/// Counts in state files and stores follow this name: do not change it.
fn name(entity: &str, kind: &str, value: &str) -> String {
    let plain = [entity, kind, value].join(".");
    let is_ambiguous = entity.contains('.') || kind.contains('.');
    if plain.len() <= MAX_NAME_BYTES && plain.chars().all(is_name_character) && !is_ambiguous {
        return plain;
    }
    let suffix = format!("-{:016x}", SipHasher13::new().hash([entity, kind, value].join("\0").as_bytes()));
    let readable = plain.chars().map(|character| if is_name_character(character) { character } else { '_' });
    readable.take(MAX_NAME_BYTES - suffix.len()).chain(suffix.chars()).collect()
}

fn read_rates(cursor: &mut Cursor<'_>) -> Result<Vec<DraftLimit>, Fault> {
    let (mut members, mut limits) = (cursor.list("rates")?, Vec::new());
    while members.has_next(cursor)? {
        let mut rate = Numbers::read(cursor, "rate", "a nogo rate", &["duration", "limit", "cost"])?;
        let window = rate.duration()?.to_string();
        let limit = ("limit", rate.require("limit")?);
        let fields = vec![limit, rate.field("window", window), rate.field("algorithm", "sliding")];
        rate.into_limit(fields).add_to(&mut limits)?;
    }
    Ok(limits)
}

/// A token bucket. Go writes one of zeros for a rule that has none.
fn read_bucket(cursor: &mut Cursor<'_>) -> Result<Option<Parameters>, Fault> {
    let mut bucket = Numbers::read(cursor, "bucket", "a nogo bucket", &["duration", "refill", "maximum", "cost"])?;
    if bucket.tokens.iter().all(|(_, token)| token.count() == Some(0)) {
        return Ok(None);
    }
    let rate = format!("{}r/{}", bucket.positive("refill")?, bucket.duration()?);
    let burst = bucket.positive("maximum")? - 1;
    let fields = vec![bucket.field("rate", rate), bucket.field("burst", burst), bucket.field("nodelay", true)];
    Ok(Some(bucket.into_limit(fields)))
}

/// A rate or a bucket, on its way to becoming a limit of ours.
struct Numbers {
    fields: Fields,
    tokens: Vec<(&'static str, Token)>,
}

impl Numbers {
    fn read(
        cursor: &mut Cursor<'_>,
        what: &'static str,
        owner: &'static str,
        known: &'static [&'static str],
    ) -> Result<Self, Fault> {
        let (mut fields, mut tokens) = (cursor.object(what)?.with_fields(owner, known), Vec::new());
        while let Some(field) = fields.next(cursor)? {
            tokens.push((field, scalar(cursor, field)?));
        }
        Ok(Self { fields, tokens })
    }

    fn require(&mut self, field: &'static str) -> Result<Token, Fault> {
        let index = self.tokens.iter().position(|(name, _)| *name == field);
        index.map(|index| self.tokens.remove(index).1).ok_or_else(|| self.fields.missing(field))
    }

    fn positive(&mut self, field: &'static str) -> Result<u64, Fault> {
        self.require(field)?
            .expect(field, "a whole number, 1 or more", |token| token.count().filter(|count| *count > 0))
    }

    fn duration(&mut self) -> Result<Period, Fault> {
        let form = "in nanoseconds, a multiple of 1000000 from 1ms to 1y";
        self.require("duration")?.expect("duration", form, |token| Period::new(Nanos(token.count()?)))
    }

    fn field(&self, name: &'static str, value: impl Into<Value>) -> (&'static str, Token) {
        (name, Token { value: value.into(), at: self.fields.at() })
    }

    /// With `cost`, which is all that is left of its own.
    fn into_limit(self, mut fields: Vec<(&'static str, Token)>) -> Parameters {
        fields.extend(self.tokens);
        Parameters::new(self.fields.at(), fields)
    }
}
