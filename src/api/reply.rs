//! The forms that replies take.

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::QueryError;
use serde::Serialize;
use serde_json::{Value, json};

use super::steps::Pace;
use crate::nginx::{NoMemory, Parked, Reply};
use crate::zone::Zone;

/// The page runs its own script and talks to its own origin, and nothing else.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; \
                           connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// A reply, or `None` for a request that has been parked.
pub type Served = Result<Option<Reply>, Fault>;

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
        Self::new(503, format!("the store of zone \"{}\" did not answer{effect}", zone.name))
    }

    pub fn full(zone: &Zone) -> Self {
        Self::new(507, format!("zone \"{}\" has no room for the key", zone.name))
    }
}

impl From<QueryError> for Fault {
    fn from(error: QueryError) -> Self {
        Self::bad(error.to_string())
    }
}

impl From<NoMemory> for Fault {
    fn from(_: NoMemory) -> Self {
        Self::new(500, "out of memory")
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

/// The members of the object `head`, and then a list of any length with an item on each line.
pub async fn list(head: Value, name: &str, items: impl Iterator<Item = impl Serialize>) -> Reply {
    let (mut pace, head) = (Pace::start(), head.to_string());
    let mut reply = text("application/json", format!("{},\"{name}\":[", head.strip_suffix('}').unwrap_or(&head)));
    for (index, item) in items.enumerate() {
        reply.body.extend_from_slice(if index == 0 { b"\n" } else { b",\n" });
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut reply.body, &item);
        pace.keep().await;
    }
    reply.body.extend_from_slice(b"\n]}\n");
    reply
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

pub fn send(parked: &Parked, reply: Result<Reply, Fault>) {
    parked.reply(&reply.unwrap_or_else(Reply::from));
}

/// To the millisecond, rounded up.
pub fn seconds(time: Nanos) -> f64 {
    time.ceil_millis() as f64 / 1000.0
}
