//! What limits do on the log's clock, and what the report says of it.

use serde_json::json;

use crate::run::{Files, TIMED, assert_has, timed};

/// One client's requests, each as its arrival and its duration.
fn replay(configuration: &str, requests: &[(u64, u64)]) -> Files {
    let log: String = requests.iter().map(|(at, duration)| timed("10.0.0.1", *at, *duration, "/")).collect();
    Files::new(&format!("{TIMED}{configuration}"), log)
}

#[test]
fn a_rate_delays_and_refuses() {
    let limits = "limit_req_zone $binary_remote_addr zone=z:1m rate=2r/s; limit_req zone=z burst=2;";
    let files = replay(limits, &[(0, 0), (0, 0), (0, 0), (499, 0), (500, 0), (2000, 0)]);
    assert_eq!(files.verdicts(), "PDDRDP");
    let zone = &files.report()["zones"]["z"];
    assert_eq!(
        json!([zone["passed"], zone["delayed"], zone["rejected"], zone["longest_delay"]]),
        json!([2, 3, 1, 1.0])
    );
    assert_eq!(json!([zone["worst_hit"][0]["key"], zone["worst_hit"][0]["paths"]]), json!(["10.0.0.1", ["/"]]));
}

#[test]
fn an_address_is_shown_as_one_after_a_map() {
    let limits = "map $uri $inner { default $binary_remote_addr; } map $uri $key { default $inner; /a $key; }
        limit_req_zone $key zone=z:1m rate=1r/s; limit_req zone=z;";
    assert_eq!(replay(limits, &[(0, 0), (0, 0)]).report()["zones"]["z"]["worst_hit"][0]["key"], "10.0.0.1");
}

#[test]
fn requests_count_in_order_of_arrival() {
    let limits = "limit_conn_zone $remote_addr zone=z:1m; limit_conn z 1;";
    assert_eq!(replay(limits, &[(100, 50), (900, 0), (0, 1000), (1001, 5)]).verdicts(), "RRPP");
}

#[test]
fn a_queue_serves_its_waiters_in_time() {
    let limits = "limit_traffic_conn_zone x zone=z:1m; limit_traffic_conn zone=z max=1 queue=2 queue_timeout=1500ms;";
    assert_eq!(replay(limits, &[(0, 1000), (1, 1000), (2, 1000), (3, 1000), (2100, 1)]).verdicts(), "PDRRP");
}

#[test]
fn a_ban_lasts_its_time() {
    let limits = "limit_traffic_req_zone $remote_addr zone=z:1m rate=1r/s ban=1m; limit_traffic_req zone=z;";
    let files = replay(limits, &[(0, 0), (1, 0), (30_000, 0), (61_000, 0)]);
    assert_eq!(files.verdicts(), "PRRP");
    assert_eq!(files.report()["zones"]["z"]["worst_hit"][0]["banned"], true);
}

#[test]
fn a_store_is_local_and_a_window_follows_the_logs_calendar() {
    let limits = "
        limit_traffic_store s redis://127.0.0.1:1;
        limit_traffic_count_zone $remote_addr zone=z:1m limit=1 window=1d algorithm=aligned store=s;
        limit_traffic_count zone=z;";
    let midnight = (86_400 - crate::run::START % 86_400) * 1000;
    assert_eq!(replay(limits, &[(0, 0), (midnight - 1, 0), (midnight, 0)]).verdicts(), "PRP");
}

#[test]
fn a_cost_is_settled_from_the_log() {
    let limits = "
        log_format tokens '$msec $upstream_http_x_tokens';
        limit_traffic_count_zone all zone=z:1m limit=100 window=1h;
        limit_traffic_count zone=z settle=$upstream_http_x_tokens;";
    assert_eq!(Files::new(limits, "10.1 60\n10.2 39\n10.3 1\n10.4 1\n").verdicts(), "PPPR");
}

#[test]
fn whole_seconds_are_spread_and_also_come_at_once() {
    let line = "10.0.0.1 - - [01/May/2026:10:00:00 +0000] \"GET / HTTP/1.1\" 200 1\n";
    let limits = "limit_req_zone $remote_addr zone=z:1m rate=5r/s; limit_req zone=z;";
    let zone = &Files::new(limits, line.repeat(5)).report()["zones"]["z"];
    assert_eq!(json!([zone["rejected"], zone["worst_case"]["rejected"]]), json!([0, 4]));
}

#[test]
fn the_size_follows_the_keys_that_are_live_at_once() {
    let log: String = (0..60_000).map(|it| timed(&format!("10.0.{}.{}", it >> 8, it & 255), it * 10, 0, "/")).collect();
    let limits = "limit_traffic_count_zone $remote_addr zone=z:32k limit=1 window=100s; limit_traffic_count zone=z;";
    let files = Files::new(&format!("{TIMED}{limits}"), log);
    let zone = &files.report()["zones"]["z"];
    assert!((320_000..330_000).contains(&zone["size_needed"].as_u64().unwrap()), "{zone}");
    assert!((58_000..62_000).contains(&zone["clients"].as_u64().unwrap()), "{zone}");
    assert_has(files.output("replay -c nginx.conf access.log"), "so 32k is too small");
}

#[test]
fn what_a_log_cannot_show_is_named() {
    let cases = [
        ("limit_traffic_bandwidth_zone x zone=z:1m rate=1m;", "limit_traffic_bandwidth zone=z;", "how fast a client"),
        ("limit_traffic_conn_zone $remote_addr zone=z:1m;", "limit_traffic_conn zone=z max=1 phase=accept;", "accept"),
        ("limit_traffic_conn_zone x zone=z:1m;", "limit_traffic_conn zone=z max=auto;", "max=auto"),
        ("limit_req_zone $http_x_key zone=z:1m rate=1r/s;", "limit_req zone=z;", "the log lacks $http_x_key"),
        ("js_set $k a.b; limit_req_zone $k zone=z:1m rate=1r/s;", "limit_req zone=z;", "js_set"),
        ("limit_req_zone $uri zone=z:1m rate=1r/s;", "location @app { limit_req zone=z; }", "try_files"),
    ];
    for (zone, limit, cause) in cases {
        let files = replay(&format!("{zone}\n{limit}"), &[(0, 0), (0, 0)]);
        let report = files.report();
        assert_eq!(report["zones"], json!({}));
        assert_eq!(report["not_replayed"][0]["position"], "nginx.conf:2");
        assert_has(&report["not_replayed"][0]["reason"], cause);
        assert_has(files.run("replay -c nginx.conf --verdicts access.log").errors, cause);
    }
}

#[test]
fn a_logs_text_cannot_control_a_terminal() {
    let line = "10.0.0.1 - - [01/May/2026:10:00:00 +0000] \"GET / HTTP/1.1\" 200 1 \"-\" \"a\\x1B[2J\\x0Ab\"\n";
    let files = Files::new("limit_req_zone $remote_addr zone=z:1m rate=1r/s; limit_req zone=z;", line.repeat(2));
    assert_has(files.output("replay -c nginx.conf access.log"), r"a\u{1b}[2J\nb");
}
