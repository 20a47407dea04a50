//! What the directives that declare zones and stores yield.

use std::collections::HashSet;
use std::path::Path;

use limit_traffic_config::{DIRECTIVES, OnError, QuotaSpec, Value, ZoneKind, ZoneSpec};
use limit_traffic_core::internal::BanPolicy;
use limit_traffic_core::{Algorithm, Nanos, OnFull};

use crate::host::{ZONES, load};

#[test]
fn no_two_directives_share_a_name() {
    assert_eq!(DIRECTIVES.iter().map(|spec| spec.name).collect::<HashSet<_>>().len(), DIRECTIVES.len());
}

#[test]
fn the_host_hears_of_each_zone_in_order_and_of_each_text_once() {
    let loaded = load(&format!("{ZONES} limit_traffic_req zone=rate burst=$b cost=$uri settle=$b;"));
    let names = ["rate", "other", "busy", "quota", "rules"].map(String::from);
    assert_eq!(loaded.host.declared, names.into_iter().enumerate().collect::<Vec<_>>());
    let kinds: Vec<_> = loaded.config.zones.iter().map(|zone| zone.spec.kind()).collect();
    assert_eq!(kinds, [ZoneKind::Req, ZoneKind::Req, ZoneKind::Conn, ZoneKind::Count, ZoneKind::Rules]);

    assert_eq!(loaded.host.compiled, ["$uri", "$b"]);
    let limit = &loaded.config.limits[0];
    assert!(matches!(&limit.cost, Value::Variable(cost) if cost.id == 0));
    assert!(matches!(&limit.settle, Some(Value::Variable(settle)) if settle.id == 1));
}

#[test]
fn a_zone_has_defaults() {
    let zone = &load("\nlimit_traffic_count_zone $uri zone=z:32k limit=5 window=1m;").config.zones[0];
    assert_eq!((zone.size, zone.on_full, zone.ban, zone.lease, zone.top), (32768, OnFull::Evict, None, 0, 0));
    assert_eq!((&zone.store, &zone.state_file, zone.position.line), (&None, &None, 2));
    assert!(
        matches!(&zone.spec, ZoneSpec::Count { quota: QuotaSpec { quota, limit: None, .. }, .. } if quota.algorithm() == Algorithm::Fixed)
    );
    let written: Vec<_> = zone.written.iter().map(ToString::to_string).collect();
    assert_eq!(written, ["limit_traffic_count_zone", "zone=z:32k", "limit=5", "window=1m"]);
}

#[test]
fn of_a_repeated_option_the_last_counts() {
    let text = "limit_traffic_req_zone $uri top=x lease=9 zone=z:1m rate=1r/s on_full=allow top=7 store=s;
                limit_traffic_store s redis://127.0.0.1:1;";
    let zone = &load(text).config.zones[0];
    assert_eq!((zone.on_full, zone.lease, zone.top), (OnFull::Allow, 9, 7));
    assert!(zone.store.as_ref().unwrap().is("s"));
}

#[test]
fn refusals_count_within_the_ban_time_unless_another_is_given() {
    let [second, minute] = [1000, 60_000].map(Nanos::from_millis);
    for (options, after, within) in [("", 1, minute), ("ban_after=3", 3, minute), ("ban_after=3/1s", 3, second)] {
        let config = load(&format!("limit_traffic_conn_zone $uri zone=z:1m {options} ban=1m;")).config;
        assert_eq!(config.zones[0].ban, Some(BanPolicy { duration: minute, after, within }), "{options}");
    }
}

#[test]
fn only_a_key_that_is_an_address_is_listed_by_default() {
    for (key, top) in [("$binary_remote_addr", 100), ("${remote_addr}", 100), ("$remote_addr$uri", 0), ("$host", 0)] {
        assert_eq!(load(&format!("limit_traffic_conn_zone {key} zone=z:1m;")).config.zones[0].top, top, "{key}");
    }
}

#[test]
fn a_rules_zone_has_its_file_and_attributes() {
    let config = load("limit_traffic_rules_zone zone=z:1m file=r.json { path $uri; a.b-c_1 x; }").config;
    let ZoneSpec::Rules { file, attributes } = &config.zones[0].spec else { panic!() };
    assert_eq!(file, Path::new("/nowhere/conf/r.json"));
    let attributes: Vec<_> = attributes.iter().map(|one| format!("{}={}", one.name, one.value.text)).collect();
    assert_eq!(attributes, ["path=$uri", "a.b-c_1=x"]);
}

#[test]
fn a_store_has_a_prefix_and_a_policy() {
    let text = "limit_traffic_store a redis://127.0.0.1:1;
                limit_traffic_store b prefix=p: redis://127.0.0.1:1 redis://127.0.0.1:2 cluster on_error=reject;";
    let config = load(text).config;
    let stores: Vec<_> = config.stores.iter().map(|one| (&*one.name, one.client.prefix(), one.on_error)).collect();
    assert_eq!(stores, [(&b"a"[..], &b"lt:"[..], OnError::Local), (b"b", b"p:", OnError::Reject)]);
}

#[test]
fn thousands_of_limits_find_their_zones() {
    let limits: String = (0..5000).rev().map(|n| format!("limit_traffic_conn z{n} 1;")).collect();
    let zones: String = (0..5000).map(|n| format!("limit_traffic_conn_zone $uri zone=z{n}:1m;")).collect();
    let loaded = load(&format!("{limits} {zones} server {{ limit_traffic_inherit merge; {limits} }}"));
    let applied = loaded.locations[0].limits.iter().map(|limit| loaded.config.limits[limit.directive].zone);
    assert!(applied.eq((0..5000).rev()));
}
