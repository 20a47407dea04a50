//! A server of the test's own.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use limit_traffic_core::Nanos;
use redis::{Client, Connection, FromRedisValue};
use tempfile::TempDir;

use crate::script::{Call, micros};

/// 2024-01-01T00:00:00Z, a Monday.
pub const START: Nanos = Nanos::from_secs(1_704_067_200);

const GRACE: &str = "local GRACE = 1000";

pub struct Server {
    process: Child,
    connection: Connection,
    _directory: TempDir,
}

impl Server {
    pub fn start() -> Self {
        let binary = env::var("TEST_REDIS_SERVER").unwrap_or("redis-server".into());
        let directory = TempDir::new().unwrap();
        let socket = directory.path().join("socket");
        let mut process = Command::new(&binary)
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(&socket)
            .current_dir(&directory)
            .stdout(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {binary}: {error}"));
        let client = Client::open(format!("unix://{}", socket.display())).unwrap();
        let connect = |_| client.get_connection().inspect_err(|_| thread::sleep(Duration::from_millis(10))).ok();
        let Some(connection) = (0..2000).find_map(connect) else {
            panic!("{binary} did not start: {:?}", process.kill().and(process.wait()))
        };
        Self { process, connection, _directory: directory }
    }

    pub fn command<T: FromRedisValue>(&mut self, words: &[&[u8]]) -> T {
        redis::Cmd::new().arg(words).query(&mut self.connection).unwrap()
    }

    pub fn clear(&mut self) {
        self.command(&[b"FLUSHALL"])
    }

    /// The script's own part of the reply. Keys get no grace, so that one that expires early shows.
    pub fn run(&mut self, call: &Call, now: Nanos, deadline: Nanos) -> Vec<u8> {
        assert!(call.script.source.contains(GRACE));
        let source = include_str!("given_clock.lua").to_owned() + &call.script.source.replace(GRACE, "local GRACE = 0");
        let mut command = redis::cmd("EVAL");
        command.arg(source).arg(call.keys.len()).arg(&call.keys).arg(&micros(deadline).to_le_bytes()).arg(&call.input);
        let mut reply: Vec<u8> = command.arg(&call.arguments).arg(now.0 / 1000).query(&mut self.connection).unwrap();
        for key in &call.keys {
            let lasts_for_ever =
                self.command(&[b"EXISTS", key]) && !self.command::<bool>(&[b"HEXISTS", b"expiries", key]);
            assert!(!lasts_for_ever, "{} has no expiry", key.escape_ascii());
        }
        reply.split_off(2 * size_of::<f64>())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and(self.process.wait());
    }
}
