//! Keeps a panic from unwinding into nginx, which would kill the worker and all its requests.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};

use crate::error::ConfError;
use crate::log::{Level, Log};

/// Keeps a thread that panics in a loop from filling the memory.
const MOST_UNLOGGED: usize = 64;

/// The panics of all threads, of which only nginx's own may write to the log.
static UNLOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());
static HAS_UNLOGGED: AtomicBool = AtomicBool::new(false);

/// Replaces the message on standard error, which is the error log too, so that a panic is one line.
pub fn install_hook(prefix: &'static str) {
    panic::set_hook(Box::new(move |panic| {
        let mut unlogged = UNLOGGED.lock().unwrap_or_else(PoisonError::into_inner);
        if unlogged.len() < MOST_UNLOGGED {
            unlogged.push(format!("{prefix} {}", panic.to_string().replace('\n', " ").escape_debug()));
        }
        HAS_UNLOGGED.store(true, SeqCst);
    }));
}

/// Runs an entry point. `None` if it panicked, which is then logged.
#[inline(always)]
pub fn guard<'a, T>(log: impl FnOnce() -> Log<'a>, entry: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(entry)).map_err(|_| log_panics(log())).ok()
}

/// Runs an entry point about a configuration, with `log` as the main log. `None` if it failed, which is then logged.
pub fn guard_configuration<T>(log: Log<'_>, entry: impl FnOnce() -> Result<T, ConfError>) -> Option<T> {
    let result = log.as_main(|| guard(|| log, entry))?;
    if let Err(ConfError::Message(message)) = &result {
        log.write(Level::Emergency, message);
    }
    result.ok()
}

/// Logs the panics that the wrappers have not caught themselves, such as those of other threads.
#[cold]
pub fn log_panics(log: Log<'_>) {
    if HAS_UNLOGGED.swap(false, SeqCst) {
        let panics = mem::take(&mut *UNLOGGED.lock().unwrap_or_else(PoisonError::into_inner));
        for panic in panics {
            log.write(Level::Alert, panic);
        }
    }
}
