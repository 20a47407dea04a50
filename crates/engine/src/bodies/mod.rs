//! What is read from the bodies of a request and its response: fields, and an LLM call's tokens.

mod bill;
mod prices;
mod reading;
mod variables;

pub use bill::LlmCalls;
pub use reading::{Bodies, BodyFault, Editing, RequestScan};
