//! What a worker does beside serving requests.

use limit_traffic_core::Nanos;

use crate::config::MainConf;
use crate::{nginx, system};

/// Short enough that a dead worker's slots are back within a second.
pub const TICK: Nanos = Nanos::from_millis(250);

pub fn start(main: &'static MainConf) {
    if main.zones.is_empty() {
        return;
    }
    let me = system::this_process();
    main.zones.iter().for_each(|zone| zone.join(me));
    nginx::tick_after(tick(main));
}

/// Does what is due, and tells when to call again.
pub fn tick(main: &'static MainConf) -> Nanos {
    main.zones.iter().for_each(|zone| zone.keep_up());
    TICK
}
