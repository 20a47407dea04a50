//! Asking sentinels or cluster nodes which server has which keys.

use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::{ConnectionAddr, ConnectionInfo, RedisError, Value, from_redis_value_ref};
use tokio::time::timeout;

use super::link::{Connection, Progress};
use crate::{Config, Layout};

const ALL_HASH_SLOTS: RangeInclusive<u16> = 0..=16_383;
const LONGEST_HEAD_START: Duration = Duration::from_millis(250);

/// Each master, with a range of hash slots that it serves.
pub type Map = Vec<(RangeInclusive<u16>, ConnectionInfo)>;

#[derive(Default)]
pub struct Discovery {
    /// Whoever answered last time.
    informant: Option<(ConnectionInfo, Connection)>,
}

impl Discovery {
    /// Asks the last informant, then the seeds and `known` servers.
    pub async fn map(&mut self, config: &Config, known: &[ConnectionInfo], progress: &Progress) -> Result<Map, String> {
        let whole = || vec![(ALL_HASH_SLOTS, config.seeds[0].clone())];
        let known = match config.layout {
            Layout::Single => return Ok(whole()),
            Layout::Sentinel(_) => &[],
            Layout::Cluster => known,
        };
        if let Some((info, connection)) = &self.informant
            && let Ok(Some(map)) = ask(config, info, connection).await
        {
            return Ok(map);
        }
        self.informant = None;
        let others = known.iter().filter(|info| config.seeds.iter().all(|seed| seed.addr() != info.addr()));
        let attempts = config.seeds.iter().chain(others).map(|info| async move {
            let named = |reason| format!("{}: {reason}", info.addr());
            let connection = Connection::open(config, info, progress).await.map_err(named)?;
            Ok((ask(config, info, &connection).await.map_err(named)?, info, connection))
        });
        let (map, info, connection) = first_success(attempts, LONGEST_HEAD_START.min(config.timeout / 4)).await?;
        self.informant = map.is_some().then(|| (info.clone(), connection));
        Ok(map.unwrap_or_else(whole))
    }

    pub fn has_informant(&self) -> bool {
        self.informant.is_some()
    }
}

/// Starts each attempt when one has failed or the last has had its head start, so that a frozen
/// server delays the answer only by that much. The error has the reasons of all.
async fn first_success<T>(
    mut attempts: impl Iterator<Item = impl Future<Output = Result<T, String>>>,
    head_start: Duration,
) -> Result<T, String> {
    let (mut running, mut reasons) = (FuturesUnordered::new(), Vec::new());
    loop {
        let ended = match attempts.next() {
            Some(attempt) => {
                running.push(attempt);
                let Ok(ended) = timeout(head_start, running.next()).await else { continue };
                ended
            }
            None => running.next().await,
        };
        match ended {
            Some(Ok(success)) => return Ok(success),
            Some(Err(reason)) => reasons.push(reason),
            None => return Err(reasons.join("; ")),
        }
    }
}

/// `None` from an endpoint that hides its shards, and takes every hash slot itself.
async fn ask(config: &Config, informant: &ConnectionInfo, connection: &Connection) -> Result<Option<Map>, String> {
    if let Layout::Sentinel(name) = &config.layout {
        let reply = connection.send(redis::pipe().cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name)).await;
        let master: Option<(String, u16)> = from_redis_value_ref(&reply.map_err(|error| connection.explain(&error))?)
            .map_err(|_| "unexpected reply")?;
        let (host, port) = master.ok_or("the sentinel knows no master of that name")?;
        return Ok(Some(vec![(ALL_HASH_SLOTS, config.node(&host, port))]));
    }
    match connection.send(redis::pipe().cmd("CLUSTER").arg("SLOTS")).await {
        Ok(reply) => Ok(Some(read_hash_slots(config, informant, &reply).ok_or("the node knows of no slots")?)),
        Err(error) if !is_unsupported(&error) => Err(connection.explain(&error)),
        // Several such servers may share nothing, and workers would count apart.
        Err(_) if config.seeds.len() > 1 => Err("a server without CLUSTER SLOTS must be the store's only URL".into()),
        Err(_) => Ok(None),
    }
}

/// Servers and proxies word this differently, not always after `ERR`. A passing or curable refusal is not it.
fn is_unsupported(error: &RedisError) -> bool {
    let detail = error.detail().unwrap_or_default().to_ascii_lowercase();
    let says = |word: &&str| detail.contains(word);
    !matches!(error.code(), None | Some("NOPERM" | "NOAUTH" | "DENIED" | "BUSY" | "LOADING"))
        && ["command", "disabled", "support"].iter().any(says)
}

fn read_hash_slots(config: &Config, informant: &ConnectionInfo, reply: &Value) -> Option<Map> {
    let ranges: Vec<Vec<Value>> = from_redis_value_ref(reply).ok()?;
    let read = |range: &Vec<Value>| {
        let [first, last, Value::Array(master), ..] = range.as_slice() else { return None };
        let number = |value| from_redis_value_ref::<u16>(value).ok();
        let host = from_redis_value_ref::<Option<String>>(master.first()?).ok()?.unwrap_or_default();
        Some((number(first)?..=number(last)?, config.node(host_or_same(&host, informant), number(master.get(1)?)?)))
    };
    let mut map = ranges.iter().map(read).collect::<Option<Map>>().filter(|map| !map.is_empty())?;
    map.sort_by_key(|(range, _)| *range.start());
    Some(map)
}

/// A node leaves the host out where it is the one that the node itself was reached at.
pub fn host_or_same<'a>(host: &'a str, informant: &'a ConnectionInfo) -> &'a str {
    match informant.addr() {
        ConnectionAddr::Tcp(same, _) | ConnectionAddr::TcpTls { host: same, .. } if host.is_empty() => same,
        _ => host,
    }
}
