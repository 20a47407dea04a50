//! The levels of a file above its rules, which yield one rule at a time.

use std::mem;

use super::cursor::{Cursor, Fields, Members};
use super::token::Token;
use super::{nogo, rule};
use crate::draft::Draft;
use crate::error::{Cause, Fault, Shown};

const ENTITY_FIELDS: &[&str] = &["name", "type", "attributes", "limit"];

pub enum Progress {
    Moved,
    Rule { draft: Draft, at: usize },
    Finished,
}

/// An open list or object. An `entity` is the index of the attribute that its key names.
enum Level {
    Top(Members),
    Rules(Members),
    RuleMap(Members),
    Entity { fields: Fields, entity: usize },
    EntityRules { members: Members, entity: usize },
}

/// What the top level holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Rules,
    RuleMap,
    Entities,
}

#[derive(Default)]
pub struct Document {
    /// Outermost first.
    levels: Vec<Level>,
    /// With the key that showed it.
    format: Option<(Format, Shown)>,
    has_schema: bool,
    entities: Vec<usize>,
}

impl Document {
    /// Reads one rule, field or bracket.
    pub fn advance(&mut self, cursor: &mut Cursor<'_>, attributes: &[String]) -> Result<Progress, Fault> {
        let Some(level) = self.levels.last_mut() else {
            cursor.peek().ok_or_else(|| Cause::Empty.at(0))?;
            self.levels.push(Level::Top(open_top(cursor)?));
            return Ok(Progress::Moved);
        };
        let inner = match level {
            Level::Top(members) => match members.next_key(cursor)? {
                Some(key) => self.top_field(cursor, &key, attributes)?,
                None if self.format.is_none() => return Err(Cause::Missing("the file", "rules").at(members.at)),
                None if cursor.peek().is_some() => return Err(cursor.unexpected("the end of the file")),
                None => return Ok(Progress::Finished),
            },
            Level::RuleMap(members) => match members.next_key(cursor)? {
                Some(key) => Some(self.open_entity(cursor, &key, attributes)?),
                None => self.close(),
            },
            Level::Entity { fields, entity } => match fields.next(cursor)? {
                Some(field) => entity_field(cursor, field, *entity)?,
                None => self.close(),
            },
            Level::Rules(members) => match members.has_next(cursor)? {
                true => return read_rule(cursor, |cursor| rule::read(cursor, attributes)),
                false => self.close(),
            },
            Level::EntityRules { members, entity } => match members.has_next(cursor)? {
                true => return read_rule(cursor, |cursor| nogo::read(cursor, attributes, *entity)),
                false => self.close(),
            },
        };
        self.levels.extend(inner);
        Ok(Progress::Moved)
    }

    fn close(&mut self) -> Option<Level> {
        self.levels.pop();
        None
    }

    fn top_field(
        &mut self,
        cursor: &mut Cursor<'_>,
        key: &Token,
        attributes: &[String],
    ) -> Result<Option<Level>, Fault> {
        let duplicate = || Cause::Duplicate("field", key.shown()).at(key.at);
        let format = match (key.string("field")?, cursor.peek()) {
            ("$schema", _) if mem::replace(&mut self.has_schema, true) => return Err(duplicate()),
            ("$schema", _) => return cursor.token()?.string("$schema").map(|_| None),
            (_, Some(b'{')) if key.attribute(attributes).is_ok() => Format::Entities,
            ("rules", _) => Format::Rules,
            ("ruleMap", _) => Format::RuleMap,
            (_, Some(b'{')) if self.format.as_ref().is_none_or(|known| known.0 == Format::Entities) => Format::Entities,
            (_, None) => return Err(cursor.unexpected("a value")),
            _ => return Err(Cause::UnknownField(key.shown(), "the file").at(key.at)),
        };
        match self.format.replace((format, key.shown())) {
            Some((other, its_key)) if other != format => return Err(Cause::Conflict(key.shown(), its_key).at(key.at)),
            Some(_) if format != Format::Entities => return Err(duplicate()),
            _ => {}
        }
        Ok(Some(match format {
            Format::Rules => Level::Rules(cursor.list("rules")?),
            Format::RuleMap => Level::RuleMap(cursor.object("ruleMap")?),
            Format::Entities => self.open_entity(cursor, key, attributes)?,
        }))
    }

    fn open_entity(&mut self, cursor: &mut Cursor<'_>, key: &Token, attributes: &[String]) -> Result<Level, Fault> {
        let entity = key.attribute(attributes)?;
        if self.entities.contains(&entity) {
            return Err(Cause::Duplicate("entity", key.shown()).at(key.at));
        }
        self.entities.push(entity);
        Ok(Level::Entity { fields: cursor.object("entity")?.with_fields("a nogo entity", ENTITY_FIELDS), entity })
    }
}

fn open_top(cursor: &mut Cursor<'_>) -> Result<Members, Fault> {
    if cursor.peek() != Some(b'{') {
        return Err(cursor.unexpected("{\"rules\": [...]}"));
    }
    cursor.object("file")
}

/// Only the rules bear on decisions. nogo itself does nothing with an entity's `limit`.
fn entity_field(cursor: &mut Cursor<'_>, field: &'static str, entity: usize) -> Result<Option<Level>, Fault> {
    match field {
        _ if cursor.take_null()? => {}
        "attributes" => return Ok(Some(Level::EntityRules { members: cursor.list(field)?, entity })),
        "limit" => _ = cursor.token()?.expect(field, "a whole number, 0 or more", Token::count)?,
        _ => _ = cursor.token()?.string(field)?,
    }
    Ok(None)
}

fn read_rule<'t>(
    cursor: &mut Cursor<'t>,
    read: impl FnOnce(&mut Cursor<'t>) -> Result<Draft, Fault>,
) -> Result<Progress, Fault> {
    cursor.within_rule(|cursor| Ok(Progress::Rule { at: cursor.offset(), draft: read(cursor)? }))
}
