//! An engine, and the process that it believes it runs in.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::{fmt, io};

use anyhow::{Context, Result};
use limit_traffic_config::{LogLevel, StoreConfig};
use limit_traffic_core::internal::Workers;
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_engine::{Engine, Plan, Runtime, StoreClient, ZoneMemory};
use limit_traffic_system::private_table;

use crate::limits::Limits;

/// Any will do, and the same one gives the same report each time.
const SECRET: u128 = 1;
/// No limit remembers anything for this long. A table's clock has room for only a dozen such gaps.
const LONGEST_GAP: Nanos = Nanos::from_secs(2 * 366 * 86_400);

#[derive(Default)]
pub struct LogRuntime {
    now: Cell<Nanos>,
    unix: Cell<Nanos>,
    /// A queue has called a waiter.
    pub is_woken: Cell<bool>,
    /// The tokens of the requests whose wait has been ended.
    pub unparked: RefCell<Vec<u64>>,
    /// How many values of variables were not valid, and the line about the first.
    pub invalid_values: RefCell<Option<(u64, String)>>,
}

impl LogRuntime {
    /// The moment on the engine's clock that `unix` will be, which must not have passed.
    pub fn moment_of(&self, unix: Nanos) -> Nanos {
        let gap = unix - self.unix.get();
        // Whole seconds are dropped, so that both clocks agree on where a millisecond ends.
        self.now.get() + if gap > LONGEST_GAP { LONGEST_GAP + Nanos(gap.0 % Nanos::SECOND.0) } else { gap }
    }

    pub fn advance_to(&self, moment: Nanos) {
        self.unix.set(self.unix.get() + (moment - self.now.get()));
        self.now.set(moment.max(self.now.get()));
    }

    pub fn set_unix(&self, unix: Nanos) {
        self.unix.set(unix);
    }
}

impl Clock for LogRuntime {
    fn now(&self) -> Nanos {
        self.now.get()
    }

    fn unix(&self) -> Nanos {
        self.unix.get()
    }
}

impl Workers for LogRuntime {
    fn wake(&self, _: u64) {
        self.is_woken.set(true);
    }
}

impl Runtime for LogRuntime {
    /// The report has all that the other lines would tell.
    fn log(&self, _: LogLevel, message: fmt::Arguments<'_>) {
        let message = message.to_string();
        if message.starts_with("invalid ") {
            self.invalid_values.borrow_mut().get_or_insert((0, message)).0 += 1;
        }
    }

    fn later(&self, job: Box<dyn FnOnce()>) {
        job();
    }

    fn flush_soon(&self) {}

    fn worker_number(&self) -> usize {
        0
    }

    fn is_exiting(&self) -> bool {
        false
    }

    fn listen_to_workers(&self) -> io::Result<u64> {
        Ok(1)
    }

    fn unpark(&self, token: u64) {
        self.unparked.borrow_mut().push(token);
    }

    fn connect(&self, _: &StoreConfig) -> io::Result<Box<dyn StoreClient>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub struct World {
    pub engine: Engine,
    pub runtime: Rc<LogRuntime>,
    /// By scope.
    pub plans: Vec<Plan>,
}

impl World {
    pub fn new(limits: &Limits) -> Result<Self> {
        let runtime = Rc::new(LogRuntime::default());
        let engine = Engine::new(Rc::clone(&limits.config), runtime.clone())?;
        for (index, zone) in limits.config.zones.iter().enumerate() {
            let memory =
                ZoneMemory { table: &|_| private_table(zone.size, SECRET).ok(), is_reused: false, is_test: false };
            engine
                .open_zone(index, &memory, None)
                .with_context(|| format!("zone \"{}\" in {}", zone.name, zone.position))?;
        }
        engine.join();
        Ok(Self { plans: limits.locations.iter().map(|location| engine.plan(location)).collect(), engine, runtime })
    }
}
