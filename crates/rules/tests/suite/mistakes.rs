//! Bad files, with the cause that each is refused for. `^` marks the place that the error names.

use crate::support::*;

pub struct Mistake {
    pub text: String,
    pub column: usize,
    pub cause: &'static str,
    /// Whether JSON Schema can tell.
    pub is_in_schema: bool,
}

type Table = &'static [(&'static str, &'static str)];

const FILES: Table = &[
    ("^{}", r#"the file must have "rules""#),
    (r#"^{"$schema": "x"}"#, r#"the file must have "rules""#),
    ("^[]", r#"unexpected "[", expecting {"rules": [...]}"#),
    (r#"{^"Rules": []}"#, r#"unknown field "Rules" in the file"#),
    (r#"{"rules": [], ^"defaults": {}}"#, r#"unknown field "defaults" in the file"#),
    (r#"{"rules": ^{}}"#, "invalid rules {...}, it must be a list"),
    (r#"{"rules": ^null}"#, "invalid rules null, it must be a list"),
    (r#"{"$schema": ^7, "rules": []}"#, "invalid $schema 7, it must be a string"),
    (r#"{"rules": [], ^"user": {}}"#, r#""user" cannot be used with "rules""#),
    (r#"{"ruleMap": {}, ^"rules": []}"#, r#""rules" cannot be used with "ruleMap""#),
    (r#"{"ruleMap": ^[]}"#, "invalid ruleMap [...], it must be an object"),
    (r#"{"ruleMap": {"user": ^[]}}"#, "invalid entity [...], it must be an object"),
    (r#"{"user": {^"rates": []}}"#, r#"unknown field "rates" in a nogo entity"#),
    (r#"{"user": {"type": ^1}}"#, "invalid type 1, it must be a string"),
    (r#"{"user": {"limit": ^-1}}"#, "invalid limit -1, it must be a whole number, 0 or more"),
    (r#"{"user": {"attributes": ^{}}}"#, "invalid attributes {...}, it must be a list"),
];

const FILES_BEYOND_SCHEMA: Table = &[
    (r#"{"rules": [], ^"rules": []}"#, r#"duplicate field "rules""#),
    (r#"{"$schema": "", ^"$schema": "", "rules": []}"#, r#"duplicate field "$schema""#),
    (r#"{"user": {}, ^"user": {}}"#, r#"duplicate entity "user""#),
    (r#"{^"customer": {"type": "ID"}}"#, r#"unknown attribute "customer""#),
    (r#"{"rules": []} ^{"#, r#"unexpected "{", expecting the end of the file"#),
    (r#"{"rules" ^[]}"#, r#"unexpected "[", expecting ":""#),
    (r#"{^'rules': []}"#, r#"unexpected "'", expecting a name in double quotes"#),
    ("{^“rules”: []}", r#"unexpected "“", expecting a name in double quotes"#),
    (r#"{"rules": []^,}"#, "JSON allows no comma before a closing bracket"),
    (r#"{"rules": [^// none yet"#, "JSON allows no comments"),
    (r#"{"rules": [] ^"$schema": ""}"#, r#"unexpected "\"", expecting "," or "}""#),
];

const RULES: Table = &[
    ("^7", "invalid rule 7, it must be an object"),
    ("^{}", r#"a rule must have "name""#),
    (r#"{"name": ^""}"#, r#"invalid name "", it must be a string of 1 to 128 characters from A-Za-z0-9_.-"#),
    (r#"{"name": ^"a/b"}"#, r#"invalid name "a/b", it must be a string of 1 to 128 characters from A-Za-z0-9_.-"#),
    (r#"{"name": "a", "group": ^1}"#, "invalid group 1, it must be a string of 1 to 128 characters from A-Za-z0-9_.-"),
    (r#"{"name": "a", ^"limit": 5}"#, r#"unknown field "limit" in a rule"#),
    (r#"{"name": "a", "description": ^false}"#, "invalid description false, it must be a string"),
    (r#"^{"name": "a", "priority": 1}"#, r#"a rule with "priority" must have "group""#),
    (
        r#"{"name": "a", "group": "g", "priority": ^2147483648}"#,
        "invalid priority 2147483648, it must be a whole number from -2147483648 to 2147483647",
    ),
    (r#"{"name": "a", "when": ^null}"#, "invalid when null, it must be an object or a list of objects"),
    (r#"{"name": "a", "when": [^"x"]}"#, r#"invalid alternative "x", it must be an object"#),
    (r#"{"name": "a", "when": {"user": ^42}}"#, "invalid pattern 42, it must be a string"),
    (r#"{"name": "a", "when": {"user": ["x", ^["y"]]}}"#, r#"invalid pattern [...], it must be a string"#),
    (
        r#"{"name": "a", "when": {"agent": ^"*bot*"}}"#,
        r#"invalid pattern "*bot*", it must be without "*" before its end, or written as {"exact": ...}"#,
    ),
    (r#"{"name": "a", "when": {"agent": ^{}}}"#, r#"a pattern must have "exact""#),
    (r#"{"name": "a", "when": {"agent": {^"regex": "x"}}}"#, r#"unknown field "regex" in a pattern"#),
    (r#"{"name": "a", "per": ^"user"}"#, r#"invalid per "user", it must be a list"#),
    (r#"{"name": "a", "per": [^1]}"#, "invalid attribute 1, it must be a string"),
    (r#"{"name": "a", "per": ["user", ^"user"]}"#, r#"duplicate attribute "user""#),
    (r#"{"name": "a", "limits": ^{"max": 1}}"#, "invalid limits {...}, it must be a list"),
];

const RULES_BEYOND_SCHEMA: Table = &[
    (r#"{"name": "a"}, ^{"name": "a"}"#, r#"duplicate rule "a""#),
    (r#"{"name": "a", ^"n\u0061me": "b"}"#, r#"duplicate field "name""#),
    (r#"{"name": "a", "when": {"user": "x", ^"user": "y"}}"#, r#"duplicate attribute "user""#),
    (r#"{"name": "a", "when": {^"plan": "x"}}"#, r#"unknown attribute "plan""#),
    (r#"{"name": "a", "description": "é€😀", "per": [^"User"]}"#, r#"unknown attribute "User""#),
    (
        r#"{"name": "a", "when": {"ip": ^"192.0.2.0/33"}}"#,
        r#"invalid pattern "192.0.2.0/33", it must be a valid CIDR block, or written as {"exact": ...}"#,
    ),
    (
        r#"{"name": "a", "when": {"ip": ^"192.0.2/24"}}"#,
        r#"invalid pattern "192.0.2/24", it must be a valid CIDR block, or written as {"exact": ...}"#,
    ),
    (
        r#"{"name": "a", "when": {"ip": ^"10.0.0.0/255.0.0.0"}}"#,
        r#"invalid pattern "10.0.0.0/255.0.0.0", it must be a valid CIDR block, or written as {"exact": ...}"#,
    ),
    (r#"{"name": "a"} ^{"name": "b"}"#, r#"unexpected "{", expecting "," or "]""#),
    (r#"{"name": "a"}^,"#, "JSON allows no comma before a closing bracket"),
    (r#"{"name": ^a}"#, r#"unexpected "a", expecting a value"#),
    (r#"{"name": ^"a\q"}"#, "invalid JSON value (invalid escape)"),
    ("{\"name\": ^\"a,\n\"per\": []}", "invalid JSON value (no closing quote on its line)"),
    ("{\"name\": ^\"a,\r\n\"per\": []}", "invalid JSON value (no closing quote on its line)"),
];

const LIMITS: Table = &[
    (r#"^"10r/s""#, r#"invalid limit "10r/s", it must be an object"#),
    (r#"^{"burst": 1}"#, r#"a limit must have "rate", "max", or "limit" and "window""#),
    (r#"{"rate": 1, ^"settle": 1}"#, r#"unknown field "settle" in a limit"#),
    (r#"{"rate": ^"10/s"}"#, r#"invalid rate "10/s", it must be like "10r/s", "0.5r/m" or "10r/5s""#),
    (r#"{"rate": ^"0r/s"}"#, r#"invalid rate "0r/s", it must be like "10r/s", "0.5r/m" or "10r/5s""#),
    (r#"{"rate": ^0}"#, r#"invalid rate 0, it must be like "10r/s", "0.5r/m" or "10r/5s""#),
    (r#"{"rate": 1, "burst": ^-1}"#, r#"invalid burst -1, it must be a whole number, 0 or more, or "unlimited""#),
    (r#"{"rate": 1, "delay": ^1.5}"#, "invalid delay 1.5, it must be a whole number, 0 or more"),
    (r#"{"rate": 1, "nodelay": ^"yes"}"#, r#"invalid nodelay "yes", it must be true or false"#),
    (r#"{"rate": 1, "delay": ^1, "nodelay": true}"#, r#""delay" cannot be used with "nodelay""#),
    (r#"{"rate": 1, "max": ^1}"#, r#""max" cannot be used with "rate""#),
    (r#"{"rate": 1, "window": ^"1m"}"#, r#""window" cannot be used with "rate""#),
    (
        r#"{"rate": 1, "cost": ^10000000000000000000}"#,
        "invalid cost 10000000000000000000, it must be a whole number, 0 or more",
    ),
    (r#"{"rate": 1, "status": ^399}"#, "invalid status 399, it must be between 400 and 599"),
    (r#"{"rate": 1, "status": ^"600"}"#, r#"invalid status "600", it must be between 400 and 599"#),
    (r#"{"rate": 1, "dry_run": ^1}"#, "invalid dry_run 1, it must be true or false"),
    (r#"{"max": ^0}"#, "invalid max 0, it must be a whole number from 1 to 1000000"),
    (r#"{"max": ^"1000001"}"#, r#"invalid max "1000001", it must be a whole number from 1 to 1000000"#),
    (r#"{"max": 1, "burst": ^"unlimited"}"#, r#"invalid burst "unlimited", it must be a whole number, 0 or more"#),
    (r#"{"max": 1, "unit_delay": ^0.5}"#, r#"invalid unit_delay 0.5, it must be a time from "1ms" to "1y""#),
    (r#"{"max": 1, "cost": ^1}"#, r#""cost" cannot be used with "max""#),
    (r#"{"max": 1, "nodelay": ^true}"#, r#""nodelay" cannot be used with "max""#),
    (r#"^{"limit": 1}"#, r#"this limit must have "window""#),
    (r#"^{"window": "1m"}"#, r#"this limit must have "limit""#),
    (r#"{"limit": 1, "window": ^"1 min"}"#, r#"invalid window "1 min", it must be a time from "1ms" to "1y""#),
    (r#"{"limit": 1, "window": 1, "burst": ^1}"#, r#""burst" cannot be used with "limit""#),
    (
        r#"{"limit": ^50000000001, "window": 1}"#,
        "invalid limit 50000000001, it must be a whole number from 0 to 50000000000",
    ),
    (
        r#"{"limit": ^"1.000", "window": 1}"#,
        r#"invalid limit "1.000", it must be a whole number from 0 to 50000000000"#,
    ),
    (r#"{"limit": ^"off", "window": 1}"#, r#"invalid limit "off", it must be a whole number from 0 to 50000000000"#),
    (
        r#"{"limit": 1, "window": 1, "algorithm": ^"rolling"}"#,
        r#"invalid algorithm "rolling", it must be "fixed", "aligned", "sliding" or "log""#,
    ),
    (
        r#"{"limit": ^1001, "window": 1, "algorithm": "log"}"#,
        r#"invalid limit 1001, it must be a whole number from 0 to 1000 with "log""#,
    ),
    (r#"{"limit": 1, "window": 1, "algorithm": "log", "cost": ^1}"#, r#""cost" cannot be used with "log""#),
];

const LIMITS_BEYOND_SCHEMA: Table = &[
    (r#"{"max": 1, ^"max": 2}"#, r#"duplicate field "max""#),
    (r#"{"max": ^01}"#, "invalid JSON value (invalid number)"),
    (r#"{"rate": ^10r/s}"#, "invalid JSON value (trailing characters)"),
    (r#"{"limit": 1, "window": ^"2y"}"#, r#"invalid window "2y", it must be a time from "1ms" to "1y""#),
    (
        r#"{"rate": "1r/s"}, {"max": 1}, ^{"rate": "60r/m", "burst": 5}"#,
        "limits 1 and 3 of the rule would share one count, since they have the same rate",
    ),
    (r#"{"max": 1}, ^{"max": 2}"#, "limits 1 and 2 of the rule would share one count, since they have the same kind"),
    (
        r#"{"limit": 1, "window": "1m"}, ^{"limit": 2, "window": "60s", "dry_run": true}"#,
        "limits 1 and 2 of the rule would share one count, since they have the same window and algorithm",
    ),
];

const NOGO_RULES: Table = &[
    (r#"^{"type": "tier"}"#, r#"a nogo attribute must have "value""#),
    (r#"^{"value": "free"}"#, r#"a nogo attribute must have "type""#),
    (r#"{"type": "tier", "value": ^1}"#, "invalid value 1, it must be a string"),
    (r#"{"type": "ALL", "value": ^"free"}"#, r#"invalid value "free", it must be "ALL" where the type is"#),
    (r#"{"type": "tier", "value": "a", ^"limits": []}"#, r#"unknown field "limits" in a nogo attribute"#),
    (r#"{"type": "tier", "value": "a", "rates": [^{"limit": 1}]}"#, r#"a nogo rate must have "duration""#),
    (r#"{"type": "tier", "value": "a", "rates": [^{"duration": 1e9}]}"#, r#"a nogo rate must have "limit""#),
    (
        r#"{"type": "tier", "value": "a", "rates": [{"duration": ^60, "limit": 1}]}"#,
        "invalid duration 60, it must be in nanoseconds, a multiple of 1000000 from 1ms to 1y",
    ),
    (
        r#"{"type": "tier", "value": "a", "rates": [{"duration": 1e9, "limit": ^-1}]}"#,
        "invalid limit -1, it must be a whole number from 0 to 50000000000",
    ),
    (
        r#"{"type": "tier", "value": "a", "bucket": {"duration": 1e9, "refill": ^0, "maximum": 1}}"#,
        "invalid refill 0, it must be a whole number, 1 or more",
    ),
    (
        r#"{"type": "tier", "value": "a", "bucket": ^{"duration": 1e9, "refill": 1}}"#,
        r#"a nogo bucket must have "maximum""#,
    ),
];

const NOGO_RULES_BEYOND_SCHEMA: Table = &[
    (r#"{"type": ^"plan", "value": "a"}"#, r#"unknown attribute "plan""#),
    (r#"{"type": ^"plan", "value": "ALL"}"#, r#"unknown attribute "plan""#),
    (r#"{"type": "tier", "value": "a"}, ^{"type": "tier", "value": "a"}"#, r#"duplicate rule "user.tier.a""#),
];

pub fn all() -> Vec<Mistake> {
    let mut all = Vec::new();
    let mut add = |wrap: fn(&str) -> String, in_schema: Table, beyond_schema: Table| {
        for (table, is_in_schema) in [(in_schema, true), (beyond_schema, false)] {
            all.extend(table.iter().map(|(part, cause)| {
                let marked = wrap(part);
                let column = 1 + marked.chars().position(|character| character == '^').unwrap();
                Mistake { text: marked.replace('^', ""), column, cause, is_in_schema }
            }));
        }
    };
    add(str::to_owned, FILES, FILES_BEYOND_SCHEMA);
    add(file, RULES, RULES_BEYOND_SCHEMA);
    add(file_with_limits, LIMITS, LIMITS_BEYOND_SCHEMA);
    add(nogo_file, NOGO_RULES, NOGO_RULES_BEYOND_SCHEMA);
    all
}
