//! What a worker does beside serving requests.

use limit_traffic_core::Nanos;

use crate::config::MainConf;
use crate::system::SystemClock;
use crate::zone::Roster;
use crate::{nginx, system};

/// Short enough that a dead worker's slots are back within a second.
pub const TICK: Nanos = Nanos::from_millis(250);

/// Does what is due. The first call is made before any request.
pub fn tick(main: &'static MainConf) {
    SystemClock.catch_up();
    nginx::log_panics(nginx::Log::main());
    if !main.is_started.replace(true) {
        let me = system::this_process();
        me.into_iter().for_each(Roster::join);
        main.zones.iter().for_each(|zone| zone.join(me));
    }
    main.stores.iter().for_each(|store| store.keep_up(&main.zones));
    let mut deaths = Roster::deaths();
    for zone in &main.zones {
        zone.keep_up(&mut deaths);
    }
    flush(main);
}

/// Sends the stores what this turn of the loop has queued.
pub fn flush(main: &'static MainConf) {
    main.stores.iter().for_each(|store| store.flush());
    nginx::stay_alive(main.stores.iter().any(|store| store.is_busy()));
}

/// Takes in what the stores have answered.
pub fn deliver(main: &'static MainConf) {
    main.stores.iter().for_each(|store| store.deliver());
    flush(main);
}
