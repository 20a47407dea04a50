//! The command line, and `check`.

use crate::run::{Files, assert_has};

#[test]
fn help_has_examples() {
    for command in ["", "replay", "suggest", "check"] {
        assert_has(Files::new("", "").output(&format!("{command} --help")), "\n  limit-traffic ");
    }
}

#[test]
fn the_status_tells_a_mistake_from_a_bad_file() {
    let files = Files::new("", "");
    for line in ["", "replay access.log", "suggest --rate fast", "replay -c nginx.conf --json --verdicts"] {
        assert_eq!(files.run(line).status, 2, "{line}");
    }
    assert_has(files.error("suggest missing.log"), "cannot read missing.log");
    assert_has(files.error("suggest --format main access.log"), "one of these names: combined, vhost_combined, common");
    assert_has(files.error("suggest --format $remote_addr access.log"), "has no time");
}

#[test]
fn check_prints_each_rule_or_the_mistake() {
    let rules = r#"{"rules": [{"name": "all", "per": ["user"], "limits": [{"rate": "1r/s"}]}]}"#;
    let files = Files::new("", "").with("rules.json", rules);
    assert_has(files.output("check rules.json user"), r#""name":"all""#);
    assert_has(files.error("check rules.json tier"), "\"user\"");
}
