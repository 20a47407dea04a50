//! Logs as people have them give the same result as clean ones.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use jiff::{Timestamp, tz::Offset};
use serde_json::{Value, json};

use crate::run::{Files, START, assert_has, numbers};

const LIMITS: &str = "
    limit_req_zone $binary_remote_addr zone=rate:1m rate=1r/s;
    limit_traffic_count_zone $remote_addr zone=logins:1m limit=30 window=1m;
    server { limit_req zone=rate burst=4 delay=2; location /login { limit_traffic_count zone=logins; } }";
/// Enough for several chunks.
const LINES: u64 = 6000;

#[derive(Clone)]
struct Request {
    client: String,
    time: String,
    path: &'static str,
    agent: &'static [u8],
}

fn requests(offset_at: impl Fn(u64) -> i8, time_format: &str) -> Vec<Request> {
    let mut below = numbers();
    let request = |line: u64| {
        let moment = Timestamp::from_second((START + line / 20) as i64).unwrap();
        let time = moment.to_zoned(Offset::constant(offset_at(line)).to_time_zone()).strftime(time_format).to_string();
        let client = format!("10.0.0.{}", below(5) * below(6));
        Request { client, time, path: ["/", "/login"][below(2) as usize], agent: b"curl" }
    };
    (0..LINES).map(request).collect()
}

fn clean() -> Vec<Request> {
    requests(|_| 0, "%d/%b/%Y:%H:%M:%S %z")
}

fn combined(requests: &[Request]) -> Vec<u8> {
    let line = |Request { client, time, path, agent }: &Request| {
        [format!("{client} - - [{time}] \"GET {path} HTTP/1.1\" 200 5 \"-\" \"").as_bytes(), agent, b"\"\n"].concat()
    };
    requests.iter().flat_map(line).collect()
}

fn clean_with(change: impl Fn(&mut Request)) -> Vec<u8> {
    let mut requests = clean();
    requests.iter_mut().for_each(change);
    combined(&requests)
}

fn text(log: Vec<u8>) -> String {
    String::from_utf8(log).unwrap()
}

fn gzipped(log: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(log).unwrap();
    encoder.finish().unwrap()
}

/// All of a report that does not quote the log.
fn figures(mut report: Value) -> Value {
    for zone in report["zones"].as_object_mut().unwrap().values_mut() {
        zone["worst_hit"] = zone["worst_hit"].as_array().unwrap().iter().map(|hit| hit["rejected"].clone()).collect();
    }
    json!([report["requests"], report["from"], report["to"], report["total"], report["zones"]])
}

#[track_caller]
fn assert_reads_as_clean(report: Value, skipped: u64) {
    let expected = Files::new(LIMITS, combined(&clean())).report();
    for kind in ["passed", "delayed", "rejected"] {
        assert!(expected["total"][kind].as_u64() > Some(100), "{expected}");
    }
    assert_eq!(report["skipped"], skipped, "{report}");
    assert_eq!(figures(report), figures(expected));
}

#[test]
fn line_ends_and_marks() {
    let log = text(combined(&clean()));
    let (marked, truncated) = (format!("\u{feff}{log}"), "\0".repeat(2 << 20) + &log);
    for log in [&log.replace('\n', "\r\n"), &log.replace('\n', "\n\n"), log.trim_end(), &marked, &truncated] {
        assert_reads_as_clean(Files::new(LIMITS, log).report(), 0);
    }
}

