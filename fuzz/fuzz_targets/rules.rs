#![no_main]

use limit_traffic_rules::Rules;

/// Those of the sample files.
const ATTRIBUTES: [&str; 4] = ["user", "tier", "agent", "ip"];

fn applied(rules: &Rules, values: &[&[u8]]) -> Vec<usize> {
    let mut matches = Vec::new();
    rules.matches(values, |found| matches.push(found));
    rules.resolve(&mut matches).iter().map(|winner| winner.rule()).collect()
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let rules = match Rules::parse(text, &ATTRIBUTES) {
        Ok(rules) => rules,
        Err(error) => return assert!(!error.to_string().contains(char::is_control)),
    };
    let unmarked = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    serde_json::from_slice::<serde_json::Value>(unmarked).expect("only JSON loads");

    let shown: Vec<&str> = rules.all().iter().map(|rule| &*rule.json).collect();
    let again = Rules::parse(format!("{{\"rules\":[{}]}}", shown.join(",")).as_bytes(), &ATTRIBUTES).unwrap();
    assert_eq!(format!("{:?}", again.all()), format!("{:?}", rules.all()));

    // The file's own strings are the values most likely to match.
    for value in text.split(|byte| *byte == b'"') {
        let winners = applied(&rules, &[value; 4]);
        assert!(winners.is_sorted_by(|one, next| one < next));
        assert_eq!(winners, applied(&again, &[value; 4]));
    }
});
