#![no_main]

use limit_traffic_core::internal::{Query, QueryError};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let escaped = format!("key={}", Query::escape(text).collect::<String>());
    assert_eq!(Query::parse(escaped.as_bytes()).unwrap().take("key").as_deref(), Some(text));

    let pairs: Vec<_> = form_urlencoded::parse(text).collect();
    let named = |name: &str| pairs.iter().filter(|(other, _)| other == name).count();
    match Query::parse(text) {
        Ok(mut query) => {
            for (name, value) in &pairs {
                assert_eq!(String::from_utf8_lossy(&query.take(name).unwrap()), *value);
            }
            assert_eq!(query.finish(), Ok(()));
        }
        Err(QueryError::Repeated(name)) => assert!(named(&name) > 1),
        Err(QueryError::BadEscape(name)) => assert!(named(&name) > 0 && text.contains(&b'%')),
        Err(error) => assert!(error == QueryError::TooLong && pairs.len() > 100),
    }
});
