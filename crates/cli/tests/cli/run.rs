//! A directory of files, and the command run in it.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const START: u64 = 1_780_000_000;
/// The format of the lines that [`timed`] writes.
pub const TIMED: &str = r#"log_format timed '$remote_addr $msec $request_time $host "$request"';"#;

pub struct Files(TempDir);

pub struct Outcome {
    pub status: i32,
    pub output: String,
    pub errors: String,
}

impl Files {
    pub fn new(configuration: &str, log: impl AsRef<[u8]>) -> Self {
        Self(TempDir::new().unwrap()).with("nginx.conf", configuration).with("access.log", log)
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// The words of `line` are its arguments. A last one such as `<name` is its standard input.
    pub fn run(&self, line: &str) -> Outcome {
        let (arguments, input) = line.split_once('<').map_or((line, None), |(words, name)| (words, Some(name)));
        let input = input.map_or(Stdio::null(), |name| fs::File::open(self.0.path().join(name)).unwrap().into());
        let mut command = Command::new(env!("CARGO_BIN_EXE_limit-traffic"));
        let done = command.args(arguments.split_whitespace()).current_dir(&self.0).stdin(input).output().unwrap();
        let [output, errors] = [done.stdout, done.stderr].map(|text| String::from_utf8(text).unwrap());
        Outcome { status: done.status.code().unwrap(), output, errors }
    }

    pub fn output(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert_eq!(outcome.status, 0, "{}", outcome.errors);
        outcome.output
    }

    pub fn error(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert_eq!((outcome.status, &*outcome.output), (1, ""), "{}", outcome.errors);
        outcome.errors
    }

    pub fn report_of(&self, logs: &str) -> Value {
        serde_json::from_str(&self.output(&format!("replay -c nginx.conf --json {logs}"))).unwrap()
    }

    pub fn report(&self) -> Value {
        self.report_of("access.log")
    }

    /// The first letter of each line's verdict.
    pub fn verdicts(&self) -> String {
        self.output("replay -c nginx.conf --verdicts access.log").lines().map(|line| &line[..1]).collect()
    }
}

/// A request that arrives `at` milliseconds after the start, and takes `duration` more.
pub fn timed(client: &str, at: u64, duration: u64, url: &str) -> String {
    let (host, path) = url.split_at(url.find('/').unwrap());
    let seconds = |millis: u64| format!("{}.{:03}", millis / 1000, millis % 1000);
    let (end, duration) = (seconds(START * 1000 + at + duration), seconds(duration));
    format!("{client} {end} {duration} {} \"GET {path} HTTP/1.1\"\n", if host.is_empty() { "-" } else { host })
}

/// Seeded numbers below a bound.
pub fn numbers() -> impl FnMut(u64) -> u64 {
    let mut state = 1u64;
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % bound
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
