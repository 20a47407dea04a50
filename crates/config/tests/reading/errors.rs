//! Each mistake's message and position.

use crate::host::{ZONES, error};

/// Each row of `table` is a directive without its `limit_traffic_`, and on the next line the error.
#[track_caller]
fn check(table: &str) {
    let lines: Vec<_> = table.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    for row in lines.chunks(2) {
        let end = if row[0].ends_with('}') { "" } else { ";" };
        let text = format!("{ZONES}\nlimit_traffic_{}{end}\nlimit_traffic_store last redis://127.0.0.1:1;", row[0]);
        assert_eq!(error(&text), format!("{} in test.conf:2", row[1]), "{}", row[0]);
    }
}

#[test]
fn zones() {
    check(
        r#"
        conn_zone zone=z:1m
            invalid number of arguments in "limit_traffic_conn_zone" directive
        conn_zone zone=z:1m $uri
            invalid key "zone=z:1m", it must be before the parameters
        conn_zone $uri top=1
            "limit_traffic_conn_zone" must have "zone" parameter
        conn_zone $uri zone=z:1m rate=1r/s
            invalid parameter "rate=1r/s"
        conn_zone $uri zone=z
            invalid zone size "zone=z"
        conn_zone $uri zone=:1m
            invalid zone name "zone=:1m"
        conn_zone $uri zone=z:32767
            zone "zone=z:32767" is too small
        conn_zone $host zone=rate:1m
            limit_traffic_conn_zone "rate" is already bound to key "$uri"
        conn_zone $uri zone=rules:1m
            zone "rules" is already declared
        conn_zone $uri zone=z:1m on_full=drop
            invalid policy "on_full=drop", it must be "evict", "reject" or "allow"
        conn_zone $uri zone=z:1m ban=2y
            invalid ban time "ban=2y", it must be a time from 1ms to 1y
        conn_zone $uri zone=z:1m ban_after=3
            "ban_after=3" needs the "ban" parameter
        conn_zone $uri zone=z:1m ban=1h ban_after=3/
            invalid value "ban_after=3/", it must be a number of refusals, or a number and a time such as "10/1m"
        conn_zone $uri zone=z:1m top=1001
            invalid number of keys "top=1001", it must be from 0 to 1000
        conn_zone $uri zone=z:1m store=none
            unknown store "none"
        req_zone $uri zone=z:1m
            "limit_traffic_req_zone" must have "rate" parameter
        req_zone $uri zone=z:1m rate=fast
            invalid rate "rate=fast"
        req_zone $uri zone=z:1m rate=1r/s lease=5
            "lease=5" needs the "store" parameter
        req_zone $uri zone=z:1m rate=1r/s store=last lease=0
            invalid lease "lease=0", it must be from 1 to 1000000000
        req_zone $uri zone=z:1m rate=1r/s state_file=directory/
            invalid file name "state_file=directory/"
        count_zone $uri zone=z:1m limit=1
            "limit_traffic_count_zone" must have "window" parameter
        count_zone $uri zone=z:1m limit=50000000001 window=1s
            invalid limit "limit=50000000001", it must be from 0 to 50000000000
        count_zone $uri zone=z:1m limit=1001 window=1s algorithm=log
            invalid limit "limit=1001", it must be from 0 to 1000 with "log"
        count_zone $uri zone=z:1m limit=1 window=1s algorithm=magic
            invalid algorithm "algorithm=magic", it must be "fixed", "aligned", "sliding" or "log"
        rules_zone zone=z:1m file=$host {}
            invalid file name "file=$host"
        "#,
    );
}

#[test]
fn limits() {
    check(
        r#"
        req burst=1
            "limit_traffic_req" must have "zone" parameter
        req zone=none
            unknown zone "none"
        req zone=busy
            "limit_traffic_req" cannot use zone "busy", which is declared by "limit_traffic_conn_zone"
        req zone=rate max=1
            invalid parameter "max=1"
        req zone=rate dry_run=no
            invalid value "dry_run=no", it must be "on", "off" or text with a variable
        req zone=rate delay=$d
            invalid delay value "delay=$d"
        req zone=rate phase=log
            invalid phase "phase=log", it must be "accept", "access", "precontent" or "rewrite"
        req zone=rate status=600
            invalid status "status=600", it must be between 400 and 599
        req off; limit_traffic_req off
            "limit_traffic_req" directive is duplicate
        conn zone=busy
            "limit_traffic_conn" must have "max" parameter
        conn zone=busy max=1000001
            invalid number of connections "max=1000001"
        conn busy 0
            invalid number of connections "0"
        conn zone=busy max=1 burst=unlimited
            invalid burst value "burst=unlimited"
        conn busy 1; limit_traffic_conn zone=busy max=1
            "limit_traffic_conn" directive is duplicate for zone "busy"
        count zone=quota burst=1
            invalid parameter "burst=1"
        count zone=quota settle=9223372036854775808
            invalid cost "settle=9223372036854775808"
        "#,
    );
}

