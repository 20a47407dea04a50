//! `docs/rules.schema.json` and the examples of `docs/rules.md` agree with the parser.

use boon::{Compiler, Schemas};
use limit_traffic_rules::Rules;
use serde_json::Value;

use crate::mistakes;
use crate::support::*;

fn validator() -> impl Fn(&Value) -> bool {
    let schema = serde_json::from_str(include_str!("../../../../docs/rules.schema.json")).unwrap();
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.add_resource("urn:rules", schema).unwrap();
    let index = compiler.compile("urn:rules", &mut schemas).unwrap();
    move |file| schemas.validate(file, index).is_ok()
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The JSON pointer of every value.
fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().zip(0..).for_each(|(item, n)| pointers(item, format!("{here}/{n}"), all)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| pointers(field, format!("{here}/{key}"), all)),
        _ => {}
    }
    all.push(here);
}

#[test]
fn good_files_and_the_rules_shown_for_them_are_valid() {
    let is_valid = validator();
    for text in [PLANS, NOGO, &format!(r#"{{"$schema": "", "ruleMap": {NOGO}}}"#), &file("")] {
        assert!(is_valid(&json(text)), "{text}");
        assert!(is_valid(&json(&file(&jsons(&parse(text).unwrap()).join(",")))), "{text}");
    }
}

#[test]
fn the_mistakes_that_a_schema_can_tell_are_invalid() {
    let is_valid = validator();
    for mistake in mistakes::all().iter().filter(|mistake| mistake.is_in_schema) {
        assert!(!is_valid(&json(&mistake.text)), "{}", mistake.text);
    }
}

#[test]
fn both_judge_alike_whatever_takes_the_place_of_a_value() {
    let replacements = json(
        r#"[null, true, false, [], {}, [{}], -1, 0, 0.5, 1, 1e3, 1001, 399, 400, 599, 600, 1e6, 1000001, 5e10, 50000000001,
            1e17, "", "0", "7", "-7", "429", "1000", "1001", "1000000", "1000001", "1.5", "x", "a b", "a*", "*a", "ALL", "log",
            "sliding", "unlimited", "2r/d", "2r/5s", "2r/", "1h30m", "1 h", " 7 ", " 0", " 429\t", "SLIDING", " Log ", "Unlimited ",
            " 2R/S ", "2R/M", "2r/M", "2R/5MS", " 1H30m ", "1H30M", "1M", "1M2D", "5Ms", {"exact": "*"}, {"max": 1}]"#,
    );
    let beyond_schema = ["unknown attribute", "would share one count", r#"0", it must be a time"#];
    let (is_valid, mut verdicts) = (validator(), [0, 0]);
    for sample in [PLANS, NOGO].map(json) {
        let mut places = Vec::new();
        pointers(&sample, String::new(), &mut places);
        for (place, new) in
            places.iter().flat_map(|place| replacements.as_array().unwrap().iter().map(move |new| (place, new)))
        {
            let mut changed = sample.clone();
            *changed.pointer_mut(place).unwrap() = new.clone();
            let refusal = parse(changed.to_string()).err().map(|error| error.to_string());
            let is_excused = refusal.as_ref().is_some_and(|why| beyond_schema.iter().any(|cause| why.contains(cause)));
            assert!(is_valid(&changed) == refusal.is_none() || is_excused, "{new} at {place}: {refusal:?}");
            verdicts[usize::from(refusal.is_none())] += 1;
        }
    }
    assert!(verdicts.iter().all(|count| *count > 300), "{verdicts:?}");
}

#[test]
fn the_manuals_examples_are_valid_and_load() {
    let is_valid = validator();
    let blocks = include_str!("../../../../docs/rules.md").split("```json\n").skip(1);
    let examples: Vec<_> = blocks.map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(examples.len() >= 3);
    for example in examples {
        // Any of its strings may be an attribute.
        let attributes: Vec<_> = example.split('"').skip(1).step_by(2).collect();
        assert!(is_valid(&json(example)), "{example}");
        assert_eq!(Rules::parse(example.as_bytes(), &attributes).err(), None, "{example}");
    }
}
