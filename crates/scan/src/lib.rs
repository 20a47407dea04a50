//! Reads fields and LLM token counts from the bodies of requests and replies.
//!
//! A scanner takes its input in pieces that may be split anywhere. It never allocates or panics,
//! its size is fixed, and it needs no `Drop`.
//!
//! ```
//! use limit_traffic_scan::{Field, FieldPath, LONGEST_FIELD, ResponseScanner};
//!
//! let path = FieldPath::parse(b"model").unwrap();
//! let mut room = [0; LONGEST_FIELD];
//! let mut fields = [Field::new(&path, &mut room)];
//! let mut scanner = ResponseScanner::new(&mut fields, true, b"application/json");
//! scanner.feed(br#"{"model":"small","usage":{"prompt_tok"#);
//! scanner.feed(br#"ens":7,"completion_tokens":5}}"#);
//! assert_eq!(scanner.fields()[0].value(), b"small");
//! assert_eq!(scanner.usage().unwrap().total, 12);
//! ```

#![forbid(unsafe_code)]

mod buffer;
mod field;
mod json;
mod request;
mod response;
mod text;

pub use field::{Field, FieldPath, LONGEST_FIELD, MOST_FIELDS, PATH_FORM};
pub use json::DEEPEST;
pub use request::{ATTACHMENT_TOKENS, BadBody, Edit, LlmLimits, LlmRequest, RequestHead, RequestScanner};
pub use response::{MOST_HELD, ResponseScanner, Usage};

const _: () = {
    assert!(size_of::<RequestScanner>() < 4096 && !std::mem::needs_drop::<RequestScanner>());
    assert!(size_of::<ResponseScanner>() < 8192 && !std::mem::needs_drop::<ResponseScanner>());
};
