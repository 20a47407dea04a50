//! A worker's event loop, as the engine sees it.

use std::{fmt, io};

use limit_traffic_config::{LogLevel, StoreConfig};
use limit_traffic_core::internal::Workers;
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_engine::{Runtime, StoreClient, start_redis_client};
use limit_traffic_nginx::{EventLoop, Level};
use limit_traffic_system::{clock, random_secret};

#[derive(Clone, Copy)]
pub struct WorkerRuntime(pub EventLoop);

impl Clock for WorkerRuntime {
    fn now(&self) -> Nanos {
        clock::now()
    }

    fn recent(&self) -> Nanos {
        clock::at_monotonic(Nanos(self.0.loop_time().wrapping_mul(Nanos::MILLISECOND.0)))
    }

    fn unix(&self) -> Nanos {
        clock::unix()
    }
}

/// Makes a host `Copy`, which `derive` would do only if its module type were, and gives it its worker's clock.
macro_rules! impl_copy_and_clock {
    ($host:ident) => {
        impl<M> Clone for $host<'_, M> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<M> Copy for $host<'_, M> {}

        impl<M: limit_traffic_nginx::Module> limit_traffic_core::Clock for $host<'_, M> {
            fn now(&self) -> limit_traffic_core::Nanos {
                $crate::runtime::WorkerRuntime(self.0.event_loop()).now()
            }

            fn recent(&self) -> limit_traffic_core::Nanos {
                $crate::runtime::WorkerRuntime(self.0.event_loop()).recent()
            }

            fn unix(&self) -> limit_traffic_core::Nanos {
                $crate::runtime::WorkerRuntime(self.0.event_loop()).unix()
            }
        }
    };
}
pub(crate) use impl_copy_and_clock;

impl Workers for WorkerRuntime {
    fn wake(&self, address: u64) {
        self.0.wake_peer(address);
    }
}

impl Runtime for WorkerRuntime {
    fn log(&self, level: LogLevel, message: fmt::Arguments<'_>) {
        self.0.log().write(nginx_level(level), message);
    }

    fn later(&self, job: Box<dyn FnOnce()>) {
        self.0.later(job);
    }

    fn flush_soon(&self) {
        self.0.flush_soon();
    }

    fn worker_number(&self) -> usize {
        self.0.worker_number()
    }

    fn is_exiting(&self) -> bool {
        self.0.is_exiting()
    }

    fn listen_to_workers(&self) -> io::Result<u64> {
        self.0.listen_to_peers(random_secret()? as u64)
    }

    fn unpark(&self, token: u64) {
        self.0.unpark(token as usize);
    }

    fn connect(&self, store: &StoreConfig) -> io::Result<Box<dyn StoreClient>> {
        let waker = self.0.remote_waker()?;
        #[cfg(feature = "panic-test")]
        let panics = std::cell::Cell::new(store.name.is("panic"));
        start_redis_client(&store.client, move || {
            waker.wake();
            #[cfg(feature = "panic-test")]
            assert!(!panics.take(), "a test asked for a panic");
        })
    }
}

pub fn nginx_level(level: LogLevel) -> Level {
    match level {
        LogLevel::Alert => Level::Alert,
        LogLevel::Critical => Level::Critical,
        LogLevel::Error => Level::Error,
        LogLevel::Warn => Level::Warn,
        LogLevel::Notice => Level::Notice,
        LogLevel::Info => Level::Info,
    }
}