#[test]
fn settings() {
    check(
        r#"
        status 399
            invalid value "399" in "limit_traffic_status" directive, it must be between 400 and 599
        status 429 503
            invalid number of arguments in "limit_traffic_status" directive
        req_status 429; limit_traffic_req_status 429
            "limit_traffic_req_status" directive is duplicate
        log_level debug
            invalid value "debug" in "limit_traffic_log_level" directive, it must be "info", "notice", "warn" or "error"
        dry_run maybe
            invalid value "maybe" in "limit_traffic_dry_run" directive, it must be "on" or "off"
        inherit always
            invalid value "always" in "limit_traffic_inherit" directive, it must be "on" or "merge"
        addr_prefix 32 129
            invalid value "129" in "limit_traffic_addr_prefix" directive, it must be from 0 to 128
        headers draft12 draft10
            "draft10" cannot be used with "draft12"
        nothing on
            unknown directive "limit_traffic_nothing"
        "#,
    );
    let form = r#""on", "off", or some of "retry_after", "x_ratelimit", "x_ratelimit_epoch", "draft10" and "draft12""#;
    check(&format!(
        "headers on draft12\ninvalid value \"on\" in \"limit_traffic_headers\" directive, it must be {form}"
    ));
}

#[test]
fn stores_whose_passwords_are_never_quoted() {
    check(
        r#"
        store redis://:secret@127.0.0.1
            "limit_traffic_store" must have "name" parameter
        store s
            store "s" needs a URL
        store s redis://127.0.0.1; limit_traffic_store s redis://127.0.0.1
            store "s" is already declared
        store s redis://127.0.0.1 password=secret
            invalid parameter "password="
        store s redis://127.0.0.1 cluster sentinel=m
            "cluster" cannot be used with "sentinel=m"
        store s redis://127.0.0.1 sentinel=
            invalid master name "sentinel="
        store s redis://127.0.0.1 timeout=61s
            invalid timeout "timeout=61s", it must be a time from 1ms to 1m
        store s redis://127.0.0.1 prefix=$host
            invalid prefix "prefix=$host", it must be without braces or variables
        store s redis://127.0.0.1 on_error=deny
            invalid policy "on_error=deny", it must be "local", "allow" or "reject"
        store s rediss://127.0.0.1 cert_file=c
            "cert_file=c" needs the "key_file" parameter
        store s rediss://127.0.0.1 ca_file=c
            cannot read "/nowhere/conf/c" (No such file or directory (os error 2))
        "#,
    );
}

#[test]
fn conflicts() {
    let conn = ("conn_zone $uri", "conn max=1");
    let count = ("count_zone $uri limit=1 window=1s", "count");
    let req = ("req_zone $uri rate=1r/s", "req");
    for ((zone, limit), in_zone, in_limit, one, other) in [
        (conn, "", "cost=2", "cost=2", "limit_traffic_conn_zone"),
        (conn, "", "settle=$s", "settle=$s", "limit_traffic_conn_zone"),
        (conn, "state_file=f", "", "state_file=f", "limit_traffic_conn_zone"),
        (conn, "store=last lease=5", "", "lease=5", "limit_traffic_conn_zone"),
        (count, "algorithm=log", "cost=2", "cost=2", "algorithm=log"),
        (count, "algorithm=log", "settle=2", "settle=2", "algorithm=log"),
        (count, "algorithm=log limit=$l", "", "limit=$l", "algorithm=log"),
        (count, "store=last state_file=f", "", "state_file=f", "store=last"),
        (count, "store=last lease=5 algorithm=sliding", "", "lease=5", "algorithm=sliding"),
        (count, "store=last lease=5 algorithm=log", "", "lease=5", "algorithm=log"),
        (count, "store=last lease=5 limit=$l", "", "lease=5", "limit=$l"),
        (req, "store=last lease=5", "settle=1", "lease=5", "settle=1"),
        (req, "store=last lease=5 rate=$r", "", "lease=5", "rate=$r"),
    ] {
        let text = format!("{zone} zone=z:1m {in_zone}; limit_traffic_{limit} zone=z {in_limit}");
        check(&format!("{text}\n\"{one}\" cannot be used with \"{other}\""));
    }
    check(
        "rules_zone zone=z:1m file=f store=last lease=5 {}\n\"lease=5\" cannot be used with \"limit_traffic_rules_zone\"",
    );
}

