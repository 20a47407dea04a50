//! What a worker does beside serving requests.

use limit_traffic_engine::{Engine, TICK};
use limit_traffic_nginx::{EventLoop, log_panics};
use limit_traffic_system::clock;

use crate::conf::Loaded;

pub fn start(event_loop: EventLoop, loaded: &Loaded) {
    if !loaded.engine.config().zones.is_empty() {
        event_loop.start_ticking(TICK.ceil_millis() as u32);
        tick(event_loop, loaded);
    }
}

pub fn tick(event_loop: EventLoop, loaded: &Loaded) {
    clock::catch_up();
    log_panics(event_loop.log());
    // Under `master_process off`, a reload brings a new configuration but no new process.
    if !loaded.has_joined.replace(true) {
        loaded.engine.join();
    }
    loaded.engine.tick();
    flush(event_loop, &loaded.engine);
}

/// Takes in what the stores have answered.
pub fn deliver(event_loop: EventLoop, engine: &Engine) {
    engine.deliver();
    flush(event_loop, engine);
}

/// Sends the stores what this turn of the loop has queued.
pub fn flush(event_loop: EventLoop, engine: &Engine) {
    engine.flush();
    event_loop.stay_alive(engine.is_busy());
}
