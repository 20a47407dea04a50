//! The parser of API queries.

use limit_traffic_core::internal::{Query, QueryError};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use crate::support::*;

fn value_of(text: &str, name: &str) -> Option<Vec<u8>> {
    Query::parse(text.as_bytes()).unwrap().take(name)
}

#[test]
fn values_are_read_as_forms_write_them() {
    assert_eq!(value_of("key=Bearer+a%2Bb%3d%FF", "key").unwrap(), b"Bearer a+b=\xff");
    assert_eq!(value_of("&&a=1=2&", "a").unwrap(), b"1=2");
    assert_eq!(value_of("k%65y", "key").unwrap(), b"");
    assert_eq!(value_of("keys=1", "key"), None);
}

#[test]
fn an_ambiguous_query_is_refused() {
    let error = |text: &str| Query::parse(text.as_bytes()).unwrap_err();
    assert_eq!(error("key=1&k%65y=2"), QueryError::Repeated("key".into()));
    for text in ["key=100%", "key=%4", "key=%zz", "key=%%41"] {
        assert_eq!(error(text), QueryError::BadEscape("key".into()));
    }
    assert_eq!(error(&(0..101).map(|number| format!("a{number}&")).collect::<String>()), QueryError::TooLong);
}

#[test]
fn a_parameter_that_nobody_takes_is_an_error() {
    let mut query = Query::parse(b"key=a&fro=1h").unwrap();
    query.take("key");
    assert_eq!(query.finish(), Err(QueryError::Unknown("fro".into())));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_bytes_survive_escaping(values in btree_map(0..20u8, vec(any::<u8>(), 0..40), 0..6)) {
        let pair = |(name, value): (&u8, &Vec<u8>)| format!("n{name}={}", Query::escape(value).collect::<String>());
        let mut query = Query::parse(values.iter().map(pair).collect::<Vec<_>>().join("&").as_bytes()).unwrap();
        for (name, value) in values {
            prop_assert_eq!(query.take(&format!("n{name}")), Some(value));
        }
        prop_assert_eq!(query.finish(), Ok(()));
    }

    #[test]
    fn no_value_is_longer_than_the_query(text in "[a=&%+4F]{0,12}") {
        let value = Query::parse(text.as_bytes()).ok().and_then(|mut query| query.take("a"));
        prop_assert!(value.is_none_or(|value| value.len() < text.len()));
    }
}
