//! What a location reads from bodies, and the form of its refusals.

use limit_traffic_scan::{FieldPath, LlmLimits};

use super::Value;
use crate::Word;

/// The variables that tell of an LLM call, after `limit_traffic_llm_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum LlmVariable {
    Model,
    Estimate,
    EstimatedSpend,
    Tokens,
    InputTokens,
    OutputTokens,
    CachedTokens,
    Spend,
    Usage,
}

impl LlmVariable {
    /// Each, after its whole name.
    pub const ALL: [(&str, Self); 9] = [
        ("limit_traffic_llm_model", Self::Model),
        ("limit_traffic_llm_estimate", Self::Estimate),
        ("limit_traffic_llm_estimated_spend", Self::EstimatedSpend),
        ("limit_traffic_llm_tokens", Self::Tokens),
        ("limit_traffic_llm_input_tokens", Self::InputTokens),
        ("limit_traffic_llm_output_tokens", Self::OutputTokens),
        ("limit_traffic_llm_cached_tokens", Self::CachedTokens),
        ("limit_traffic_llm_spend", Self::Spend),
        ("limit_traffic_llm_usage", Self::Usage),
    ];

    pub(crate) fn named(name: &Word) -> Option<Self> {
        Self::ALL.into_iter().find(|(known, _)| name.is(known)).map(|(_, variable)| variable)
    }

    /// Whether it comes from the request, and so is known before the reply.
    pub fn is_of_request(self) -> bool {
        matches!(self, Self::Model | Self::Estimate | Self::EstimatedSpend)
    }
}

/// A variable whose value is a field of a body.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct FieldConfig {
    /// In lower case, without its `$`.
    pub variable: Word,
    pub path: FieldPath,
}

/// What `limit_traffic_llm on` says.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct LlmConfig {
    pub default_output: u64,
    /// `u64::MAX` if there is none.
    pub max_output: u64,
    /// A stream that reports usage only if asked is asked.
    pub include_usage: bool,
}

impl LlmConfig {
    /// What bounds an estimate.
    pub fn limits(self) -> LlmLimits {
        LlmLimits { default_output: self.default_output, max_output: self.max_output }
    }
}

/// Units for a million tokens.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct PriceConfig {
    pub input: Value<u64>,
    pub output: Value<u64>,
    /// Without it, cached tokens cost what other input does.
    pub cached: Option<Value<u64>>,
}

/// All that a location reads from bodies.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct BodyConfig {
    pub request_fields: Vec<FieldConfig>,
    pub response_fields: Vec<FieldConfig>,
    pub llm: Option<LlmConfig>,
    pub prices: Option<PriceConfig>,
}

#[allow(missing_docs)]
impl BodyConfig {
    pub fn reads_request(&self) -> bool {
        self.llm.is_some() || !self.request_fields.is_empty()
    }

    pub fn reads_response(&self) -> bool {
        self.llm.is_some() || !self.response_fields.is_empty()
    }
}

/// What `limit_traffic_response` says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum RefusalForm {
    /// nginx's page for the status, or an `error_page`.
    #[default]
    Default,
    Problem,
    Llm,
    Grpc,
}
