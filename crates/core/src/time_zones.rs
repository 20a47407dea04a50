//! Time zones from the system's database. Loading one reads a file, so no request may do it.

use std::cmp::Ordering;
use std::sync::{Mutex, PoisonError};

use jiff::tz::{self, TimeZone};

/// A quota is `Copy` and may outlive its configuration, so a zone is never freed. Each is kept once.
static KEPT: Mutex<Vec<&'static TimeZone>> = Mutex::new(Vec::new());

/// The zone with this IANA name, in any letter case.
pub fn load_time_zone(name: &[u8]) -> Option<&'static TimeZone> {
    let zone = tz::db().get(str::from_utf8(name).ok()?).ok().filter(|zone| !zone.is_unknown())?;
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.iter().copied().find(|known| **known == zone).or_else(|| {
        kept.push(Box::leak(Box::new(zone)));
        kept.last().copied()
    })
}

/// Every zone that the system has, for names that only a request tells.
#[derive(Debug)]
pub struct TimeZones(Vec<(String, &'static TimeZone)>);

impl TimeZones {
    /// `None` if the system has no database.
    pub fn load() -> Option<Self> {
        let names = tz::db().available().map(|name| name.as_str().to_ascii_lowercase());
        let mut zones: Vec<_> = names.filter_map(|name| load_time_zone(name.as_bytes()).map(|it| (name, it))).collect();
        zones.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        (!zones.is_empty()).then_some(Self(zones))
    }

    /// As [`load_time_zone`] would find it, but without a file, a lock or an allocation.
    pub fn find(&self, name: &[u8]) -> Option<&'static TimeZone> {
        let compare = |known: &str| -> Ordering { known.bytes().cmp(name.iter().map(u8::to_ascii_lowercase)) };
        self.0.binary_search_by(|(known, _)| compare(known)).ok().map(|index| self.0[index].1)
    }
}
