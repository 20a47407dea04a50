//! Processes, signals and randomness.

use std::{fs, io, mem, process, ptr};

use limit_traffic_core::internal::Owner;

/// Linux allows no larger process id.
const PID_BITS: u32 = 22;

/// This process as its id and start time, so that a later process with the id is not taken for it.
pub fn this_process() -> Option<Owner> {
    let pid = process::id();
    Owner::new(read_stat(pid).map_or(0, |stat| stat.started) << PID_BITS | u64::from(pid))
}

/// False when in doubt: releasing a live worker's slots would lift its limits.
pub fn is_dead(owner: Owner) -> bool {
    let (pid, started) = ((owner.get() % (1 << PID_BITS)) as u32, owner.get() >> PID_BITS);
    // SAFETY: signal 0 is never delivered; it only tests for the process.
    let missing = unsafe { libc::kill(pid as libc::pid_t, 0) } != 0
        && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH);
    missing || read_stat(pid).is_some_and(|stat| stat.is_zombie || (started != 0 && stat.started != started))
}

struct Stat {
    is_zombie: bool,
    /// Clock ticks after boot.
    started: u64,
}

fn read_stat(pid: u32) -> Option<Stat> {
    // The main thread's file says the same as the process's, which qemu-user makes up when a process reads its own.
    let stat = fs::read_to_string(format!("/proc/{pid}/task/{pid}/stat")).ok()?;
    // The name before the state may itself hold spaces and brackets.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some(Stat { is_zombie: fields.next()? == "Z", started: fields.nth(18)?.parse().ok()? })
}

/// Threads that `start` spawns inherit the mask, and so leave all signals to nginx's own.
pub fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: a signal set is plain data, and both are valid places.
    let before = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
        before
    };
    let result = start();
    // SAFETY: `before` is the mask that the call above filled in.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut()) };
    result
}

/// A number that nobody can guess.
pub fn random_secret() -> io::Result<u128> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(u128::from_le_bytes(bytes))
}
