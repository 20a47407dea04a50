//! The most output that a request asks for.

use crate::text::number;

/// The configured bounds on an estimate of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LlmLimits {
    /// The tokens assumed for each completion, if the request names no limit.
    pub default_output: u64,
    /// The most tokens assumed for each completion. `u64::MAX` is no bound.
    pub max_output: u64,
}

#[derive(Default)]
pub struct Output {
    /// The greatest limit that the API at this path knows.
    limit: Option<u64>,
    /// The greatest of the other limits. The server may ignore these, so they never lower an estimate.
    foreign_limit: u64,
    /// Some limit is negative, which means that there is none.
    is_unlimited: bool,
    choices: u64,
    prompts: u64,
}

impl Output {
    pub fn add_limit(&mut self, text: &[u8], is_known_to_api: bool) {
        let tokens = match number(text.trim_ascii()) {
            // Several servers take zero for a limit that is not set.
            Some(0.0) => return,
            Some(tokens) if tokens > 0.0 => tokens.ceil() as u64,
            Some(..0.0) => {
                self.is_unlimited = true;
                return;
            }
            // Text that we cannot read may mean any number.
            _ => u64::MAX,
        };
        if is_known_to_api {
            self.limit = self.limit.max(Some(tokens));
        } else {
            self.foreign_limit = self.foreign_limit.max(tokens);
        }
    }

    pub fn add_choices(&mut self, text: &[u8]) {
        self.choices = self.choices.max(number(text.trim_ascii()).map_or(u64::MAX, |choices| choices.ceil() as u64));
    }

    pub fn add_prompt(&mut self) {
        self.prompts += 1;
    }

    pub fn tokens(&self, limits: LlmLimits) -> u64 {
        let unlimited = if limits.max_output < u64::MAX { limits.max_output } else { limits.default_output };
        let named = self.limit.unwrap_or(limits.default_output).max(self.foreign_limit);
        let each = named.max(if self.is_unlimited { unlimited } else { 0 }).min(limits.max_output);
        each.saturating_mul(self.choices.max(1)).saturating_mul(self.prompts.max(1))
    }
}
