//! A rule in our own format.

use super::cursor::Cursor;
use super::limit::Parameters;
use super::token::Token;
use crate::bounds::MAX_ALTERNATIVES;
use crate::draft::{self, Condition, Draft, DraftLimit, NAME_FORM, Patterns, is_name, quoted};
use crate::error::{Cause, Fault};
use crate::pattern::Pattern;

const FIELDS: &[&str] = &["name", "description", "group", "priority", "when", "per", "limits"];

pub fn read(cursor: &mut Cursor<'_>, attributes: &[String]) -> Result<Draft, Fault> {
    let mut fields = cursor.object("rule")?.with_fields("a rule", FIELDS);
    let mut draft = Draft::blank();
    while let Some(field) = fields.next(cursor)? {
        match field {
            "name" => draft.name = name(&cursor.token()?, field)?,
            "description" => draft.description = Some(cursor.token()?.string(field)?.into()),
            "group" => draft.group = Some(name(&cursor.token()?, field)?),
            "priority" => draft.priority = priority(&cursor.token()?)?,
            "when" => draft.when = when(cursor, attributes)?,
            "per" => draft.per = per(cursor, attributes)?,
            _ => draft.limits = limits(cursor)?,
        }
    }
    if !fields.has_seen("name") {
        return Err(fields.missing("name"));
    }
    // It would seem to override other rules, and do nothing.
    if draft.priority != 0 && draft.group.is_none() {
        return Err(Cause::Missing("a rule with \"priority\"", "group").at(fields.at()));
    }
    Ok(draft)
}

fn name(token: &Token, field: &'static str) -> Result<String, Fault> {
    token.expect(field, NAME_FORM, |token| token.value.as_str().filter(|name| is_name(name))).map(String::from)
}

fn priority(token: &Token) -> Result<i32, Fault> {
    token.expect("priority", "a whole number from -2147483648 to 2147483647", |token| token.integer()?.try_into().ok())
}

fn when(cursor: &mut Cursor<'_>, attributes: &[String]) -> Result<Vec<Vec<Condition>>, Fault> {
    match cursor.peek() {
        Some(b'{') => return Ok(vec![alternative(cursor, attributes)?]),
        Some(b'[') => {}
        _ => return Err(cursor.token()?.invalid("when", "an object or a list of objects")),
    }
    let (mut members, mut alternatives) = (cursor.list("when")?, Vec::new());
    while members.has_next(cursor)? {
        if alternatives.len() == MAX_ALTERNATIVES {
            return Err(Cause::TooMany(MAX_ALTERNATIVES, "alternatives in \"when\"").at(cursor.offset()));
        }
        alternatives.push(alternative(cursor, attributes)?);
    }
    Ok(alternatives)
}

fn alternative(cursor: &mut Cursor<'_>, attributes: &[String]) -> Result<Vec<Condition>, Fault> {
    let (mut members, mut conditions) = (cursor.object("alternative")?, Vec::<Condition>::new());
    while let Some(key) = members.next_key(cursor)? {
        let attribute = key.attribute(attributes)?;
        if conditions.iter().any(|other| other.attribute == attribute) {
            return Err(Cause::Duplicate("attribute", key.shown()).at(key.at));
        }
        conditions.push(condition(cursor, attribute)?);
    }
    conditions.sort_unstable_by_key(|condition| &attributes[condition.attribute]);
    Ok(conditions)
}

fn condition(cursor: &mut Cursor<'_>, attribute: usize) -> Result<Condition, Fault> {
    if cursor.peek() != Some(b'[') {
        return pattern(cursor).map(|(pattern, json)| Condition { attribute, patterns: Patterns::One(pattern), json });
    }
    cursor.beyond_rule_size(|cursor| {
        let (mut members, mut patterns, mut texts) = (cursor.list("pattern")?, Vec::new(), Vec::new());
        while members.has_next(cursor)? {
            let (pattern, json) = pattern(cursor)?;
            patterns.push(pattern);
            texts.push(json);
        }
        Ok(Condition { attribute, patterns: Patterns::List(patterns), json: draft::list(texts.iter()) })
    })
}

/// One pattern, and its JSON.
fn pattern(cursor: &mut Cursor<'_>) -> Result<(Pattern, String), Fault> {
    if cursor.peek() == Some(b'{') {
        let (mut fields, mut exact) = (cursor.object("pattern")?.with_fields("a pattern", &["exact"]), None);
        while fields.next(cursor)?.is_some() {
            exact = Some(draft::exact(cursor.token()?.pattern_text("pattern")?));
        }
        return exact.ok_or_else(|| fields.missing("exact"));
    }
    let token = cursor.token()?;
    let text = token.pattern_text("pattern")?;
    Ok((Pattern::parse(text).map_err(|form| token.invalid("pattern", form))?, quoted(text)))
}

fn per(cursor: &mut Cursor<'_>, attributes: &[String]) -> Result<Vec<usize>, Fault> {
    let (mut members, mut per) = (cursor.list("per")?, Vec::new());
    while members.has_next(cursor)? {
        let token = cursor.token()?;
        let attribute = token.attribute(attributes)?;
        if per.contains(&attribute) {
            return Err(Cause::Duplicate("attribute", token.shown()).at(token.at));
        }
        per.push(attribute);
    }
    per.sort_unstable_by_key(|attribute| &attributes[*attribute]);
    Ok(per)
}

fn limits(cursor: &mut Cursor<'_>) -> Result<Vec<DraftLimit>, Fault> {
    let (mut members, mut limits) = (cursor.list("limits")?, Vec::new());
    while members.has_next(cursor)? {
        Parameters::read(cursor)?.add_to(&mut limits)?;
    }
    Ok(limits)
}
