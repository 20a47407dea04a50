//! Reads a request's body. A client must not be able to show us one value and the upstream
//! another, so whatever two servers could read differently is refused.

mod api;
mod attachment;
mod bad_body;
mod edit;
mod form;
mod llm;
mod names;
mod output;
mod places;
mod prompt;
mod reader;
mod scanner;
mod settings;
mod sniff;

pub use attachment::ATTACHMENT_TOKENS;
pub use bad_body::BadBody;
pub use edit::Edit;
pub use llm::LlmRequest;
pub use output::LlmLimits;
pub use scanner::{RequestHead, RequestScanner};
