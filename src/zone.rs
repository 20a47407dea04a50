//! Opening zones in nginx's shared memory, and passing their counts from one configuration to the next.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use limit_traffic_core::Table;
use limit_traffic_engine::{self as engine, Engine};
use limit_traffic_nginx::{ConfError, EventLoop, ZoneMemory};
use limit_traffic_system::clock;

use crate::conf::Loaded;
use crate::runtime::nginx_level;

thread_local! {
    /// The engine of the last configuration that could no longer fail. Its zones are still mapped.
    static RUNNING: RefCell<Weak<Engine>> = const { RefCell::new(Weak::new()) };
}

pub fn open(event_loop: EventLoop, loaded: &Loaded, index: usize, zone: ZoneMemory) -> Result<(), ConfError> {
    // SAFETY: these are whole pages that hold nothing but this zone's table. nginx unmaps them only after the next
    // configuration has replaced this one in `RUNNING`, or when this one fails before it gets there. From then on the
    // engine is only dropped, and dropping a table does not touch its memory. The exception is a reload under
    // `master_process off`, a developer's mode in which nginx frees the configuration of running requests as well.
    let table = |secret| unsafe { Table::in_memory(zone.memory, Arc::new(()), secret) };
    let memory = engine::ZoneMemory { table: &table, is_reused: zone.is_reused, is_test: event_loop.is_config_test() };
    let (engine, previous) = (&loaded.engine, RUNNING.with_borrow(Weak::upgrade));
    let zones = &engine.config().zones;
    engine
        .open_zone(index, &memory, previous.as_deref())
        .map_err(|error| ConfError::Message(format!("{error} in {}", zones[index].position)))?;

    loaded.open_zones.update(|count| count + 1);
    if loaded.open_zones.get() == zones.len() {
        for level in loaded.unplanned.take() {
            level.plan.get_or_init(|| engine.plan(level.location()));
        }
    }
    Ok(())
}

/// Makes `engine` the running one.
pub fn take_over(event_loop: EventLoop, engine: &Rc<Engine>) {
    clock::start(None);
    let previous = RUNNING.replace(Rc::downgrade(engine)).upgrade();
    if !event_loop.is_config_test() {
        engine.take_over(previous.as_deref(), &|level, message| event_loop.log().write(nginx_level(level), message));
    }
}
