//! Files as editors, other programs and interrupted writes leave them.

use serde_json::Value;

use crate::support::*;

#[track_caller]
fn loads_like(original: &str, saved: impl AsRef<[u8]>) {
    assert_ne!(original.as_bytes(), saved.as_ref());
    assert_eq!(jsons(&parse(saved).unwrap()), jsons(&parse(original).unwrap()));
}

#[test]
fn a_rule_is_shown_on_one_line_in_one_order() {
    assert_eq!(
        jsons(&parse(PLANS).unwrap())[1..],
        [
            concat!(
                r#"{"name":"scripts","group":"callers","#,
                r#""when":[{"agent":"python*","tier":"free"},{"ip":"192.0.2.0/24"},{"agent":{"exact":"*"}}],"#,
                r#""per":["ip","user"],"#,
                r#""limits":[{"rate":"10r/s","burst":20,"nodelay":true},{"max":4,"burst":2,"unit_delay":"250ms"}]}"#
            ),
            concat!(
                r#"{"name":"partner","group":"callers","priority":5,"when":{"user":"Zoë"},"#,
                r#""limits":[{"rate":"0.5","burst":"unlimited","delay":3,"dry_run":true}]}"#
            ),
            r#"{"name":"watched","when":{"agent":"curl*"}}"#,
        ]
    );
}

#[test]
fn a_byte_order_mark_line_ends_and_tabs_change_nothing() {
    for sample in [PLANS, NOGO] {
        loads_like(sample, format!("\u{feff}{sample}"));
        loads_like(sample, sample.replace('\n', "\r\n"));
        loads_like(sample, sample.replace('\n', "\r").replace("  ", "\t"));
    }
}

#[test]
fn sorted_keys_and_escaped_letters_change_nothing() {
    let sorted = |text| serde_json::from_str::<Value>(text).unwrap().to_string();
    loads_like(PLANS, sorted(PLANS));
    loads_like(PLANS, PLANS.replace('ë', r"\u00eb").replace('/', r"\/"));
    let entity = nogo_file(r#"{"value": "a", "type": "tier", "rates": [{"limit": 1, "duration": 1000000}]}"#);
    loads_like(&entity, sorted(&entity));
}

#[test]
fn a_whole_number_may_be_spelt_in_any_way() {
    for thousand in [r#""1000""#, "1e3", "1E+3", "1000.0", "10000e-1"] {
        loads_like(PLANS, PLANS.replace(r#""limit": 1000"#, &format!(r#""limit": {thousand}"#)));
    }
    loads_like(PLANS, PLANS.replace(r#""priority": 5"#, r#""priority": "5""#));
    loads_like(NOGO, NOGO.replace("60000000000", "6e10").replace("86400000000000", r#""86400000000000""#));
}

#[test]
fn case_and_padding_of_keywords_and_units_change_nothing() {
    let limits = |[rate, burst, window, algorithm, delay, max]: [&str; 6]| {
        file_with_limits(&format!(
            r#"{{"rate": "{rate}", "burst": "{burst}"}}, {{"limit": 5, "window": "{window}", "algorithm": "{algorithm}"}},
            {{"max": "{max}", "unit_delay": "{delay}"}}"#
        ))
    };
    let plain = limits(["10r/s", "unlimited", "1h30m", "sliding", "250ms", "4"]);
    loads_like(&plain, limits(["10R/S", "UNLIMITED", "1H30m", "SLIDING", "250MS", "4"]));
    loads_like(&plain, limits([" 10r/s ", " Unlimited", " 1h30m ", " sliding ", "\\t250Ms\u{a0}", " 4 "]));
}

#[test]
fn a_capital_m_is_a_month_and_is_refused_among_other_capitals() {
    let window = |text| file_with_limits(&format!(r#"{{"limit": 1, "window": "{text}"}}"#));
    assert_eq!(jsons(&parse(window(" 1M ")).unwrap()), [r#"{"name":"a","limits":[{"limit":1,"window":"1M"}]}"#]);
    let advice = r#"it must be in lower case, with "m" for minutes and "M" only for months"#;
    assert_eq!(cause(window("1H30M")), format!(r#"invalid window "1H30M", {advice}"#));
    assert_eq!(cause(file_with_limits(r#"{"rate": "30R/M"}"#)), format!(r#"invalid rate "30R/M", {advice}"#));
}

#[test]
fn utf16_is_named_with_or_without_its_mark() {
    for text in [PLANS.to_owned(), format!("\u{feff}{PLANS}")] {
        for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
            let saved: Vec<u8> = text.encode_utf16().flat_map(bytes_of).collect();
            assert_eq!(error(saved), "the file is in UTF-16 or UTF-32, it must be saved as UTF-8 at line 1, column 1");
        }
    }
}

#[test]
fn latin1_is_refused_at_its_first_letter() {
    let saved: Vec<u8> = PLANS.chars().map(|letter| letter as u8).collect();
    assert_eq!(error(saved), "invalid UTF-8, the file must be saved in that encoding at line 6, column 26");
}

#[test]
fn an_empty_file_is_not_one_without_rules() {
    for empty in ["", "\r\n ", "\u{feff}"] {
        assert_eq!(error(empty), "the file is empty at line 1, column 1");
    }
    assert!(parse(file("")).unwrap().all().is_empty());
}

#[test]
fn a_file_cut_at_any_byte_is_called_unfinished() {
    for sample in [PLANS, NOGO].map(|sample| sample.trim_end().as_bytes()) {
        for length in 1..sample.len() {
            let line = sample[..length].split(|byte| *byte == b'\n').count();
            let message = error(&sample[..length]);
            assert!(message.starts_with(&format!("unexpected end of file at line {line}, ")), "{length}: {message}");
        }
    }
}
