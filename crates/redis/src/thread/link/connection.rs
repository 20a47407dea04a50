//! Connecting to one server, and signing in.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, Pipeline, RedisError, RedisResult, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream, lookup_host};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::progress::Progress;
use crate::Config;

pub struct Connection {
    commands: MultiplexedConnection,
    /// The task that owns the socket.
    driver: AbortHandle,
    /// What to change if the server hangs up. Its first reply clears this.
    advice: Cell<Option<&'static str>>,
}

impl Connection {
    pub async fn open(config: &Config, info: &ConnectionInfo, progress: &Progress) -> Result<Self, String> {
        let steps = Steps { progress, patience: (config.timeout * 4).max(Duration::from_secs(1)) };
        let text = |error: io::Error| error.to_string();
        match info.addr() {
            ConnectionAddr::Unix(path) => {
                let stream = steps.run(1, UnixStream::connect(path)).await.map_err(text)?;
                steps.sign_in(info, stream, None).await
            }
            ConnectionAddr::Tcp(host, port) => {
                steps.sign_in(info, steps.connect(host, *port).await.map_err(text)?, None).await
            }
            ConnectionAddr::TcpTls { host, port, .. } => {
                let handshake = config.tls.handshake(host)?;
                let stream = steps.connect(host, *port).await.map_err(text)?;
                // TLS 1.2 takes two round trips.
                let stream = steps.run(2, handshake.run(stream)).await.map_err(|error| handshake.explain(&error))?;
                steps.sign_in(info, stream, handshake.client_certificate_advice()).await
            }
            _ => Err("unsupported kind of address".into()),
        }
    }

    /// The reply to the last command.
    pub async fn send(&self, pipeline: &Pipeline) -> RedisResult<Value> {
        let mut replies = self.commands.clone().req_packed_commands(pipeline, 0, pipeline.len()).await?;
        self.advice.set(None);
        replies.pop().unwrap_or(Value::Nil).extract_error()
    }

    pub fn explain(&self, error: &RedisError) -> String {
        explain(error, self.advice.get())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn explain(error: &RedisError, advice: Option<&str>) -> String {
    match advice {
        Some(advice) if error.is_io_error() && !error.is_timeout() => format!("{error}; {advice}"),
        _ => error.to_string(),
    }
}

struct Steps<'a> {
    progress: &'a Progress,
    /// How long a step may take. Calls stop waiting for it sooner.
    patience: Duration,
}

impl Steps<'_> {
    async fn run<T, E: From<io::Error>>(
        &self,
        round_trips: u32,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.progress.begin_step(round_trips);
        timeout(self.patience, step).await.map_err(io::Error::from)?
    }

    /// Connects to whichever of the host's addresses answers first.
    async fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let addresses = self.run(1, lookup_host((host, port))).await?;
        let attempts: Vec<_> = addresses.map(|address| Box::pin(TcpStream::connect(address))).collect();
        if attempts.is_empty() {
            return Err(io::Error::other("the host has no address"));
        }
        let (stream, _) = self.run(1, select_ok(attempts)).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    async fn sign_in(
        &self,
        info: &ConnectionInfo,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        advice: Option<&'static str>,
    ) -> Result<Connection, String> {
        // A user with the manual's ACL may not call `CLIENT SETINFO`, and each try would be in the store's ACL log.
        let login = info.redis_settings().clone().set_skip_set_lib_name();
        let options = AsyncConnectionConfig::new().set_response_timeout(Some(self.patience));
        let signed_in = self.run(1, MultiplexedConnection::new_with_config(&login, stream, options)).await;
        let (commands, driver) = signed_in.map_err(|error| explain(&error, advice))?;
        // The caller's first command is the last step.
        self.progress.begin_step(1);
        Ok(Connection { commands, driver: tokio::spawn(driver).abort_handle(), advice: Cell::new(advice) })
    }
}
