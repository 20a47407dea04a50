//! Asking sentinels or cluster nodes which server has which keys.

use std::ops::RangeInclusive;

use redis::aio::MultiplexedConnection;
use redis::{ConnectionAddr, ConnectionInfo, ErrorKind, RedisResult, Value, from_redis_value_ref};

use super::link::connect;
use crate::{Config, Layout};

const ALL_SLOTS: RangeInclusive<u16> = 0..=16_383;

/// Each master, with a range of slots that it serves.
pub type Map = Vec<(RangeInclusive<u16>, ConnectionInfo)>;

#[derive(Default)]
pub struct Discovery {
    /// Whoever answered last time.
    informant: Option<(ConnectionInfo, MultiplexedConnection)>,
}

impl Discovery {
    /// Asks the last informant, then the seeds and `known` servers in turn.
    pub async fn map(&mut self, config: &Config, known: &[ConnectionInfo]) -> Result<Map, String> {
        let known = match config.layout {
            Layout::Single => return Ok(vec![(ALL_SLOTS, config.seeds[0].clone())]),
            Layout::Sentinel(_) => &[],
            Layout::Cluster => known,
        };
        if let Some((info, connection)) = &mut self.informant
            && let Ok(map) = ask(config, info, connection).await
        {
            return Ok(map);
        }
        self.informant = None;
        let mut reason = String::new();
        for info in config.seeds.iter().chain(known) {
            let attempt = async {
                let mut connection = connect(info, config.timeout).await?;
                ask(config, info, &mut connection).await.map(|map| (map, connection))
            };
            match attempt.await {
                Ok((map, connection)) => {
                    self.informant = Some((info.clone(), connection));
                    return Ok(map);
                }
                Err(error) => reason = format!("{}: {error}", info.addr()),
            }
        }
        Err(reason)
    }
}

async fn ask(config: &Config, informant: &ConnectionInfo, connection: &mut MultiplexedConnection) -> RedisResult<Map> {
    if let Layout::Sentinel(name) = &config.layout {
        let master: Option<(String, u16)> =
            redis::cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name).query_async(connection).await?;
        let (host, port) = master.ok_or((ErrorKind::Client, "the sentinel knows no master of that name"))?;
        return Ok(vec![(ALL_SLOTS, config.node(&host, port))]);
    }
    let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(connection).await?;
    let read = |range: &Vec<Value>| {
        let [first, last, Value::Array(master), ..] = range.as_slice() else { return None };
        let number = |value| from_redis_value_ref::<u16>(value).ok();
        let host = from_redis_value_ref::<Option<String>>(master.first()?).ok()?.unwrap_or_default();
        Some((number(first)?..=number(last)?, config.node(host_or_same(&host, informant), number(master.get(1)?)?)))
    };
    let mut map = ranges.iter().map(read).collect::<Option<Map>>().filter(|map| !map.is_empty());
    map.iter_mut().for_each(|map| map.sort_by_key(|(slots, _)| *slots.start()));
    Ok(map.ok_or((ErrorKind::Client, "the node knows of no slots"))?)
}

/// A node leaves the host out where it is the one that the node itself was reached at.
pub fn host_or_same<'a>(host: &'a str, informant: &'a ConnectionInfo) -> &'a str {
    match informant.addr() {
        ConnectionAddr::Tcp(same, _) | ConnectionAddr::TcpTls { host: same, .. } if host.is_empty() => same,
        _ => host,
    }
}
