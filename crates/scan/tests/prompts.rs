//! The estimate of a prompt.

mod common;

use common::*;
use limit_traffic_scan::ATTACHMENT_TOKENS;

const ANTHROPIC: &str = "/v1/messages";
const GEMINI: &str = "/v1beta/models/m:generateContent";
const BEDROCK: &str = "/model/m/converse";

/// The tokens of a body with `@` in it, and how many more they are with 400 more bytes there.
fn price(path: &str, body: &str) -> (u64, u64) {
    let tokens = |bytes| llm_request(path, &body.replace('@', &"A".repeat(bytes))).prompt_tokens;
    (tokens(4), tokens(404) - tokens(4))
}

fn with_part(path: &str, part: &str) -> String {
    match path {
        GEMINI => format!(r#"{{"contents":[{{"parts":[{part}]}}]}}"#),
        "/v1/responses" => format!(r#"{{"input":[{{"content":[{part}]}}]}}"#),
        _ => format!(r#"{{"messages":[{{"content":[{part}]}}]}}"#),
    }
}

#[test]
fn text_costs_a_token_for_four_bytes() {
    let body = r#"{"model":"long-name","temperature":0.5,"max_tokens":9,"messages":[{"role":"user","content":"\u00e9\n45678"}]}"#;
    assert_eq!(llm_request(CHAT, body).prompt_tokens, 3);
    assert_eq!(llm_request("/v1/completions", r#"{"prompt":[[1,100257],[3]]}"#).prompt_tokens, 3);
    assert_eq!(llm_request("/v1/embeddings", r#"{"input":[1,2,3,4,5]}"#).prompt_tokens, 5);
}

#[test]
fn an_attachment_has_a_fixed_price() {
    for (path, part) in [
        (CHAT, r#"{"type":"image_url","image_url":{"url":"data:image/png;base64,@"}}"#),
        (CHAT, r#"{"input_audio":{"data":"@","format":"wav"}}"#),
        (CHAT, r#"{"file":{"file_data":"data:application/pdf;base64,@"}}"#),
        ("/v1/responses", r#"{"image_url":"data:image/png;base64,@"}"#),
        (ANTHROPIC, r#"{"source":{"data":"@","type":"base64","media_type":"image/png"}}"#),
        (ANTHROPIC, r#"{"content":[{"source":{"media_type":"application/pdf","data":"@"}}]}"#),
        (GEMINI, r#"{"inline_data":{"data":"@","mimeType":"video/mp4"}}"#),
        (BEDROCK, r#"{"toolResult":{"content":[{"image":{"source":{"bytes":"@"}}}]}}"#),
        (BEDROCK, r#"{"document":{"source":{"bytes":"@"},"format":"pdf"}}"#),
    ] {
        let (tokens, growth) = price(path, &with_part(path, part));
        assert_eq!((tokens / ATTACHMENT_TOKENS, growth), (1, 0), "{part}");
    }
    assert_eq!(price("/api/chat", r#"{"messages":[{"images":["@","@"]}]}"#), (2 * ATTACHMENT_TOKENS, 0));
    let linked = with_part(CHAT, r#"{"image_url":{"url":"https://example.com/@"}}"#);
    assert_eq!(price(CHAT, &linked), (ATTACHMENT_TOKENS + 6, 100));
}

#[test]
fn text_cannot_pass_for_an_attachment() {
    for (path, part) in [
        (CHAT, r#"{"type":"image_url","text":"data:image/png;base64,@"}"#),
        (CHAT, r#"{"file":{"file_data":"data:text/plain;base64,@"}}"#),
        (CHAT, r#"{"source":{"media_type":"image/png","data":"@"}}"#),
        (ANTHROPIC, r#"{"source":{"media_type":"image/png","data":"@","type":"text"}}"#),
        (ANTHROPIC, r#"{"source":{"media_type":"image/png","data":"@","Type":"text"}}"#),
        (ANTHROPIC, r#"{"input":{"source":{"media_type":"image/png","data":"@"}}}"#),
        (GEMINI, r#"{"inlineData":{"mimeType":"image/png","data":"@","mime_type":"text/plain"}}"#),
        (GEMINI, r#"{"inlineData":{"data":"@"}}"#),
        (BEDROCK, r#"{"document":{"format":"txt","source":{"bytes":"@"}}}"#),
    ] {
        let (tokens, growth) = price(path, &with_part(path, part));
        assert_eq!((tokens / ATTACHMENT_TOKENS, growth), (0, 100), "{part}");
    }
}

#[test]
fn text_counts_wherever_it_is() {
    for body in [
        r#"{"tools":[{"function":{"parameters":{"properties":{"@":{}}}}}]}"#,
        r#"{"tools":[{"images":["@"]}]}"#,
        r#"{"Messages":[{"role":"@"}]}"#,
        r#"{"generationConfig":{"responseSchema":{"description":"@"}}}"#,
        r#"{"system":"@"}"#,
    ] {
        assert_eq!(price("/other", body).1, 100, "{body}");
    }
}
