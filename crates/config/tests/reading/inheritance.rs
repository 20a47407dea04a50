//! What a location ends up with.

use limit_traffic_config::{Headers, LogLevel, Stage, StageSet, ZoneKind};
use limit_traffic_core::Mode;

use crate::host::{ZONES, last_location, load};

/// These are limits 0, 1 and 2.
const ABOVE: &str = "limit_traffic_count zone=quota; limit_traffic_req zone=rate; limit_traffic_conn busy 1;";
const EACH_KIND: &str = "limit_traffic_req zone=rate; limit_traffic_conn busy 1;
                         limit_traffic_count zone=quota; limit_traffic_rules zone=rules;";

fn applied(text: &str) -> Vec<usize> {
    last_location(&format!("{ABOVE} {text}")).limits.iter().map(|limit| limit.directive).collect()
}

#[test]
fn limits_are_inherited_in_the_order_of_their_kinds() {
    assert_eq!(applied("server { location / {} }"), [1, 2, 0]);
}

#[test]
fn a_limit_replaces_those_of_its_kind() {
    assert_eq!(applied("server { limit_traffic_req zone=other; location / {} }"), [3, 2, 0]);
}

#[test]
fn merging_replaces_only_the_same_zone_in_the_same_phase() {
    let merged = |own| applied(&format!("limit_traffic_inherit merge; server {{ limit_traffic_{own}; }}"));
    assert_eq!(merged("req zone=other"), [1, 3, 2, 0]);
    assert_eq!(merged("req zone=rate burst=1"), [3, 2, 0]);
    assert_eq!(merged("req zone=rate phase=rewrite"), [1, 3, 2, 0]);
    assert_eq!(merged("conn zone=busy max=2"), [1, 3, 0]);
    assert_eq!(merged("inherit on; limit_traffic_req zone=other"), [3, 2, 0]);
}

#[test]
fn off_drops_the_inherited_limits_of_its_kind() {
    assert_eq!(applied("server { limit_traffic_conn off; location / {} }"), [1, 0]);
    let own = "server { limit_traffic_inherit merge; limit_traffic_req off; limit_traffic_req zone=other; }";
    assert_eq!(applied(own), [3, 2, 0]);
}

#[test]
fn the_api_has_only_its_own_limits() {
    assert!(applied("location /api { limit_traffic_api; }").is_empty());
    assert_eq!(applied("location /api { limit_traffic_api; limit_traffic_req zone=other; if {} }"), [3]);
}

#[test]
fn only_an_inner_block_inherits_the_api() {
    let loaded = load("location /api { limit_traffic_api write=ON; if {} location /api/x {} }");
    let options = loaded.locations.iter().map(|one| one.api.as_ref().map(|api| (&*api.prefix, api.write, api.remote)));
    let api = Some((&b"/api"[..], true, false));
    assert_eq!(options.collect::<Vec<_>>(), [api, api, None]);
    assert!(loaded.config.has_api && !load(ZONES).config.has_api);
}

#[test]
fn settings_have_defaults() {
    let location = last_location("server { limit_traffic_req zone=rate; }");
    let limit = location.limits[0];
    assert_eq!((limit.status, limit.log_level, limit.mode), (503, LogLevel::Error, Mode::Enforce));
    assert_eq!(location.headers, Headers { retry_after: true, ..Headers::default() });
    assert_eq!(location.address_prefix, [32, 64]);
}

