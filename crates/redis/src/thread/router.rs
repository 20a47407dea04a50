//! Which server a call goes to.
//!
//! The `redis` crate's cluster client is not used, since it resends after a dropped connection,
//! which could charge a request twice.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::{Duration, Instant};

use redis::ConnectionInfo;
use redis::cluster_routing::Slot as HashSlot;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::discovery::{Discovery, Map, host_or_same};
use super::link::{Failed, Failure, Progress, renewed};
use super::node::Node;
use crate::name::probe_key;
use crate::script::Call;
use crate::{Config, Layout};

const DISCOVER_EVERY: Duration = Duration::from_secs(1);
const DISCOVERY_PAUSE: Duration = Duration::from_millis(100);
const MOST_REDIRECTIONS: usize = 3;

/// The master of each hash slot.
struct Routes {
    ranges: Vec<(RangeInclusive<u16>, Rc<Node>)>,
    /// An index into `ranges`. Empty if there is only one.
    by_hash_slot: HashMap<HashSlot, u16>,
}

impl Routes {
    fn node_of(&self, key: &[u8]) -> Option<&Rc<Node>> {
        let index = if self.by_hash_slot.is_empty() { 0 } else { *self.by_hash_slot.get(&HashSlot::for_key(key))? };
        self.ranges.get(usize::from(index)).map(|(_, node)| node)
    }

    fn follow(&self, map: &Map) -> bool {
        let ours = self.ranges.iter().map(|(range, node)| (range, node.info().addr()));
        ours.eq(map.iter().map(|(range, info)| (range, info.addr())))
    }
}

pub struct Router {
    config: Rc<Config>,
    /// The progress of the first discovery, which calls wait for.
    progress: Progress,
    /// `None` until the first discovery has ended. Routes stay while later ones fail.
    routes: watch::Sender<Option<Result<Rc<Routes>, String>>>,
    /// The masters, and servers that calls have been redirected to since they last changed.
    nodes: RefCell<Vec<Rc<Node>>>,
    outdated: Notify,
    changed: Rc<Notify>,
}

impl Router {
    /// `report` hears of each change in the health of the store as a whole.
    pub fn start(config: Config, report: impl Fn(Result<(), String>) + 'static) -> Rc<Self> {
        let routes = watch::Sender::new(None);
        let router = Rc::new(Self {
            progress: Progress::new(config.timeout),
            config: Rc::new(config),
            routes,
            nodes: RefCell::default(),
            outdated: Notify::new(),
            changed: Rc::default(),
        });
        spawn_local(Rc::clone(&router).discover());
        spawn_local(Rc::clone(&router).watch_health(report));
        router
    }

    /// `deadline` allows for one round trip. It moves when the store answers in time but another is
    /// needed: to connect, to follow a redirection, or to send a script that the store lacks.
    pub async fn call(&self, call: &Call, mut deadline: Instant) -> Result<Vec<u8>, Failed> {
        let routes = self.progress.wait_for(&self.routes, Option::is_some, &mut deadline).await;
        let owner = || routes??.ok()?.node_of(call.keys.first()?).cloned();
        let (mut node, mut asking) = (owner().ok_or(Failed::NotRun)?, false);
        for _ in 0..=MOST_REDIRECTIONS {
            match node.call(call, deadline, asking).await {
                Ok(reply) => return Ok(reply),
                Err(Failure::Redirected { host, port, is_temporary })
                    if matches!(self.config.layout, Layout::Cluster) =>
                {
                    node = self.node(&self.config.node(host_or_same(&host, node.info()), port));
                    (asking, deadline) = (is_temporary, renewed(deadline, self.config.timeout));
                    self.outdated.notify_one();
                }
                Err(Failure::Redirected { .. }) => break,
                Err(Failure::Failed(failed)) => return Err(failed),
            }
        }
        Err(Failed::NotRun)
    }

    fn node(&self, info: &ConnectionInfo) -> Rc<Node> {
        let mut nodes = self.nodes.borrow_mut();
        nodes.iter().find(|node| node.info().addr() == info.addr()).cloned().unwrap_or_else(|| {
            let node = Rc::new(Node::start(info.clone(), Rc::clone(&self.config), Rc::clone(&self.changed)));
            nodes.push(Rc::clone(&node));
            node
        })
    }

    async fn discover(self: Rc<Self>) {
        let mut discovery = Discovery::default();
        loop {
            let known: Vec<_> = self.nodes.borrow().iter().map(|node| node.info().clone()).collect();
            let found = discovery.map(&self.config, &known, &self.progress).await;
            let is_endpoint = found.is_ok() && !discovery.has_informant();
            let current = self.routes.borrow().clone().and_then(Result::ok);
            match (found, current) {
                (Ok(map), current) if current.as_ref().is_none_or(|routes| !routes.follow(&map)) => {
                    self.routes.send_replace(Some(Ok(self.routes_of(&map))));
                }
                (Err(reason), None) => drop(self.routes.send_replace(Some(Err(reason)))),
                _ => {}
            }
            self.changed.notify_one();
            if matches!(self.config.layout, Layout::Single) {
                return;
            }
            sleep(DISCOVERY_PAUSE).await;
            if is_endpoint {
                // Only a redirection can show that there is more to know.
                self.outdated.notified().await;
            } else {
                let _ = timeout(DISCOVER_EVERY - DISCOVERY_PAUSE, self.outdated.notified()).await;
            }
        }
    }

    fn routes_of(&self, map: &Map) -> Rc<Routes> {
        let ranges: Vec<_> = map.iter().map(|(range, info)| (range.clone(), self.node(info))).collect();
        let numbered = ranges.iter().zip(0..).filter(|_| map.len() > 1);
        let by_hash_slot =
            numbered.flat_map(|((range, _), index)| range.clone().filter_map(HashSlot::new).map(move |it| (it, index)));
        let routes = Routes { by_hash_slot: by_hash_slot.collect(), ranges };

        let mut nodes = self.nodes.borrow_mut();
        nodes.retain(|node| routes.ranges.iter().any(|(_, master)| Rc::ptr_eq(master, node)));
        // A cluster node that is taken for a whole store refuses two keys in different hash slots.
        let key_count = if matches!(self.config.layout, Layout::Cluster) { 1 } else { 2 };
        for node in nodes.iter() {
            let keys = (0..100_000).map(|tag| probe_key(&self.config.prefix, tag));
            let own = keys.filter(|key| routes.node_of(key).is_some_and(|owner| Rc::ptr_eq(owner, node)));
            node.probe_with(own.take(key_count).collect());
        }
        Rc::new(routes)
    }

    async fn watch_health(self: Rc<Self>, report: impl Fn(Result<(), String>)) {
        let mut was_up = None;
        loop {
            self.changed.notified().await;
            if let Some(health) = self.health().filter(|health| was_up != Some(health.is_ok())) {
                was_up = Some(health.is_ok());
                report(health.map_err(|reason| self.config.redact(reason)));
            }
        }
    }

    /// Down if any master is. `None` while that is not known.
    fn health(&self) -> Option<Result<(), String>> {
        let routes = match self.routes.borrow().clone()? {
            Ok(routes) => routes,
            Err(reason) => return Some(Err(reason)),
        };
        let healths = || routes.ranges.iter().map(|(_, node)| node.health());
        healths().flatten().find(Result::is_err).or_else(|| healths().all(|health| health.is_some()).then_some(Ok(())))
    }
}
