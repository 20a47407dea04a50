//! The forms that replies take.

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::QueryError;
use serde::Serialize;
use serde_json::json;

use crate::backend::Failure;
use crate::zone::Zone;

/// The page runs its own script and talks to its own origin, and nothing else.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; \
                           connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// An HTTP response.
#[allow(missing_docs)]
pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: Vec<u8>,
}

pub struct Fault {
    status: u16,
    message: String,
    allow: Option<&'static str>,
}

impl Fault {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), allow: None }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub fn no_route() -> Self {
        Self::new(404, "no such route")
    }

    pub fn method(allow: &'static str) -> Self {
        Self { allow: Some(allow), ..Self::new(405, format!("this route takes only {allow}")) }
    }

    /// `effect` says what that leaves undone.
    pub fn store(zone: &Zone, effect: &str) -> Self {
        Self::new(503, format!("the store of zone \"{}\" did not answer{effect}", zone.config.name))
    }

    /// What tells the caller of a failure in the zone's backend.
    pub fn of(zone: &Zone) -> impl Fn(Failure) -> Self {
        |failure| match failure {
            Failure::Full => Self::new(507, format!("zone \"{}\" has no room for the key", zone.config.name)),
            Failure::Unanswered => Self::store(zone, ""),
            Failure::OnlyHere => Self::store(zone, ", so until it does the change holds on this machine only"),
            Failure::Unknown => Self::store(zone, ", and may or may not have made the change"),
        }
    }
}

impl From<QueryError> for Fault {
    fn from(error: QueryError) -> Self {
        Self::bad(error.to_string())
    }
}

impl From<Fault> for Reply {
    fn from(fault: Fault) -> Self {
        let mut reply = Self { status: fault.status, ..json(&json!({ "error": fault.message })) };
        reply.headers.extend(fault.allow.map(|methods| ("Allow", methods)));
        reply
    }
}

pub fn text(content_type: &'static str, body: String) -> Reply {
    let headers = vec![("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")];
    Reply { status: 200, content_type, headers, body: body.into_bytes() }
}

pub fn json(value: &impl Serialize) -> Reply {
    text("application/json", serde_json::to_string_pretty(value).unwrap_or_default() + "\n")
}

/// With this status, nginx makes the body the `Location`.
pub fn redirect(path: Vec<u8>) -> Reply {
    Reply { status: 301, body: path, ..text("text/html", String::new()) }
}

pub fn page(html: &str) -> Reply {
    let mut reply = text("text/html; charset=utf-8", html.to_owned());
    reply.headers.push(("Content-Security-Policy", PAGE_POLICY));
    reply
}

/// To the millisecond, rounded up.
pub fn seconds(time: Nanos) -> f64 {
    time.ceil_millis() as f64 / 1000.0
}
