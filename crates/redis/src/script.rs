//! The scripts, and the packing that they share.
//!
//! Every number travels as a little-endian double, which is what Lua has. `ARGV[1]` is a deadline on
//! the store's clock, `ARGV[2]` the script's own input. A reply begins with the store's time.

use std::sync::LazyLock;

use limit_traffic_core::Nanos;

pub(crate) struct Script {
    pub source: &'static str,
    pub hash: LazyLock<String>,
}

macro_rules! script {
    ($($file:literal),+) => {{
        const SOURCE: &str = concat!(include_str!("lua/clock.lua"), $(include_str!($file)),+);
        Script { source: SOURCE, hash: LazyLock::new(|| redis::Script::new(SOURCE).get_hash().to_owned()) }
    }};
}

pub(crate) static LIMITS: Script = script!("lua/kinds.lua", "lua/receipts.lua", "lua/limits.lua");
pub(crate) static BANS: Script = script!("lua/bans.lua");
pub(crate) static LAST_BAN_CHANGES: Script = script!("lua/last_ban_changes.lua");
pub(crate) static PROBE: Script = script!("lua/probe.lua");

/// One run of a script. In a cluster its keys lie in one hash slot.
pub(crate) struct Call {
    pub script: &'static Script,
    pub keys: Vec<Vec<u8>>,
    pub input: Vec<u8>,
    /// They follow the input.
    pub arguments: Vec<Vec<u8>>,
}

impl Call {
    pub fn new(script: &'static Script, keys: Vec<Vec<u8>>) -> Self {
        Self { script, keys, input: Vec::new(), arguments: Vec::new() }
    }
}

pub(crate) fn micros(time: Nanos) -> f64 {
    time.0.div_ceil(1000) as f64
}

pub(crate) fn put<const N: usize>(out: &mut Vec<u8>, numbers: [f64; N]) {
    out.extend_from_slice(numbers.map(f64::to_le_bytes).as_flattened());
}

pub(crate) struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    pub fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    pub fn numbers<const N: usize>(&mut self) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = f64::from_le_bytes(self.bytes()?) as u64;
        }
        Some(numbers)
    }
}
