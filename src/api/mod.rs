//! `limit_traffic_api`: who may call it, and which route a call is for. `docs/openapi.json` describes the routes.

mod address;
mod ban_list;
pub mod ban_rule;
mod bans;
mod gate;
mod keys;
mod metrics;
mod reply;
mod steps;
mod subject;
mod zones;

use limit_traffic_core::internal::Query;

use crate::config::MainConf;
use crate::nginx::{self, Reply, Request};
use crate::zone::Zone;
use reply::{Fault, Served};

/// One document, so that the page needs no further routes.
const PAGE: &str = concat!(
    include_str!("page/head.html"),
    "<style>\n",
    include_str!("page/style.css"),
    "</style>\n",
    include_str!("page/body.html"),
    "<script>\n\"use strict\";\n",
    include_str!("page/text.js"),
    include_str!("page/list.js"),
    include_str!("page/zone.js"),
    include_str!("page/poll.js"),
    "</script>\n",
);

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
    let method = match request.method() {
        b"HEAD" => b"GET",
        method => method,
    };
    gate::admit(request, &api, method != b"GET")?;

    let path = request.variable("uri").and_then(|uri| uri.strip_prefix(api.prefix.0)).ok_or_else(Fault::no_route)?;
    let path = match path {
        _ if api.prefix.0.ends_with(b"/") => path,
        [b'/', path @ ..] => path,
        // The page finds the routes by relative links.
        [] if method == b"GET" => return Ok(Some(reply::redirect([api.prefix.0, b"/"].concat()))),
        _ => return Err(Fault::no_route()),
    };
    if let Some(path) = path.strip_prefix(b"v1/zones/").filter(|path| !path.is_empty()) {
        let (zone, part) = find_zone(main, path)?;
        let query = Query::parse(request.variable("args").unwrap_or_default())?;
        return route_in_zone(Call { request, query }, method, zone, part);
    }
    match (path, method) {
        (b"", b"GET") => Ok(Some(reply::page(PAGE))),
        (b"metrics", b"GET") => steps::answer(request, metrics::render(main)),
        (b"v1/zones" | b"v1/zones/", b"GET") => steps::answer(request, zones::describe_all(main)),
        (b"" | b"metrics" | b"v1/zones" | b"v1/zones/", _) => Err(Fault::method("GET, HEAD")),
        _ => Err(Fault::no_route()),
    }
}

/// The zone that a path begins with, and the rest. A zone's name may itself have a slash.
fn find_zone<'p>(main: &MainConf, path: &'p [u8]) -> Result<(&'static Zone, &'p [u8]), Fault> {
    let slash = path.iter().rposition(|byte| *byte == b'/').unwrap_or(path.len());
    let found = [path.len(), slash].into_iter().find_map(|end| Some((main.zone(&path[..end])?, &path[end..])));
    found.ok_or_else(|| Fault::new(404, format!("unknown zone \"{}\"", String::from_utf8_lossy(&path[..slash]))))
}

fn route_in_zone(mut call: Call<'_>, method: &[u8], zone: &'static Zone, part: &[u8]) -> Served {
    match (part, method) {
        (b"" | b"/", b"GET") => zones::show(&mut call, zone),
        (b"/top", b"GET") => zones::top(&mut call, zone),
        (b"/rules", b"GET") => zones::rules(&mut call, zone),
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