#[test]
fn an_attribute_has_the_position_of_its_own_line() {
    let full: String = (0..63).map(|n| format!("a{n} x;")).collect();
    for (others, line, name, form) in [
        ("", "a/b x", "a/b", r#"made of letters, digits, "_", "." and "-""#),
        ("", "id x", "id", r#"other than "rule", "id", "for" and "cost""#),
        ("", "first x", "first", "declared only once"),
        ("", "b x y", "b", "followed by one value"),
        (&full, "b x", "b", "one of at most 64"),
    ] {
        let text = format!("limit_traffic_rules_zone zone=z:1m file=f {{ first x; {others}\n{line};\n}}");
        assert_eq!(error(&text), format!("invalid attribute \"{name}\", it must be {form} in test.conf:2"));
    }
}

#[test]
fn the_api_needs_a_prefix_location() {
    for (location, options, message) in [
        ("@named", "", r#""limit_traffic_api" cannot be used in a named location or one with a regular expression"#),
        ("= /a", "", r#"invalid location "/a", it must be a prefix, since the API's routes lie below it"#),
        ("/a", "remote=yes", r#"invalid value "remote=yes", it must be "on" or "off""#),
        ("/a", "; limit_traffic_api", r#""limit_traffic_api" directive is duplicate"#),
    ] {
        let text = format!("location {location} {{\nlimit_traffic_api {options}; }}");
        assert_eq!(error(&text), format!("{message} in test.conf:2"));
    }
}

#[test]
fn what_the_host_has_logged_gets_a_position_only_after_a_block() {
    assert_eq!(error("limit_traffic_conn_zone $broken zone=z:1m;"), "see the error above");
    assert_eq!(error("limit_traffic_conn_zone $uri zone=taken:1m;"), "see the error above");
    let rules = |zone, value| error(&format!("limit_traffic_rules_zone zone={zone}:1m file=f {{\na {value};\n}}"));
    assert_eq!(rules("z", "$broken"), "see the error above in test.conf:2");
    assert_eq!(rules("taken", "x"), "see the error above in test.conf:1");
}

#[test]
fn queues() {
    check(
        r#"
        conn zone=busy max=1 queue=100001
            invalid queue length "queue=100001", it must be from 0 to 100000
        conn zone=busy max=1 queue=1 queue_timeout=0
            invalid queue timeout "queue_timeout=0", it must be a time from 1ms to 1y
        conn zone=busy max=1 queue=1 priority=1.5
            invalid priority "priority=1.5"
        conn zone=busy max=1 queue=1 fair=account
            invalid key "fair=account", it must be text with a variable
        conn zone=busy max=1 queue=1 order=lifo
            invalid order "order=lifo", it must be "fifo" or "adaptive"
        conn zone=busy max=auto fair=$account
            "fair=$account" needs the "queue" parameter
        conn zone=busy max=1 queue=1 ceiling=5
            "ceiling=5" needs the "max=auto" parameter
        conn zone=busy max=auto floor=6 ceiling=5
            invalid floor "floor=6", it must be from 1 to the "ceiling", which is 1000 by default
        conn zone=busy max=1 burst=1 queue=$q
            "queue=$q" cannot be used with "burst=1"
        conn zone=busy max=auto unit_delay=1s
            "max=auto" cannot be used with "unit_delay=1s"
        conn zone=z max=auto; limit_traffic_conn_zone $uri zone=z:1m store=last
            "max=auto" cannot be used with "store=last"
        req zone=rate queue=1
            invalid parameter "queue=1"
        conn zone=busy max=1 queue=1; limit_traffic_conn zone=z max=1 queue=1; limit_traffic_conn_zone $uri zone=z:1m; server {}
            a request can wait in only one queue in a phase, but zone "z" has one beside zone "busy"
        "#,
    );
}
