//! The model, the output and the streaming that an LLM request asks for.

mod common;

use common::*;
use limit_traffic_scan::{ATTACHMENT_TOKENS, BadBody};
use serde_json::Value;

const GEMINI: &str = "/v1beta/models/flash:generateContent";

#[test]
fn the_output_is_the_most_that_is_asked_for() {
    let (default, most) = (LIMITS.default_output, LIMITS.max_output);
    for (path, members, tokens) in [
        (CHAT, r#""max_tokens":null"#, default),
        (CHAT, r#""max_tokens":0"#, default),
        (CHAT, r#""max\u005ftokens":7"#, 7),
        (CHAT, r#""max_tokens":" 70""#, 70),
        (CHAT, r#""max_tokens":6.5"#, 7),
        (CHAT, r#""max_tokens":0.3e4"#, 3000),
        (CHAT, r#""max_tokens":1e999"#, most),
        (CHAT, r#""max_tokens":-1"#, most),
        (CHAT, r#""max_tokens":"1_000""#, most),
        (CHAT, r#""max_tokens":[1]"#, most),
        (CHAT, r#""max_completion_tokens":900,"max_tokens":1"#, 900),
        (CHAT, r#""max_tokens":10,"n":"3","best_of":2"#, 30),
        (CHAT, r#""n":2,"best_of":4"#, 4 * default),
        (CHAT, r#""min_tokens":900"#, 900),
        (CHAT, r#""max_tokens":1,"n_predict":900"#, 900),
        (CHAT, r#""max_output_tokens":1,"options":{"num_predict":1}"#, default),
        (CHAT, r#""tools":[{"max_tokens":1}],"options":[{"num_predict":900}]"#, default),
        ("/v1/completions", r#""max_tokens":10,"n":2,"prompt":["a","b",[1,2]]"#, 60),
        ("/v1/completions", r#""max_tokens":10,"prompt":[1,2,3]"#, 10),
        ("/v1/responses", r#""max_output_tokens":7,"prompt":{"id":"a","version":"1"}"#, 7),
        ("/v1/messages", r#""max_tokens":7"#, 7),
        ("/completion", r#""n_predict":7"#, 7),
        ("/api/chat", r#""options":{"num_predict":7}"#, 7),
        ("/api/generate", r#""options":{"num_predict":-2}"#, most),
        ("/model/m/converse", r#""inferenceConfig":{"maxTokens":7}"#, 7),
        (GEMINI, r#""generationConfig":{"maxOutputTokens":7,"candidate_count":2}"#, 14),
        (GEMINI, r#""generation_config":{"max_output_tokens":"7"}"#, 7),
        ("/v1/embeddings", r#""max_tokens":7"#, 0),
        ("/api/embed", "", 0),
        ("/v1beta/models/m:batchEmbedContents", "", 0),
    ] {
        assert_eq!(llm_request(path, &format!("{{{members}}}")).output_tokens, tokens, "{path} {members}");
    }
    assert_eq!(llm_request(CHAT, r#"{"max_tokens":9999,"n":3}"#).output_tokens, 3 * most);
}

#[test]
fn a_setting_twice_or_in_another_case_is_refused() {
    let names = "model stream stream_options prompt max_tokens max_completion_tokens max_output_tokens n best_of \
                 n_predict stream_options.include_usage generationConfig.maxOutputTokens options.num_predict \
                 generation_config.candidate_count inferenceConfig.maxTokens";
    for path in names.split(' ') {
        let (parent, name) = path.split_once('.').unwrap_or(("", path));
        let verdict = |members: String| {
            let body =
                if parent.is_empty() { format!("{{{members}}}") } else { format!(r#"{{"{parent}":{{{members}}}}}"#) };
            typed_llm_request(CHAT, JSON, &body).err()
        };
        let escaped = format!("\\u{:04x}{}", name.as_bytes()[0], &name[1..]);
        assert_eq!(verdict(format!(r#""{escaped}":1"#)), None, "{path}");
        assert_eq!(verdict(format!(r#""{name}":1,"{escaped}":2"#)), Some(BadBody::Repeated), "{path}");
        assert_eq!(verdict(format!(r#""{}":1"#, name.to_uppercase())), Some(BadBody::OtherSpelling), "{path}");
    }
    for body in [
        r#"{"generationConfig":{"maxOutputTokens":1},"generation_config":{}}"#,
        r#"{"generationConfig":{"maxOutputTokens":1,"max_output_tokens":null}}"#,
    ] {
        assert_eq!(typed_llm_request(GEMINI, JSON, body), Err(BadBody::Repeated));
    }
    assert_eq!(typed_llm_request(CHAT, FORM, r#"{"model":"a","x":"&model=b"}"#), Err(BadBody::AlsoAForm));
}

#[test]
fn the_path_names_the_model_for_gemini_and_bedrock() {
    for (path, model) in [
        (CHAT, "own"),
        (GEMINI, "flash"),
        ("/v1/projects/p/locations/l/publishers/google/models/pro:streamGenerateContent", "pro"),
        ("/model/us.maker.big-v1:0/converse", "us.maker.big-v1:0"),
        (
            "/model/arn:aws:bedrock:x:1:inference-profile/big/converse-stream",
            "arn:aws:bedrock:x:1:inference-profile/big",
        ),
    ] {
        assert_eq!(llm_request(path, r#"{"tools":{"model":"x"},"model":"\u006fwn"}"#).model(), model.as_bytes());
    }
    assert_eq!(typed_llm_request(CHAT, FORM, "model=a%2Fb").unwrap().model(), b"a/b");
    let long = "m".repeat(1025);
    assert_eq!(typed_llm_request(&format!("/model/{long}/converse"), JSON, "{}"), Err(BadBody::FieldTooLong));
    assert_eq!(typed_llm_request(CHAT, JSON, &format!(r#"{{"model":"{long}"}}"#)), Err(BadBody::FieldTooLong));
}

#[test]
fn a_stream_is_recognised_in_every_form() {
    let is_streamed = |path, value| llm_request(path, &format!(r#"{{"stream":{value}}}"#)).is_streamed;
    assert!(["true", r#""true""#, r#""Yes""#, "1", "1.0"].iter().all(|value| is_streamed(CHAT, *value)));
    assert!(!["false", r#""False""#, "0", "null"].iter().any(|value| is_streamed(CHAT, *value)));
    assert!(llm_request("/api/chat", "{}").is_streamed && !is_streamed("/api/chat", "false"));
    assert!(is_streamed("/v1beta/models/m:streamGenerateContent", "false") && !is_streamed(GEMINI, "true"));
}

#[test]
fn the_edit_asks_for_usage_and_changes_nothing_else() {
    for options in [
        "",
        r#","stream_options":null"#,
        r#","stream_options":[{"include_usage":true}]"#,
        r#","stream_options":{ }"#,
        r#","stream_options":{"other":1}"#,
        r#","stream_options":{"include_usage":false,"other":1}"#,
        r#","stream_options":{"other":1,"include\u005fusage" : 0 }"#,
        r#","stream_options":{"include_usage":"true"}"#,
        r#","stream_options":{"include_usage":{"a":true}}"#,
    ] {
        let mut body = format!("\u{feff} {{\"stream\":1{options},\"n\":1}}\n");
        let mut expected: Value = serde_json::from_str(&body[3..]).unwrap();
        if !expected["stream_options"].is_object() {
            expected["stream_options"] = Value::Null;
        }
        expected["stream_options"]["include_usage"] = true.into();
        let edit = llm_request(CHAT, &body).usage_edit.unwrap();
        body.replace_range(edit.at as usize..(edit.at + edit.removed) as usize, str::from_utf8(edit.inserted).unwrap());
        assert_eq!(serde_json::from_str::<Value>(&body[3..]).unwrap(), expected);
        assert_eq!(llm_request(CHAT, &body).usage_edit, None);
    }
    assert_eq!(llm_request(CHAT, r#"{"stream":false}"#).usage_edit, None);
    assert!(llm_request("/v1/completions/", r#"{"stream":true}"#).usage_edit.is_some());
    for path in ["/v1/messages", "/v1/responses", "/api/chat", "/other"] {
        assert_eq!(llm_request(path, r#"{"stream":true}"#).usage_edit, None);
    }
}

#[test]
fn a_body_that_is_not_json_has_a_fixed_price() {
    for (body, tokens) in [("", (0, 0)), (" \n", (0, 0)), ("--x\r\n", (ATTACHMENT_TOKENS, LIMITS.default_output))] {
        let request = llm_request(CHAT, body);
        assert_eq!((request.prompt_tokens, request.output_tokens), tokens);
    }
}
