//! What a request's path says about it.

use crate::text::{after, without_end};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    /// OpenAI's chat completions and completions.
    Completions,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    Converse,
    /// The path does not tell, so the body may be in any of the formats.
    Unknown,
}

impl Api {
    /// Whether a server at this path may read a part of `other`'s format.
    pub fn may_be(self, other: Api) -> bool {
        self == other || self == Api::Unknown
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reply {
    /// Nothing is generated, as for embeddings.
    NoOutput,
    Whole,
    Streamed,
    /// The body's `stream` decides, and this applies without it.
    ByBody {
        is_streamed: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Endpoint {
    pub api: Api,
    pub reply: Reply,
}

type Endings = [(&'static str, Api, Reply)];

const BY_BODY: Reply = Reply::ByBody { is_streamed: false };

/// What follows `/models/NAME`.
const GOOGLE: &Endings = &[
    (":generateContent", Api::Gemini, Reply::Whole),
    (":streamGenerateContent", Api::Gemini, Reply::Streamed),
    (":embedContent", Api::Gemini, Reply::NoOutput),
    (":batchEmbedContents", Api::Gemini, Reply::NoOutput),
    (":countTokens", Api::Gemini, Reply::NoOutput),
    (":predict", Api::Unknown, Reply::Whole),
    (":rawPredict", Api::Unknown, BY_BODY),
    (":streamRawPredict", Api::Unknown, Reply::Streamed),
];

/// What follows `/model/ID`.
const BEDROCK: &Endings = &[
    ("/converse", Api::Converse, Reply::Whole),
    ("/converse-stream", Api::Converse, Reply::Streamed),
    ("/invoke", Api::Unknown, Reply::Whole),
    ("/invoke-with-response-stream", Api::Unknown, Reply::Streamed),
];

const OTHERS: &Endings = &[
    ("/completions", Api::Completions, BY_BODY),
    ("/responses", Api::Responses, BY_BODY),
    ("/messages", Api::Anthropic, BY_BODY),
    ("/messages/count_tokens", Api::Anthropic, Reply::NoOutput),
    ("/api/chat", Api::Ollama, Reply::ByBody { is_streamed: true }),
    ("/api/generate", Api::Ollama, Reply::ByBody { is_streamed: true }),
    ("/embeddings", Api::Unknown, Reply::NoOutput),
    ("/embedding", Api::Unknown, Reply::NoOutput),
    ("/embed", Api::Unknown, Reply::NoOutput),
];

impl Endpoint {
    /// The endpoint at `path`, and the model if the path names it.
    pub fn at(mut path: &[u8]) -> (Endpoint, Option<&[u8]>) {
        while let [head @ .., b'/'] = path {
            path = head;
        }
        if let Some((endpoint, head)) = Self::ending(path, GOOGLE) {
            return (endpoint, head.rsplit(|byte| *byte == b'/').next());
        }
        // A Bedrock model may be an ARN, which has slashes of its own.
        if let Some((endpoint, model)) = after(path, "/model/").and_then(|tail| Self::ending(tail, BEDROCK)) {
            return (endpoint, Some(model));
        }
        let unknown = Endpoint { api: Api::Unknown, reply: BY_BODY };
        (Self::ending(path, OTHERS).map_or(unknown, |(endpoint, _)| endpoint), None)
    }

    fn ending<'p>(path: &'p [u8], endings: &Endings) -> Option<(Endpoint, &'p [u8])> {
        endings.iter().find_map(|&(end, api, reply)| Some((Endpoint { api, reply }, without_end(path, end)?)))
    }
}
