//! Which route a call is for.

use std::rc::Rc;

use limit_traffic_config::{Location, Word};
use limit_traffic_core::internal::Query;

use super::call::{ApiRequest, Call};
use super::reply::{self, Fault, Reply};
use super::steps::{Pace, Responder};
use super::{bans, gate, keys, metrics, zones};
use crate::engine::Engine;
use crate::zone::Zone;

/// One document, so that the page needs no further routes.
const PAGE: &str = concat!(
    include_str!("page/head.html"),
    "<style>\n",
    include_str!("page/style.css"),
    "</style>\n",
    include_str!("page/body.html"),
    "<script>\n\"use strict\";\n",
    include_str!("page/text.js"),
    include_str!("page/call.js"),
    include_str!("page/question.js"),
    include_str!("page/lookup.js"),
    include_str!("page/list.js"),
    include_str!("page/zone.js"),
    include_str!("page/poll.js"),
    "</script>\n",
);

/// Answers a request to a location with `limit_traffic_api`, at once or later.
pub fn serve_api(engine: &Rc<Engine>, location: &Location, request: &ApiRequest<'_>, responder: Box<dyn Responder>) {
    let (engine, pace) = (Rc::clone(engine), Pace::new(Rc::clone(&engine.runtime)));
    let target = Target::read(location, request);
    let work = route(engine, target, pace.clone());
    pace.run(Box::pin(async move { work.await.unwrap_or_else(Reply::from) }), responder);
}

/// What a call that has been let in asks for.
struct Target {
    method: Vec<u8>,
    prefix: Word,
    /// Relative to the location. `None` for the location's own path without its slash.
    path: Option<Vec<u8>>,
    args: Vec<u8>,
    address_prefix: [u8; 2],
    may_write: bool,
}

impl Target {
    fn read(location: &Location, request: &ApiRequest<'_>) -> Result<Self, Fault> {
        let api = location.api.as_ref().ok_or_else(Fault::no_route)?;
        let method = if request.method == b"HEAD" { b"GET" } else { request.method };
        gate::admit(request, api, method != b"GET")?;
        let path = match (request.variable)("uri").and_then(|uri| uri.strip_prefix(&*api.prefix)) {
            Some(path) if api.prefix.ends_with(b"/") => Some(path),
            Some([b'/', path @ ..]) => Some(path),
            Some([]) if method == b"GET" => None,
            _ => return Err(Fault::no_route()),
        };
        Ok(Self {
            method: method.into(),
            prefix: api.prefix.clone(),
            path: path.map(Vec::from),
            args: (request.variable)("args").unwrap_or_default().into(),
            address_prefix: location.address_prefix,
            may_write: api.write,
        })
    }
}

async fn route(engine: Rc<Engine>, target: Result<Target, Fault>, pace: Pace) -> Result<Reply, Fault> {
    let Target { method, prefix, path, args, address_prefix, may_write } = target?;
    // The page finds the routes by relative links.
    let Some(path) = path else { return Ok(reply::redirect([&*prefix, b"/"].concat())) };
    if let Some(path) = path.strip_prefix(b"v1/zones/").filter(|path| !path.is_empty()) {
        let (zone, part) = find_zone(&engine, path)?;
        return route_in_zone(Call { zone, query: Query::parse(&args)?, args, address_prefix, pace }, &method, part)
            .await;
    }
    match (&*path, &*method) {
        (b"", b"GET") => Ok(reply::page(PAGE)),
        (b"metrics", b"GET") => Ok(metrics::render(&engine, &pace).await),
        (b"v1/zones" | b"v1/zones/", b"GET") => Ok(zones::describe_all(&engine, may_write, &pace).await),
        (b"" | b"metrics" | b"v1/zones" | b"v1/zones/", _) => Err(Fault::method("GET, HEAD")),
        _ => Err(Fault::no_route()),
    }
}

/// The zone that a path begins with, and the rest. A zone's name may itself have a slash.
fn find_zone<'p>(engine: &Engine, path: &'p [u8]) -> Result<(Rc<Zone>, &'p [u8]), Fault> {
    let slash = path.iter().rposition(|byte| *byte == b'/').unwrap_or(path.len());
    let split_at = |end| Some((Rc::clone(engine.zone(&Word::new(&path[..end]))?), &path[end..]));
    let found = [path.len(), slash].into_iter().find_map(split_at);
    found.ok_or_else(|| Fault::new(404, format!("unknown zone \"{}\"", String::from_utf8_lossy(&path[..slash]))))
}

async fn route_in_zone(call: Call, method: &[u8], part: &[u8]) -> Result<Reply, Fault> {
    match (part, method) {
        (b"" | b"/", b"GET") => zones::show(call),
        (b"/top", b"GET") => zones::top(call).await,
        (b"/rules", b"GET") => zones::rules(call).await,
        (b"" | b"/" | b"/top" | b"/rules", _) => Err(Fault::method("GET, HEAD")),
        (b"/keys", b"GET") => keys::show(call).await,
        (b"/keys", b"DELETE") => keys::reset(call).await,
        (b"/keys", b"POST") => keys::charge(call).await,
        (b"/keys", _) => Err(Fault::method("GET, HEAD, POST, DELETE")),
        (b"/bans", b"GET") => bans::list(call).await,
        (b"/bans", b"PUT") => bans::impose(call).await,
        (b"/bans", b"DELETE") => bans::lift(call).await,
        (b"/bans", _) => Err(Fault::method("GET, HEAD, PUT, DELETE")),
        _ => Err(Fault::no_route()),
    }
}
