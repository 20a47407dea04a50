//! The members of an LLM request that say how to answer it.

use super::api::Api;
use super::bad_body::BadBody;
use super::names::is_named;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Setting {
    #[default]
    None,
    Body,
    Model,
    Stream,
    StreamOptions,
    IncludeUsage,
    /// The prompt of a completion, which may be a list of them.
    Prompt,
    GenerationConfig,
    OllamaOptions,
    InferenceConfig,
    /// A limit on output, and the APIs that know it.
    Limit(&'static [Api]),
    /// A lower bound on output.
    Minimum,
    Choices,
}

/// Each setting's parent and name.
const SETTINGS: [(Setting, &str, Setting); 23] = {
    use Setting::*;
    [
        (Body, "model", Model),
        (Body, "stream", Stream),
        (Body, "stream_options", StreamOptions),
        (StreamOptions, "include_usage", IncludeUsage),
        (Body, "prompt", Prompt),
        (Body, "max_tokens", Limit(&[Api::Completions, Api::Anthropic])),
        (Body, "max_completion_tokens", Limit(&[Api::Completions])),
        (Body, "max_output_tokens", Limit(&[Api::Responses])),
        (Body, "n_predict", Limit(&[])),
        (Body, "min_tokens", Minimum),
        (Body, "n", Choices),
        (Body, "best_of", Choices),
        (Body, "n_cmpl", Choices),
        (Body, "generationConfig", GenerationConfig),
        (Body, "generation_config", GenerationConfig),
        (GenerationConfig, "maxOutputTokens", Limit(&[Api::Gemini])),
        (GenerationConfig, "max_output_tokens", Limit(&[Api::Gemini])),
        (GenerationConfig, "candidateCount", Choices),
        (GenerationConfig, "candidate_count", Choices),
        (Body, "options", OllamaOptions),
        (OllamaOptions, "num_predict", Limit(&[Api::Ollama])),
        (Body, "inferenceConfig", InferenceConfig),
        (InferenceConfig, "maxTokens", Limit(&[Api::Converse])),
    ]
};

/// The settings that a body has shown so far.
#[derive(Default)]
pub struct SeenSettings([bool; SETTINGS.len()]);

impl SeenSettings {
    /// What the member of `parent` called `name` sets.
    pub fn add(&mut self, parent: Setting, name: &[u8]) -> Result<Setting, BadBody> {
        if parent == Setting::None {
            return Ok(Setting::None);
        }
        let mut found = Ok(Setting::None);
        for ((own_parent, own_name, setting), is_seen) in SETTINGS.iter().zip(&mut self.0) {
            if *own_parent == parent && is_named(name, own_name)? {
                found = if std::mem::replace(is_seen, true) { Err(BadBody::Repeated) } else { Ok(*setting) };
                break;
            }
        }
        // Gemini takes either spelling for the same member, so the two together are a repeat.
        let is_spelled_twice = |setting: Setting| {
            let spellings =
                SETTINGS.iter().zip(self.0).filter(|(row, is_seen)| *is_seen && row.0 == parent && row.2 == setting);
            (parent == Setting::GenerationConfig || setting == Setting::GenerationConfig) && spellings.count() > 1
        };
        found.and_then(|setting| if is_spelled_twice(setting) { Err(BadBody::Repeated) } else { Ok(setting) })
    }
}
