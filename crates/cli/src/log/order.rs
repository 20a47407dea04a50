//! Putting requests in order of arrival. A log has them in the order in which they ended.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::rc::Rc;

use limit_traffic_core::Nanos;

use super::batch::{Batch, Entry, Interpreter};

/// A request, when its turn has come.
pub struct Arrival<'a, I: Interpreter> {
    pub batch: &'a Rc<Batch<I>>,
    pub entry: &'a Entry<I::Own>,
    /// The entry's place in the batch.
    pub index: usize,
    /// As Unix time. Requests that the log gives only a second for are spread evenly over it.
    pub time: Nanos,
    /// The same if they all came at its start.
    pub time_at_once: Nanos,
}

struct Waiting<I: Interpreter> {
    batch: Rc<Batch<I>>,
    index: u32,
    /// Within its second.
    nanos: u32,
    /// The place of its log among the others in time, which settles a tie.
    rank: u32,
    is_whole_second: bool,
}

/// The requests whose turn may not have come yet, by their second.
pub struct Order<I: Interpreter> {
    seconds: BTreeMap<u64, Vec<Waiting<I>>>,
    /// The seconds before this one have had their turn.
    first_open: u64,
}

impl<I: Interpreter> Order<I> {
    pub fn new() -> Self {
        Self { seconds: BTreeMap::new(), first_open: 0 }
    }

    /// Takes in a batch's requests, and tells `too_late` of those whose second is over.
    pub fn add(&mut self, batch: &Rc<Batch<I>>, rank: usize, mut too_late: impl FnMut(&Entry<I::Own>)) {
        let (second_of, mut indices) = (|entry: &Entry<I::Own>| entry.arrived.0 / Nanos::SECOND.0, 0..);
        for run in batch.entries.chunk_by(|one, next| second_of(one) == second_of(next)) {
            let (second, run) = (second_of(&run[0]), run.iter().zip(&mut indices));
            if second < self.first_open {
                run.for_each(|(entry, _)| too_late(entry));
                continue;
            }
            self.seconds.entry(second).or_default().extend(run.map(|(entry, index)| {
                let nanos = if entry.is_whole_second { 0 } else { (entry.arrived.0 % Nanos::SECOND.0) as u32 };
                Waiting {
                    batch: Rc::clone(batch),
                    index,
                    nanos,
                    rank: rank as u32,
                    is_whole_second: entry.is_whole_second,
                }
            }));
        }
    }

    /// Gives `each` the requests of all seconds before that of `until`, in order.
    pub fn release(&mut self, until: Nanos, each: &mut impl FnMut(Arrival<'_, I>)) {
        self.first_open = self.first_open.max(until.0 / Nanos::SECOND.0);
        while let Some(first) = self.seconds.first_entry().filter(|first| *first.key() < self.first_open) {
            let (second, mut requests) = first.remove_entry();
            let (start, count) =
                (Nanos::from_secs(second), requests.iter().filter(|it| it.is_whole_second).count() as u64);
            requests.sort_by_key(|request| (request.nanos, request.rank));
            for (request, place) in requests.iter_mut().filter(|request| request.is_whole_second).zip(0..) {
                request.nanos = (place * Nanos::SECOND.0 / count) as u32;
            }
            // Logs with and without fractions of a second may be mixed.
            requests.sort_by_key(|request| request.nanos);
            // They were parsed long ago, on another core. Read in one go, they come to this one's cache side by side.
            black_box(requests.iter().map(|it| it.batch.entries[it.index as usize].service).max());
            for Waiting { batch, index, nanos, is_whole_second, .. } in &requests {
                let time = start + Nanos((*nanos).into());
                let time_at_once = if *is_whole_second { start } else { time };
                let index = *index as usize;
                each(Arrival { batch, entry: &batch.entries[index], index, time, time_at_once });
            }
        }
    }
}
