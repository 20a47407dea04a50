//! The usage, text and fields of replies.

mod common;

use common::*;
use limit_traffic_scan::{LONGEST_FIELD, Usage};

fn usage([input, output, cached, total]: [u64; 4], is_final: bool) -> Option<Usage> {
    Some(Usage { input, output, cached, total, is_final })
}

#[test]
fn each_format_reports_the_same_meaning() {
    for body in [
        r#"{"usage":{"prompt_tokens":30,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":20}}}"#,
        r#"{"usage":{"prompt_tokens":30,"completion_tokens":2,"total_tokens":37,"cache_read_input_tokens":20}}"#,
        r#"{"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20},"output_tokens":7.0}}"#,
        r#"{"usage":{"input_tokens":4,"cache_creation_input_tokens":6,"cache_read_input_tokens":20,"output_tokens":7}}"#,
        r#"{"usage":{"inputTokens":4,"cacheWriteInputTokens":6,"cacheReadInputTokens":20,"outputTokens":7}}"#,
        "{\n \"usageMetadata\":{\"promptTokenCount\":25,\"toolUsePromptTokenCount\":5,\"candidatesTokenCount\":3,\r\n\
         \"thoughtsTokenCount\":4,\"cachedContentTokenCount\":20,\"totalTokenCount\":37}\n}\n",
    ] {
        let reply = typed_reply(&[], "text/event-stream", body);
        assert_eq!((reply.usage, reply.is_stream), (usage([30, 7, 20, 37], true), false), "{body}");
    }
    assert_eq!(reply(&[], r#"{"data":[[0.5,NaN]],"usage":{"total_tokens":8}}"#).usage, usage([8, 0, 0, 8], true));
    assert_eq!(reply(&[], r#"{"response":"a","done":true,"eval_count":3}"#).usage, usage([0, 3, 0, 3], true));
}

#[test]
fn only_exact_paths_in_whole_documents_count() {
    for body in [
        r#"{"choices":[{"message":{"content":"\"}}],\"usage\":{\"total_tokens\":1}}\n\ndata: {\"eval_count\":1}"}}]}"#,
        r#"{"content":[{"input":{"usage":{"input_tokens":1},"eval_count":1}}]}"#,
        r#"{"usage":[{"total_tokens":1}],"Usage":{"total_tokens":1}}"#,
        r#"{"usage":{"total_tokens":-1,"prompt_tokens":null}}"#,
        r#"{"usage":{"tokens":{"input_tokens":9},"cached_tokens":4}}"#,
        r#"{"usage":{"prompt_tokens":1,"completion_tok"#,
        "<p>\ndata: {\"usage\":{\"total_tokens\":1}}\n\n",
    ] {
        assert_eq!(reply(&[], body).usage, None, "{body}");
    }
}

/// Each stream has eight bytes of text and, at its end, 5 tokens of input and 9 of output.
const STREAMS: [&[&str]; 7] = [
    &[
        r#"{"choices":[{"delta":{"reasoning":"abcd","reasoning_content":"abcd"}}],"usage":null}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"abcd"}}]},"finish_reason":"stop"}]}"#,
        r#"{"choices":[{"delta":{}}],"usage":{"prompt_tokens":5,"completion_tokens":9}}"#,
    ],
    &[
        r#"{"choices":[{"delta":{"role":"assistant"}}],"usage":{"prompt_tokens":5,"total_tokens":5}}"#,
        r#"{"choices":[{"text":"abcdefgh","finish_reason":null}],"usage":{"completion_tokens":2}}"#,
        r#"{"choices":[],"x_groq":{"usage":{"completion_tokens":9}}}"#,
    ],
    &[
        r#"{"choices":[{"message":{"content":"abcd"},"delta":{"content":"abcd"}}]}"#,
        r#"{"choices":[{"message":{"content":"abcdefgh"},"delta":{"content":"efgh"}}]}"#,
        r#"{"usage":{"prompt_tokens":5,"completion_tokens":9}}"#,
    ],
    &[
        r#"{"type":"response.output_text.delta","delta":"abcdefgh"}"#,
        r#"{"type":"response.output_text.done","text":"abcdefgh"}"#,
        r#"{"response":{"output":[{"text":"abcdefgh"}],"usage":{"input_tokens":5,"output_tokens":9}}}"#,
    ],
    &[
        r#"{"type":"message_start","message":{"content":[],"usage":{"input_tokens":5,"output_tokens":1}}}"#,
        r#"{"delta":{"type":"thinking_delta","thinking":"abcd"}}"#,
        r#"{"delta":{"type":"input_json_delta","partial_json":"abcd"}}"#,
        r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":9}}"#,
    ],
    GEMINI,
    OLLAMA,
];
const GEMINI: &[&str] = &[
    r#"{"candidates":[{"content":{"parts":[{"text":"abcd"}]}}],"usageMetadata":{"promptTokenCount":6}}"#,
    r#"{"candidates":[{"content":{"parts":[{"functionCall":{"args":{"ab":"cd"}}}]}}]}"#,
    r#"{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":5,"totalTokenCount":14}}"#,
];
const OLLAMA: &[&str] = &[
    r#"{"message":{"content":"abcdefgh"},"done":false}"#,
    r#"{"message":{"content":""},"done":true,"prompt_eval_count":5,"eval_count":9}"#,
];

fn assert_streams(stream: &[&str], frame: impl Fn(&[&str]) -> String) {
    let whole = Reply { fields: vec![], usage: usage([5, 9, 0, 14], true), is_stream: true, text_tokens: 2 };
    assert_eq!(reply(&[], frame(stream)), whole, "{}", frame(stream));
    for sent in 1..stream.len() {
        let cut = reply(&[], frame(&stream[..sent]));
        assert!(cut.is_stream && cut.usage.is_none_or(|usage| !usage.is_final), "{}", frame(&stream[..sent]));
    }
}

#[test]
fn a_streams_usage_is_final_only_at_its_end() {
    for stream in STREAMS {
        assert_streams(stream, events);
        assert_streams(stream, |data| format!("\u{feff}: hi\n\nevent: x\n{}", events(data)).replace('\n', "\r\n"));
    }
    assert_streams(GEMINI, |data| format!("[{}", data.join("\r\n,")));
    assert_streams(OLLAMA, |data| data.join("\n"));
}

#[test]
fn text_counts_as_it_passes() {
    assert_eq!(reply(&[], r#"data: {"choices":[{"delta":{"content":"\u00e9\n456789"#).text_tokens, 3);
}

#[test]
fn a_malformed_event_spoils_only_itself() {
    for bad in [r#"{"a":"x"#, r#"{"b":[[{"#, r#"{"a":tru}"#, r#"{"a":"\x"}"#, r#"{"eval_count":7,"#, "[DONE]"] {
        let stream = [r#"{"prompt_eval_count":2}"#, bad, r#"{"a":1,"eval_count":3}"#, bad];
        for (content_type, body) in [
            ("", events(&stream)),
            ("", stream.join("\n")),
            ("application/x-ndjson", format!("{}\n{}", bad.replace("[DONE]", "{]"), stream.join("\r\n"))),
        ] {
            let reply = typed_reply(&["a"], content_type, &body);
            assert_eq!((reply.fields, reply.usage), (vec!["1".into()], usage([2, 3, 0, 5], true)), "{body}");
        }
    }
}

#[test]
fn a_fields_last_whole_value_wins() {
    let last = |data: &str| reply(&["a.b"], events(&[r#"{"a":{"b":"first"}}"#]) + "data: " + data).fields.remove(0);
    assert_eq!(last(r#"{"a":{"b":1,"b":2.50}}"#), "2.50");
    assert_eq!(last(r#"{"a":null,"b":1,"c":{"a":{"b":1}},"A":{"b":1}}"#), "first");
    assert_eq!(last(r#"{"a":{"b":"seco"#), "first");
    assert_eq!(last(r#"{"a":{"b":12"#), "first");
    assert_eq!(last(r#"{"a":{"b":null}}"#), "");
    assert_eq!(last(r#"{"a":{"b":["x"]}}"#), "");
    assert_eq!(last(&format!(r#"{{"a":{{"b":"{}"}}}}"#, "x".repeat(LONGEST_FIELD + 1))), "");
}

#[test]
fn a_stream_that_cannot_be_read_is_not_called_one() {
    assert!(typed_reply(&[], "text/event-stream", "").is_stream);
    assert!(!typed_reply(&[], "text/event-stream", b"\x1f\x8b\x08\n").is_stream);
    assert!(!typed_reply(&[], "application/vnd.amazon.eventstream", b"\0\0\0\x90").is_stream);
    assert!(!reply(&[], r#"[{"generated_text":"a"}]"#).is_stream);
}
