//! Keeps a panic from unwinding into nginx, which would kill the worker and all its requests.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use super::{Level, Log};

thread_local! {
    static LAST_PANIC: Cell<String> = const { Cell::new(String::new()) };
}

/// Replaces the message on standard error, which is the error log too, so that a panic is one line.
pub(super) fn install_hook() {
    panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string())));
}

/// Runs an entry point. `None` if it panicked, which is then logged.
#[inline(always)]
pub(super) fn guard<'a, T>(log: impl FnOnce() -> Log<'a>, entry: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(entry)).map_err(|_| report(log())).ok()
}

#[cold]
fn report(log: Log<'_>) {
    let panic = LAST_PANIC.take().replace('\n', " ");
    log.write(Level::Alert, format_args!("limit_traffic {}", panic.escape_debug()));
}
