//! What a level says about bodies, how that is inherited, and the mistakes that would leave a variable empty.

use std::collections::HashSet;

use limit_traffic_scan::MOST_FIELDS;

use crate::{
    BodyConfig, ConfigError, FieldConfig, LimitDirective, LlmConfig, LlmVariable, Position, PriceConfig, Stage, Word,
    ZoneConfig,
};

/// Each option is `None` until it is set or inherited.
#[derive(Default)]
pub struct BodySettings {
    pub request_fields: Vec<FieldConfig>,
    pub response_fields: Vec<FieldConfig>,
    /// Where the nearest field stands.
    pub last_field: Option<Position>,
    /// The inner `None` is `off`.
    pub llm: Option<Option<LlmConfig>>,
    pub prices: Option<PriceConfig>,
}

impl BodySettings {
    /// Fields add up, and the nearest level decides what a variable stands for.
    pub fn inherit(&mut self, parent: &Self) {
        let own: HashSet<Word> =
            self.request_fields.iter().chain(&self.response_fields).map(|it| it.variable.clone()).collect();
        let is_inherited = |field: &&FieldConfig| !own.contains(&field.variable);
        self.request_fields.extend(parent.request_fields.iter().filter(is_inherited).cloned());
        self.response_fields.extend(parent.response_fields.iter().filter(is_inherited).cloned());
        self.last_field = self.last_field.take().or_else(|| parent.last_field.clone());
        self.llm = self.llm.or(parent.llm);
        self.prices = self.prices.take().or_else(|| parent.prices.clone());
    }

    /// `None` if no body is read.
    pub fn config(&self) -> Result<Option<BodyConfig>, ConfigError> {
        let most = self.request_fields.len().max(self.response_fields.len());
        if let Some(position) = self.last_field.as_ref().filter(|_| most > MOST_FIELDS) {
            return Err(ConfigError::TooManyFields(MOST_FIELDS).at(position));
        }
        let (request_fields, response_fields) = (self.request_fields.clone(), self.response_fields.clone());
        let config =
            BodyConfig { request_fields, response_fields, llm: self.llm.flatten(), prices: self.prices.clone() };
        Ok(Some(config).filter(|config| config.reads_request() || config.reads_response()))
    }

    /// Checks a limit that stands in a location with these settings.
    pub fn check_own(&self, limit: &LimitDirective, zone: &ZoneConfig) -> Result<(), ConfigError> {
        let settle = limit.settle.as_ref().and_then(|settle| settle.expression());
        for name in limit.inputs(zone).chain(settle).flat_map(|expression| expression.text.variables()) {
            let missing = match LlmVariable::named(&name) {
                Some(_) if self.llm.flatten().is_none() => "limit_traffic_llm on",
                Some(LlmVariable::Spend | LlmVariable::EstimatedSpend) if self.prices.is_none() => {
                    "limit_traffic_llm_price"
                }
                _ => continue,
            };
            return Err(ConfigError::VariableNeeds(name, missing).at(&limit.position));
        }
        Ok(())
    }
}

/// The variables that the configuration's fields define, at any level.
#[derive(Default)]
pub struct FieldNames {
    pub of_requests: HashSet<Word>,
    pub of_responses: HashSet<Word>,
}

impl FieldNames {
    /// Fails if the limit is decided before one of its variables can have a value.
    pub fn check(&self, limit: &LimitDirective, zone: &ZoneConfig) -> Result<(), ConfigError> {
        for name in limit.inputs(zone).flat_map(|expression| expression.text.variables()) {
            let llm = LlmVariable::named(&name);
            if self.of_requests.contains(&name) || llm.is_some_and(LlmVariable::is_of_request) {
                if limit.stage == Stage::Rewrite {
                    return Err(ConfigError::BeforeBody(name));
                }
            } else if self.of_responses.contains(&name) || llm.is_some() {
                return Err(ConfigError::BeforeResponse(name));
            }
        }
        Ok(())
    }
}
