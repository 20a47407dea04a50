//! The exact paths at which replies have their usage and their generated text.

use super::usage::Figure;

/// What a value in a reply is.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Place {
    #[default]
    Other,
    /// A whole reply, or one event of a stream.
    Event,
    /// `type` or `error`, which an event that has only usage lacks.
    Notice,
    Usage,
    InputDetails,
    GeminiUsage,
    Count(Figure),
    /// An object that has the usage within it.
    Wrapper,
    /// Ollama's text, or the object in which OpenAI's responses stream their usage.
    Response,
    /// Ollama's message, or the one with which Anthropic starts a stream.
    Message,
    Choices,
    Choice,
    ChoiceDelta,
    /// A choice's whole message. Perplexity repeats it beside every delta.
    ChoiceMessage,
    /// A string or `true` here says that generation has ended.
    Finish,
    /// Generated text, or a list or object that has some.
    Generated,
    /// Reasoning under its other name. vLLM sends the same text under both.
    Reasoning,
    ReasoningContent,
    /// A tool's arguments, all of which is generated, names included.
    Arguments,
}

impl Place {
    /// The place of this list's elements.
    pub fn element(self) -> Place {
        match self {
            Place::Choices => Place::Choice,
            Place::Generated | Place::Arguments => self,
            _ => Place::Other,
        }
    }

    /// The place of this object's member.
    pub fn member(self, name: &[u8]) -> Place {
        use Place::*;
        match (self, name) {
            (Event | Wrapper | Response | Message, b"usage") => Usage,
            (Event, b"usageMetadata") => GeminiUsage,
            (Event, b"x_groq") => Wrapper,
            (Event, b"response") => Response,
            (Event, b"message") => Message,
            (Event, b"choices" | b"candidates") => Choices,
            (Event, b"delta" | b"content" | b"output" | b"thinking") => Generated,
            (Event, b"type" | b"error") => Notice,
            (Event, b"done" | b"stop") | (Choice, b"finish_reason" | b"finishReason") => Finish,
            (Event, b"prompt_eval_count" | b"tokens_evaluated") => Count(Figure::Prompt),
            (Event, b"eval_count" | b"tokens_predicted") => Count(Figure::Output),
            (Choice, b"delta") => ChoiceDelta,
            (Choice, b"message") => ChoiceMessage,
            (Choice, b"text" | b"content") => Generated,
            (Generated | Message | ChoiceDelta | ChoiceMessage, _) => Self::in_generated(name),
            (Arguments, _) => Arguments,
            (Usage, b"prompt_tokens_details" | b"input_tokens_details") => InputDetails,
            (Usage, _) => usage_figure(name).map_or(Other, Count),
            (InputDetails, b"cached_tokens") => Count(Figure::Cached),
            (GeminiUsage, _) => gemini_figure(name).map_or(Other, Count),
            _ => Other,
        }
    }

    fn in_generated(name: &[u8]) -> Place {
        match name {
            b"content" | b"text" | b"thinking" | b"refusal" | b"summary" | b"partial_json" | b"parts" | b"message" => {
                Place::Generated
            }
            b"tool_calls" | b"function" | b"function_call" | b"functionCall" | b"toolUse" => Place::Generated,
            b"reasoningContent" | b"reasoningText" | b"executableCode" | b"code" => Place::Generated,
            b"reasoning" => Place::Reasoning,
            b"reasoning_content" => Place::ReasoningContent,
            b"arguments" | b"args" | b"input" => Place::Arguments,
            _ => Place::Other,
        }
    }
}

fn usage_figure(name: &[u8]) -> Option<Figure> {
    Some(match name {
        b"prompt_tokens" => Figure::Prompt,
        b"input_tokens" | b"inputTokens" => Figure::Input,
        b"completion_tokens" | b"output_tokens" | b"outputTokens" => Figure::Output,
        b"total_tokens" | b"totalTokens" => Figure::Total,
        b"cache_read_input_tokens" | b"cacheReadInputTokens" => Figure::CacheRead,
        b"cache_creation_input_tokens" | b"cacheWriteInputTokens" => Figure::CacheWrite,
        b"prompt_cache_hit_tokens" | b"cached_tokens" | b"num_cached_tokens" => Figure::Cached,
        _ => return None,
    })
}

fn gemini_figure(name: &[u8]) -> Option<Figure> {
    Some(match name {
        b"promptTokenCount" => Figure::Prompt,
        b"toolUsePromptTokenCount" => Figure::ToolPrompt,
        b"cachedContentTokenCount" => Figure::Cached,
        b"candidatesTokenCount" => Figure::Output,
        b"thoughtsTokenCount" => Figure::Thoughts,
        b"totalTokenCount" => Figure::Total,
        _ => return None,
    })
}
