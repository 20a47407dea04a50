//! `limit_traffic_api`: who may call it, and which route a call is for. `docs/openapi.json` describes the routes.

mod bans;
mod gate;
mod keys;
mod metrics;
mod reply;
mod subject;
mod zones;

use limit_traffic_core::internal::Query;

use crate::config::MainConf;
use crate::nginx::{self, Reply, Request};
use crate::zone::Zone;
use reply::{Fault, Served};

const PAGE: &str = include_str!("page.html");

/// A call that has been let in.
struct Call<'r> {
    request: Request<'r>,
    query: Query,
}

/// `None` if the request is parked until its reply is ready.
pub fn serve(request: Request<'_>) -> Option<Reply> {
    route(request).unwrap_or_else(|fault| Some(fault.into()))
}

fn route(request: Request<'_>) -> Served {
    let (api, main) = request.location().api.zip(nginx::running_conf()).ok_or_else(Fault::no_route)?;
    let method = match request.variable("request_method").unwrap_or_default() {
        b"HEAD" => b"GET",
        method => method,
    };
    gate::admit(request, &api, method != b"GET")?;

    let path = request.variable("uri").and_then(|uri| uri.strip_prefix(api.prefix.0)).ok_or_else(Fault::no_route)?;
    let path = path.strip_prefix(b"/").unwrap_or(path);
    if let Some(path) = path.strip_prefix(b"v1/zones/").filter(|path| !path.is_empty()) {
        let (zone, part) = find_zone(main, path)?;
        let query = Query::parse(request.variable("args").unwrap_or_default())?;
        return route_in_zone(Call { request, query }, method, zone, part);
    }
    let reply = match path {
        b"" => |_| reply::page(PAGE),
        b"metrics" => |main| reply::text("text/plain; version=0.0.4; charset=utf-8", metrics::render(main)),
        b"v1/zones" | b"v1/zones/" => |main| reply::json(&zones::describe_all(main)),
        _ => return Err(Fault::no_route()),
    };
    if method == b"GET" { Ok(Some(reply(main))) } else { Err(Fault::method("GET, HEAD")) }
}

/// The zone that a path begins with, and the rest. A zone's name may itself have a slash.
fn find_zone<'p>(main: &MainConf, path: &'p [u8]) -> Result<(&'static Zone, &'p [u8]), Fault> {
    let slash = path.iter().rposition(|byte| *byte == b'/').unwrap_or(path.len());
    let found = [path.len(), slash].into_iter().find_map(|end| Some((main.zone(&path[..end])?, &path[end..])));
    found.ok_or_else(|| Fault::new(404, format!("unknown zone \"{}\"", String::from_utf8_lossy(&path[..slash]))))
}

fn route_in_zone(mut call: Call<'_>, method: &[u8], zone: &'static Zone, part: &[u8]) -> Served {
    let read = |mut call: Call<'_>, describe: fn(&Zone) -> Result<Reply, Fault>| {
        call.query.finish()?;
        describe(zone).map(Some)
    };
    match (part, method) {
        (b"" | b"/", b"GET") => read(call, |zone| Ok(reply::json(&zones::describe(zone)))),
        (b"/top", b"GET") => read(call, |zone| Ok(zones::top(zone))),
        (b"/rules", b"GET") => read(call, zones::rules),
        (b"" | b"/" | b"/top" | b"/rules", _) => Err(Fault::method("GET, HEAD")),
        (b"/keys", b"GET") => keys::show(&mut call, zone),
        (b"/keys", b"DELETE") => keys::reset(&mut call, zone),
        (b"/keys", b"POST") => keys::charge(&mut call, zone),
        (b"/keys", _) => Err(Fault::method("GET, HEAD, POST, DELETE")),
        (b"/bans", b"GET") => bans::list(&mut call, zone),
        (b"/bans", b"PUT") => bans::impose(&mut call, zone),
        (b"/bans", b"DELETE") => bans::lift(&mut call, zone),
        (b"/bans", _) => Err(Fault::method("GET, HEAD, PUT, DELETE")),
        _ => Err(Fault::no_route()),
    }
}