#[test]
fn odd_values() {
    let agents: [&[u8]; 4] = [br#"say \"hi\" \\"#, br"say \x22hi\x22", b"\xff\xfe caf\xe9", b""];
    for agent in agents {
        assert_reads_as_clean(Files::new(LIMITS, clean_with(|it| it.agent = agent)).report(), 0);
    }
    let ipv6 = clean_with(|it| it.client = it.client.replace("10.0.0.", "2001:db8::"));
    let report = Files::new(LIMITS, ipv6).report();
    assert_eq!(report["zones"]["rate"]["worst_hit"][0]["key"], "2001:db8::");
    assert_reads_as_clean(report, 0);
}

#[test]
fn changing_offsets() {
    let log = combined(&requests(|line| [2, 1, -8][(3 * line / LINES) as usize], "%d/%b/%Y:%H:%M:%S %z"));
    assert_reads_as_clean(Files::new(LIMITS, log).report(), 0);
}

#[test]
fn other_formats() {
    let log = text(combined(&clean()));
    for log in [
        log.replace(" \"-\" \"curl\"", ""),
        log.replace("10.0.0.", "example.com:443 10.0.0."),
        log.replace("\"\n", "\" \"10.9.9.9\" rt=0.1\n"),
    ] {
        assert_reads_as_clean(Files::new(LIMITS, log).report(), 0);
    }
    let line = |(number, Request { client, time, path, .. }): (usize, Request)| match number % 2 {
        0 => format!(r#"{{"time": "{time}", "remote_addr": "{client}", "request": "GET {path} HTTP/2.0"}}"#),
        _ => format!(
            r#"{{"request":"GET \{path} HTTP/1.1","x":{{"y":[1,"}}"]}},"remote_addr":"{client}","time":"{time}"}}"#
        ),
    };
    let lines: Vec<_> = requests(|_| 9, "%Y-%m-%dT%H:%M:%S%:z").into_iter().enumerate().map(line).collect();
    assert_reads_as_clean(Files::new(LIMITS, lines.join("\n")).report(), 0);

    let declared =
        r#"log_format mine escape=json '{"when":"$time_iso8601",' '"who":"$remote_addr","request":"$request"}';"#;
    let renamed = lines.join("\n").replace("\"time\"", "\"when\"").replace("remote_addr", "who");
    let files = Files::new(&format!("{declared}{LIMITS}"), renamed);
    assert_reads_as_clean(files.report(), 0);
    assert_reads_as_clean(files.report_of("--format mine access.log"), 0);
}

#[test]
fn several_files_in_any_order() {
    let parts: Vec<_> = clean().chunks(2010).map(combined).collect();
    let files = Files::new(LIMITS, &parts[2]).with("1", &parts[1]).with("2.gz", gzipped(&parts[0]));
    for logs in ["access.log 1 2.gz", "2.gz 1 access.log", "1 access.log - <2.gz"] {
        assert_reads_as_clean(files.report_of(logs), 0);
    }
}

#[test]
fn logs_of_several_machines_are_merged() {
    let (first, second): (Vec<_>, Vec<_>) = clean().into_iter().partition(|request| request.client.ends_with('0'));
    let report =
        Files::new(LIMITS, combined(&first)).with("other.log", combined(&second)).report_of("access.log other.log");
    let expected = Files::new(LIMITS, combined(&clean())).report();
    assert_eq!((&report["requests"], &report["skipped"]), (&json!(LINES), &json!(0)));
    assert_eq!(report["zones"]["rate"]["worst_case"], expected["zones"]["rate"]["worst_case"]);
}

#[test]
fn lines_without_a_request_are_counted_and_shown() {
    let log = text(combined(&clean()));
    let first = log.lines().next().unwrap();
    let garbage = ["-", "", r"\x16\x03\x01\x02", "GET /../a HTTP/1.1", "GET /%zz HTTP/1.1", "OPTIONS * HTTP/1.1"];
    let garbage = garbage.map(|request| first.replace(first.split('"').nth(1).unwrap(), request) + "\n").concat();
    let report = Files::new(LIMITS, format!("{garbage}{log}{}", &first[..first.len() - 3])).report();
    assert_eq!(report["skipped_lines"][0]["count"], 1);
    assert_has(&report["skipped_lines"][0]["first"], "access.log:6007: 10.0.0.");
    assert_has(&report["skipped_lines"][1]["first"][2], "access.log:3: 10.0.0.");
    assert_reads_as_clean(report, 7);
}

#[test]
fn a_huge_line_is_skipped() {
    let (log, huge) = (text(combined(&clean())), "x".repeat(10_000_000) + "\n");
    let (start, end) = log.split_at(log[200_000..].find('\n').unwrap() + 200_001);
    for log in [[&*huge, &log].concat(), [start, &huge, end].concat(), [&log, huge.trim_end()].concat()] {
        let report = Files::new(LIMITS, log).report();
        assert_eq!(report["skipped_lines"][0]["reason"], "longer than 1 MiB");
        assert_reads_as_clean(report, 1);
    }
}

#[test]
fn files_joined_in_the_wrong_order_are_not_misread() {
    let mut requests = clean();
    requests.rotate_left(1000);
    let files = Files::new(LIMITS, combined(&requests));
    assert_has(&files.report()["skipped_lines"][0]["reason"], "name each file by itself");
    assert_reads_as_clean(files.report_of("--lookahead 10m access.log"), 0);
}

#[test]
fn what_is_no_log_gets_its_cause() {
    let cut = gzipped(&combined(&clean()));
    let cases: [(&[u8], &str); 5] = [
        (b"2026/05/01 10:00:00 [error] 1#1: oops\n", "no known format, so name its log_format with --format"),
        (b"", "the log has no request"),
        (b"\x28\xb5\x2f\xfd....", "cannot read access.log: it is compressed with zstd"),
        (b"\xff\xfe1\x000\x00", "it is in UTF-16"),
        (&cut[..cut.len() / 2], "cannot read access.log"),
    ];
    for (log, cause) in cases {
        assert_has(Files::new(LIMITS, log).error("replay -c nginx.conf access.log"), cause);
    }
}
