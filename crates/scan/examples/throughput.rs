//! Prints how fast replies are scanned, as one `name value` on each line.

use std::hint::black_box;
use std::time::Instant;

use limit_traffic_scan::{LlmLimits, RequestHead, RequestScanner, ResponseScanner};

/// The size of the pieces in which nginx passes a proxied reply by default.
const PIECE: usize = 4096;
const ROUNDS: usize = 30;
const EVENTS: usize = 2000;
const USAGE: &str = r#""usage":{"prompt_tokens":10,"completion_tokens":20,"total_tokens":30}"#;
const PROSE: &str = r#"A limit counts what each client has used, and refuses the request that would go past it. It is \"fair\" if no client can starve another.\n\n"#;
const EVENT: &str = concat!(
    r#"data: {"id":"chatcmpl-0123456789abcdefghijklmn","object":"chat.completion.chunk","created":1790000000,"#,
    r#""model":"example-model","choices":[{"index":0,"delta":{"content":" tokens"},"logprobs":null,"#,
    r#""finish_reason":null}],"usage":null,"obfuscation":"ab"}"#,
    "\n\n"
);

/// The seconds that the quickest round takes, since other work can only slow a round.
fn seconds(mut round: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        round();
        start.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(time).fold(f64::INFINITY, f64::min)
}

fn reply_rate(reply: &str) -> f64 {
    let seconds = seconds(|| {
        let mut scanner = ResponseScanner::new(&mut [], true, b"application/json");
        black_box(reply).as_bytes().chunks(PIECE).for_each(|piece| scanner.feed(piece));
        assert_eq!(scanner.usage().map(|usage| usage.total), Some(30));
    });
    reply.len() as f64 / seconds / 1e9
}

fn request_rate(request: &str) -> f64 {
    let limits = LlmLimits { default_output: 1024, max_output: 4096 };
    let head = RequestHead { content_type: b"application/json", path: b"/v1/chat/completions" };
    let seconds = seconds(|| {
        let mut scanner = RequestScanner::new(&mut [], Some(limits), head);
        black_box(request).as_bytes().chunks(PIECE).for_each(|piece| scanner.feed(piece).unwrap());
        assert!(scanner.finish().unwrap().unwrap().prompt_tokens > 0);
    });
    request.len() as f64 / seconds / 1e9
}

fn event_nanoseconds(mut feed: impl FnMut(&mut ResponseScanner, &mut [u8])) -> f64 {
    let mut event = EVENT.as_bytes().to_vec();
    let seconds = seconds(|| {
        let mut scanner = ResponseScanner::new(&mut [], true, b"text/event-stream");
        (0..EVENTS).for_each(|_| feed(&mut scanner, black_box(&mut event)));
        assert_eq!(scanner.text_tokens(), (EVENTS * " tokens".len() / 4) as u64);
    });
    seconds * 1e9 / EVENTS as f64
}

fn main() {
    let message = format!(r#"{{"role":"assistant","content":"{}"}}"#, PROSE.repeat(30_000));
    let vector = ["-0.0069292834", "0.024047505", "-4.547132e-05"].repeat(512).join(",");
    let vectors = vec![format!(r#"{{"object":"embedding","index":0,"embedding":[{vector}]}}"#); 200].join(",");

    println!("chat_gb_per_s {:.2}", reply_rate(&format!(r#"{{"choices":[{{"message":{message}}}],{USAGE}}}"#)));
    println!("embeddings_gb_per_s {:.2}", reply_rate(&format!(r#"{{"data":[{vectors}],{USAGE}}}"#)));
    println!("request_gb_per_s {:.2}", request_rate(&format!(r#"{{"model":"m","messages":[{message}]}}"#)));
    println!("event_ns {:.0}", event_nanoseconds(|scanner, event| scanner.feed(event)));
    let withholding = event_nanoseconds(|scanner, event| {
        assert_eq!(scanner.feed_withholding(event, |_| panic!("nothing was held")), EVENT.len());
    });
    println!("event_withholding_ns {withholding:.0}");
}