#[test]
fn a_setting_for_one_kind_leaves_the_others() {
    let kinds = [ZoneKind::Req, ZoneKind::Conn, ZoneKind::Count, ZoneKind::Rules];
    for kind in kinds {
        let own =
            ["status 429", "log_level WARN", "dry_run on"].map(|set| format!("limit_traffic_{}_{set};", kind.name()));
        let all = "limit_traffic_status 400; limit_traffic_log_level info; limit_traffic_dry_run off;";
        let location = last_location(&format!("{EACH_KIND} {} {all} server {{}}", own.concat()));
        let expected = kinds.map(|other| match other == kind {
            true => (429, LogLevel::Warn, Mode::Rehearse),
            false => (400, LogLevel::Info, Mode::Enforce),
        });
        let found = location.limits.iter().map(|limit| (limit.status, limit.log_level, limit.mode));
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_nearest_setting_wins_and_a_parameter_is_nearest() {
    let text = "limit_traffic_req_status 429; limit_traffic_req zone=rate; limit_traffic_dry_run on;
                limit_traffic_count zone=quota status=402 dry_run;
                server { limit_traffic_status 444; location / {} }";
    let found: Vec<_> = last_location(text).limits.iter().map(|limit| (limit.status, limit.mode)).collect();
    assert_eq!(found, [(444, Mode::Rehearse), (402, Mode::Trial)]);
}

#[test]
fn headers_and_prefixes_are_inherited_whole() {
    let none = Headers::default();
    for (words, headers) in [
        ("off", none),
        ("on", Headers { retry_after: true, x_ratelimit: true, ..none }),
        ("x_ratelimit_epoch draft10", Headers { x_ratelimit: true, epoch: true, draft: Some(['r', 't']), ..none }),
        ("retry_after draft12", Headers { retry_after: true, draft: Some(['a', 'w']), ..none }),
    ] {
        let above = "limit_traffic_headers x_ratelimit; limit_traffic_addr_prefix 24 48;";
        let location = last_location(&format!("{above} server {{ limit_traffic_headers {words}; location / {{}} }}"));
        assert_eq!((location.headers, location.address_prefix), (headers, [24, 48]), "{words}");
    }
}

#[test]
fn each_pair_of_stage_and_kind_has_its_own_bit() {
    let bits: Vec<_> =
        Stage::ALL.iter().flat_map(|stage| ZoneKind::ALL.map(|kind| StageSet::of(*stage, kind))).collect();
    for bit in &bits {
        assert_eq!(bits.iter().filter(|other| bit.overlaps(**other)).count(), 1);
    }
}

#[test]
fn either_spelling_of_conn_ends_both_unless_the_location_has_both() {
    let bits = |limits: &str| -> Vec<_> {
        let text = format!("limit_traffic_conn_zone $uri zone=second:1m; server {{ {limits} }}");
        last_location(&text).limits.iter().map(|limit| (limit.stage_bit, limit.ends)).collect()
    };
    let [_, rewrite, access, after_wait, _] = Stage::ALL.map(|stage| StageSet::of(stage, ZoneKind::Conn));
    let (ours, stock, both) =
        ("limit_traffic_conn zone=busy max=1;", "limit_traffic_conn second 1;", access | after_wait);
    assert_eq!(bits(ours), [(access, both)]);
    assert_eq!(bits(stock), [(after_wait, both)]);
    assert_eq!(bits(&format!("{ours} {stock}")), [(access, access), (after_wait, both)]);
    assert_eq!(bits("limit_traffic_conn zone=busy max=1 phase=rewrite;"), [(rewrite, rewrite)]);
}

#[test]
fn limits_on_connections_are_inherited_apart_and_end_at_the_server() {
    let accept = "limit_traffic_req zone=new phase=accept;";
    let applied = |text: &str| applied(&format!("limit_traffic_req_zone $remote_addr zone=new:1m rate=1r/s; {text}"));
    assert_eq!(applied(&format!("{accept} server {{ limit_traffic_req zone=rate; }}")), [3, 4, 2, 0]);
    assert_eq!(applied(&format!("server {{ {accept} }}")), [1, 3, 2, 0]);
    assert_eq!(applied(&format!("server {{ {accept} location / {{}} }}")), [1, 2, 0]);
    assert_eq!(applied(&format!("{accept} server {{ limit_traffic_req off; }}")), [2, 0]);
}

#[test]
fn a_ban_stands_beside_a_limit_of_its_zone_and_takes_its_settings() {
    let text = "limit_traffic_req_status 429; limit_traffic_ban zone=rate; server { limit_traffic_req zone=rate; }";
    let found: Vec<_> = last_location(text).limits.iter().map(|limit| (limit.directive, limit.status)).collect();
    assert_eq!(found, [(0, 429), (1, 429)]);
}
