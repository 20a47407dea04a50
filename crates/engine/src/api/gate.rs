//! Who may call the API.

use std::net::IpAddr;

use limit_traffic_config::ApiOptions;

use super::call::ApiRequest;
use super::reply::Fault;

pub fn admit(request: &ApiRequest<'_>, api: &ApiOptions, writes: bool) -> Result<(), Fault> {
    let refuse = |reason: &str| Err(Fault::new(403, reason));
    if !api.remote && !is_local(request) {
        return refuse("only callers on this machine, and through no proxy, are answered without remote=on");
    }
    if writes && !api.write {
        return refuse("the API is read-only without write=on");
    }
    // Any page that an operator's browser shows could otherwise send a form here.
    if writes && is_cross_site(request) {
        return refuse("a page of another site may not change limits");
    }
    Ok(())
}

fn is_cross_site(request: &ApiRequest<'_>) -> bool {
    match ((request.variable)("http_sec_fetch_site"), (request.variable)("http_origin")) {
        (Some(site), _) => !matches!(site, b"same-origin" | b"none"),
        // Over plain HTTP, browsers send the first only to loopback.
        (None, Some(origin)) => origin.splitn(3, |byte| *byte == b'/').nth(2) != (request.variable)("http_host"),
        (None, None) => false,
    }
}

fn is_local(request: &ApiRequest<'_>) -> bool {
    // Not `$remote_addr`, which keeps its old value if something has read it before realip.
    let client = request.client;
    let others = ["realip_remote_addr", "proxy_protocol_addr"].into_iter().filter_map(|name| (request.variable)(name));
    others.chain([client]).all(is_own_address)
        && ["http_forwarded", "http_x_forwarded_for"].iter().all(|name| (request.variable)(name).is_none())
}

fn is_own_address(text: &[u8]) -> bool {
    let address = str::from_utf8(text).ok().and_then(|text| text.parse::<IpAddr>().ok());
    text.starts_with(b"unix:") || address.is_some_and(|address| address.to_canonical().is_loopback())
}
