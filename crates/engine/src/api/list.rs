//! JSON lists of any length.

use serde::Serialize;
use serde_json::Value;

use super::reply::{self, Reply};
use super::steps::Pace;

/// The members of the object `head`, and then a list with an item on each line.
pub async fn list(pace: &Pace, head: Value, name: &str, items: impl Iterator<Item = impl Serialize>) -> Reply {
    let head = head.to_string();
    let mut reply =
        reply::text("application/json", format!("{},\"{name}\":[", head.strip_suffix('}').unwrap_or(&head)));
    for (index, item) in items.enumerate() {
        reply.body.extend_from_slice(if index == 0 { b"\n" } else { b",\n" });
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut reply.body, &item);
        pace.keep().await;
    }
    reply.body.extend_from_slice(b"\n]}\n");
    reply
}
