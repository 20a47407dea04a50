//! Configurations as people have them.

use crate::run::{Files, TIMED, assert_has, timed};

const ZONE: &str = "limit_req_zone $remote_addr zone=z:1m rate=1r/m;";

fn log(urls: &[&str]) -> String {
    urls.iter().map(|url| timed("10.0.0.1", 0, 0, url)).collect()
}

#[test]
fn includes_are_followed_in_order() {
    let main = format!("\u{feff}events {{}}\r\nhttp {{ {TIMED} {ZONE} # }}\r\n include sites/*.conf; }}\r\n");
    let files = Files::new(&main, log(&["a/", "b/", "other/"]))
        .with("sites/1.conf", "server { server_name a; include limit; }")
        .with("sites/2.conf", "server { server_name b; }")
        .with("limit", "limit_req 'zone=z';");
    assert_eq!(files.verdicts(), "P-R");
}

#[test]
fn the_output_of_nginx_is_a_configuration() {
    let dump = format!(
        "nginx: the configuration file /etc/nginx/nginx.conf syntax is ok\n\
         # configuration file /etc/nginx/nginx.conf:\nhttp {{ {TIMED} {ZONE} include conf.d/*; }}\n\n\
         # configuration file /etc/nginx/conf.d/a:\nserver {{\nlimit_req zone=z; }}\n"
    );
    let files = Files::new(&dump, log(&["/", "/"]));
    assert_eq!(files.output("replay -c - --verdicts access.log <nginx.conf"), "PASSED\nREJECTED\n");
    let broken = files.with("nginx.conf", dump.replace("zone=z;", "zone=z burst=x;"));
    assert_has(broken.error("replay -c nginx.conf access.log"), "in /etc/nginx/conf.d/a:2");
}

#[test]
fn lua_is_passed_over() {
    let lua = "content_by_lua_block { a = \"}\" -- }\n b = [[ } ]] c = {} }";
    let files = Files::new(&format!("{TIMED} {ZONE} location / {{ {lua} limit_req zone=z; }}"), log(&["/", "/"]));
    assert_eq!(files.verdicts(), "PR");
}

#[test]
fn a_guess_is_told() {
    let servers =
        "server { server_name a; }\nserver { server_name b; limit_req zone=z; }\ninclude /nowhere/mime.types;";
    let line = "10.0.0.1 - - [01/May/2026:10:00:00 +0000] \"GET / HTTP/1.1\" 200 1\n";
    let files = Files::new(&format!("{ZONE} {servers}"), line.repeat(2));
    assert_eq!(files.verdicts(), "PR");
    assert_has(&files.report()["notes"], "all requests go to the server in nginx.conf:2");
    assert_has(&files.report()["notes"], "There is no /nowhere/mime.types to include in nginx.conf:3");
    assert_has(&files.report_of("--server a access.log")["not_replayed"], "its server is not that of");
}

#[test]
fn a_server_that_only_redirects_is_not_taken_for_the_site() {
    let servers = "server { server_name a; return 301 https://a; } server { listen 443 ssl; server_name a; }";
    let files = Files::new(&format!("{TIMED} {ZONE} limit_req zone=z; {servers}"), log(&["a/", "a/"]));
    assert_eq!(files.verdicts(), "PR");
    assert_has(&files.report()["notes"], "The log lacks $server_port");
}

#[test]
fn variables_change_as_in_nginx() {
    let cases = [
        ("$arg_k", "location /b { set $args k=1; }", "PR"),
        ("$args", "location /other { set $args k=1; }", "PP"),
        ("$range", "geo $range { ranges; 10.0.0.1-10.0.0.1 ''; 10.0.0.0-10.0.0.255 x; }", "PR"),
        ("$uri", "server { rewrite ^ /inner break; location /inner { internal; } }", "PR"),
    ];
    for (key, more, verdicts) in cases {
        let limits = format!("{TIMED} limit_req_zone {key} zone=z:1m rate=1r/m; limit_req zone=z; {more}");
        assert_eq!(Files::new(&limits, log(&["/a?k=1", "/b?k=2"])).verdicts(), verdicts, "{more}");
    }
    let by_host = format!("{TIMED} limit_req_zone $host zone=z:1m rate=1r/m; limit_req zone=z;");
    let report = Files::new(&by_host, log(&["/", "/"])).report_of("--server a.test access.log");
    assert_eq!(report["zones"]["z"]["worst_hit"][0]["key"], "a.test");
}

#[test]
fn a_limit_that_sees_nothing_has_a_reason() {
    let script = r"location ~ \.php$ { limit_req zone=z; }";
    let cases = [
        (format!("{ZONE} server {{ index index.php; {script} }}"), "The \"index\" in nginx.conf:1 is not followed"),
        (format!("{ZONE} server {{ error_page 404 = /a.php; {script} }}"), "The \"error_page\" in nginx.conf:1"),
        (format!("{ZONE} merge_slashes off; {script}"), "\"merge_slashes off\" in nginx.conf:1 is not followed"),
        (format!("{ZONE} {script}"), "No request came to its limits"),
        (
            "map $uri $k { default a b; } limit_req_zone $k zone=z:1m rate=1r/m; limit_req zone=z;".into(),
            "\"default\" in nginx.conf:1 has a wrong number of arguments",
        ),
    ];
    for (limits, reason) in cases {
        assert_has(
            Files::new(&format!("{TIMED}{limits}"), log(&["/"])).output("replay -c nginx.conf access.log"),
            reason,
        );
    }
}

#[test]
fn a_mistake_has_its_file_and_line() {
    let deep = "location / {".repeat(200);
    let cases = [
        ("http {\n server {\n", "expecting \"}\" in nginx.conf:3"),
        ("\n}", "unexpected \"}\" in nginx.conf:2"),
        ("\nroot 'a;\n", "the quote that opens in nginx.conf:2"),
        ("include nginx.conf;", "include one another in nginx.conf:1"),
        (&deep, "more than 100 nested blocks"),
        ("\nlimit_req_zone $uri zone=z:1m rate=fast;", "in nginx.conf:2"),
        ("server { if ($uri) {\nlimit_req zone=z; } }", "\"limit_req\" directive is not allowed here in nginx.conf:2"),
        ("\n\nlimit_req zone=missing;", "\"missing\" in nginx.conf:3"),
        ("limit_traffic_rules_zone zone=r:1m file=no.json { a $uri; }", "cannot read no.json"),
    ];
    for (configuration, cause) in cases {
        let files = Files::new(&format!("{TIMED}{configuration}"), log(&["/"]));
        assert_has(files.error("replay -c nginx.conf access.log"), cause);
    }
}
