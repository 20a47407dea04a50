//! What `suggest` prints does what it promises.

use jiff::Timestamp;

use crate::run::{Files, START, assert_has, numbers};

const CLIENTS: u64 = 2000;

/// Each client has one visit. Most are short, and a few are long and fast.
fn traffic(time_format: &str) -> String {
    let (mut below, mut requests) = (numbers(), Vec::new());
    for client in 0..CLIENTS {
        let (start, pace, count) = (below(300_000), 5 + below(600), 1 + below(6) + 3000 / (10 + client));
        requests.extend((0..count).map(|step| (start + step * pace, client, ["/", "/api/a"][below(2) as usize])));
    }
    requests.sort_unstable();
    let line = |(at, client, path): (u64, u64, &str)| {
        let time = Timestamp::from_millisecond((START * 1000 + at) as i64).unwrap().strftime(time_format).to_string();
        format!("10.0.{}.{} - - [{time} +0000] \"GET {path} HTTP/1.1\" 200 1 \"-\" \"a\"\n", client >> 8, client & 255)
    };
    requests.into_iter().map(line).collect()
}

/// The clients that the limit saw, and those that it refuses at worst.
fn replayed(log: &str, limits: &str) -> (u64, u64) {
    let zone = &Files::new(limits, log).report()["zones"]["suggested"];
    let refused = [zone, &zone["worst_case"]].map(|counts| counts["clients_rejected"].as_u64());
    (zone["clients"].as_u64().unwrap(), refused[0].max(refused[1]).unwrap())
}

#[test]
fn its_burst_is_the_least_that_spares_the_share() {
    let cases = [("", 1000), ("--spare 99", 100), ("--spare 99 --rate 7r/m --stock", 100), ("--path /api/", 1000)];
    for log in ["%d/%b/%Y:%H:%M:%S", "%d/%b/%Y:%H:%M:%S%.3f"].map(traffic) {
        for (options, one_in) in cases {
            let advice = Files::new("", &log).output(&format!("suggest {options} access.log"));
            let (clients, refused) = replayed(&log, &advice);
            assert!(refused <= clients / one_in, "{refused} of {clients} are refused by {advice}");

            let burst: u64 = advice.split("burst=").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
            let tighter = advice.replace(&format!("burst={burst} "), &format!("burst={} ", burst - 1));
            assert!(replayed(&log, &tighter).1 > clients / one_in, "a lower burst would do in {advice}");
        }
    }
}

#[test]
fn it_lists_the_clients_beyond() {
    let advice =
        Files::new("", traffic("%d/%b/%Y:%H:%M:%S")).output("suggest --spare 99 --rate 6r/m --stock <access.log");
    assert_has(&advice, "#   10.0.0.0 needs ");
    assert_has(
        &advice,
        "\nlimit_req_zone $binary_remote_addr zone=suggested:10m rate=6r/m;\nlimit_req zone=suggested ",
    );
}

#[test]
fn a_key_must_be_in_the_log() {
    let files = Files::new("", traffic("%d/%b/%Y:%H:%M:%S"));
    assert_has(files.output("suggest --key $uri access.log"), "of the 2 clients");
    assert_has(files.error("suggest --key $http_x_key access.log"), "the log lacks $http_x_key");
    assert_has(files.error("suggest --key $remote_user access.log"), "no request with a value of $remote_user");
    assert_has(files.error("suggest --path /none access.log"), "starts with /none");
}

#[test]
fn it_prints_nothing_that_would_not_work() {
    let files = Files::new("", "");
    assert_has(files.error("suggest --key remote_addr access.log"), "has no variable");
    assert_has(files.error("suggest --stock --key $limit_traffic_addr access.log"), "does not have the variable");
    assert_has(files.error("suggest --stock --rate 1r/h access.log"), "and not 1r/h");
}
