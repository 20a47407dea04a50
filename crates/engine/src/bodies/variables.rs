//! The variables that tell of bodies.

use limit_traffic_config::{FieldConfig, LlmVariable, Word};
use limit_traffic_scan::Usage;

use super::bill::{self, Reply, Source};
use super::reading::Bodies;
use crate::arena::{Arena, NoMemory};
use crate::host::Host;

impl<'r> Bodies<'r> {
    /// The value of a field's variable. `None` if the location has no such field.
    pub fn field(&self, variable: &Word, arena: impl Arena<'r>) -> Result<Option<&'r [u8]>, NoMemory> {
        let index_in = |fields: &[FieldConfig]| fields.iter().position(|field| field.variable == *variable);
        if let Some(index) = index_in(&self.config.request_fields) {
            return Ok(self.request_fields.get(index).map(|field| field.value()));
        }
        // A later value may take this one's place.
        let (index, response) = (index_in(&self.config.response_fields), self.response.borrow());
        let field = response.as_ref().zip(index).and_then(|(scanner, index)| scanner.fields().get(index));
        field.map(|field| arena.copy(field.value())).transpose()
    }

    /// `None` if it is unset.
    pub fn llm_variable(&self, variable: LlmVariable, host: impl Host<'r>) -> Result<Option<&'r [u8]>, NoMemory> {
        let Some(request) = self.llm else { return Ok(None) };
        let (source, usage) = match variable.is_of_request() {
            true => (Source::Estimated, Some(bill::estimate(request))),
            false => self.bill(host).unwrap_or((Source::None, None)),
        };
        let spend =
            |usage: Usage| if usage.total == 0 { Some(0) } else { self.prices.get().map(|prices| prices.of(usage)) };
        let number = match variable {
            LlmVariable::Model => return Ok(Some(request.model())),
            LlmVariable::Usage => return Ok(Some(source.name().as_bytes())),
            LlmVariable::Estimate | LlmVariable::Tokens => usage.map(|usage| usage.total),
            LlmVariable::EstimatedSpend | LlmVariable::Spend => usage.and_then(spend),
            LlmVariable::InputTokens => usage.map(|usage| usage.input),
            LlmVariable::OutputTokens => usage.map(|usage| usage.output),
            LlmVariable::CachedTokens => usage.map(|usage| usage.cached),
        };
        // A cost is read as nginx reads numbers.
        number.map(|number| host.arena().format(number.min(i64::MAX as u64))).transpose()
    }

    /// `None` unless the request is to an LLM.
    pub(crate) fn bill(&self, host: impl Host<'r>) -> Option<(Source, Option<Usage>)> {
        let response = self.response.borrow();
        let reply = match response.as_deref().filter(|_| self.has_response_bytes.get()) {
            Some(scanner) => Reply::Scanned(scanner),
            None if self.is_response_compressed.get() => Reply::Unreadable,
            None => Reply::Unseen,
        };
        self.llm.map(|request| bill::bill(request, self.status.get(), reply, host.attempts()))
    }
}
