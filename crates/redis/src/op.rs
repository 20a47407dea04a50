//! One step on one key's counts, and its form on the way to `limits.lua` and back.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Admission, Algorithm, Key, Mode, Nanos, Outcome, Quota, Receipt, Retry, Usage};

use crate::Name;
use crate::receipt::Correction;
use crate::script::{Reader, micros, put};

/// How long the store keeps a conn slot that is not renewed.
const SLOT_LIFE: Nanos = Nanos::from_secs(9);

/// What to do.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Decide a request, and charge it if the others of its job allow.
    Commit {
        /// The request's cost.
        cost: u64,
        /// Whether it is enforced.
        mode: Mode,
        /// Units to take beside it, as far as they would pass at once.
        spare: u64,
    },
    /// Decide a request of one unit, and charge nothing.
    Look,
    /// Charge units, even past the limit, if the limit takes a cost.
    Surcharge(u64),
    /// Take units off what is used, down to nothing, if the limit takes a cost.
    Credit(u64),
    /// Make up or take back an earlier op on a quota.
    Correct(Correction),
    /// Give units or a slot back.
    Refund(Receipt),
    /// Keep a slot alive.
    Renew(Receipt),
    /// Forget what the key has used. Requests in progress keep their slots.
    Reset,
}

/// An action on one key's counts.
#[derive(Clone, Debug)]
pub struct Op {
    /// Whose.
    pub name: Name,
    /// Under which limit.
    pub limit: Limit,
    /// What to do.
    pub action: Action,
}

/// What the store said.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// Its usage is from before a charge, and from after a refund or reset.
    pub outcome: Outcome,
    /// The spare units that were taken. They are refunded under the outcome's mark. For a quota that counts values,
    /// it is 1 if the request's value had been counted already. For a correction, it is 1 if that is made.
    pub spare: u64,
}

impl Op {
    fn cost(&self) -> u64 {
        match self.action {
            Action::Commit { cost, .. } | Action::Surcharge(cost) | Action::Credit(cost) if self.limit.takes_cost() => {
                cost
            }
            Action::Refund(receipt) => receipt.units,
            _ => 1,
        }
    }

    /// Whether its call must leave a receipt.
    pub(crate) fn needs_receipt(&self) -> bool {
        matches!(self.limit, Limit::Quota(_))
            && matches!(self.action, Action::Commit { .. } | Action::Surcharge(_) | Action::Refund(_))
    }

    /// `fresh_mark` names the slot or log entry that the op may add. `unix` need only be within half a window of the
    /// store's clock. A correction must be followed by [`encode_correction`].
    pub(crate) fn encode(&self, is_last_of_job: bool, fresh_mark: u64, unix: Nanos, out: &mut Vec<u8>) {
        let (action, mode, mark, spare) = match self.action {
            Action::Commit { mode, spare, .. } => (1, mode, fresh_mark, spare),
            Action::Look => (2, Mode::Trial, 0, 0),
            // As in a zone, these add no request to a log, and take no slot from one in progress.
            Action::Surcharge(_) | Action::Credit(_) if !self.limit.takes_cost() => (2, Mode::Trial, 0, 0),
            Action::Reset if matches!(self.limit, Limit::Concurrency(_)) => (2, Mode::Trial, 0, 0),
            Action::Surcharge(_) => (3, Mode::Trial, fresh_mark, 0),
            Action::Renew(receipt) => (3, Mode::Trial, receipt.mark, 0),
            Action::Refund(receipt) => (4, Mode::Trial, receipt.mark, 0),
            Action::Reset => (5, Mode::Trial, 0, 0),
            Action::Credit(_) => (6, Mode::Trial, 0, 0),
            Action::Correct(correction) => (7, Mode::Trial, correction.mark, 0),
        };
        let mode = match mode {
            Mode::Enforce => 1,
            Mode::Rehearse => 2,
            _ => 3,
        };
        let terms = self.limit.terms(self.cost());
        let (kind, window, boundary) = match self.limit {
            Limit::Rate(_) => (1, Nanos::ZERO, Nanos::ZERO),
            Limit::Concurrency(_) => (5, SLOT_LIFE, Nanos::ZERO),
            Limit::Quota(quota) => windows(quota, unix),
        };
        let mark = self.limit.value().map_or(mark, Key::bits);
        out.extend_from_slice(&[action, kind, mode, is_last_of_job.into()]);
        let bound = |bound: Option<u64>| bound.map_or(-1.0, |bound| bound as f64);
        let amount = if let Action::Correct(it) = self.action { it.amount as f64 } else { terms.amount as f64 };
        put(out, [amount, bound(terms.allowed), micros(window), micros(boundary), mark as f64]);
        put(out, [spare as f64, terms.unit as f64, bound(terms.unhindered)]);
    }

    pub(crate) fn decode(&self, reply: &mut Reader<'_>) -> Option<Answer> {
        let [admits, charged, count, ends_in, earlier, mark, spare] = reply.numbers()?;
        let usage = Usage { count, ends_in: Nanos(ends_in), earlier };
        // The two can differ only where a double has rounded, and then the store's word counts.
        let admission = match (self.limit.judge(usage, self.cost()), admits == 1) {
            (admission, admits) if admission.admits() == admits => admission,
            (_, true) => Admission::PASS,
            (_, false) => Admission::Refuse(Retry::After(Nanos::MILLISECOND)),
        };
        let receipt = Receipt { units: if charged == 1 { self.limit.charged(self.cost()) } else { 0 }, mark };
        Some(Answer { outcome: Outcome { ruling: admission, usage, receipt }, spare })
    }
}

/// `receipt` is the name of the receipt that the correction's trace lies in.
pub(crate) fn encode_correction(correction: Correction, receipt: &[u8], out: &mut Vec<u8>) {
    put(out, [correction.is_wanted.into(), correction.trace.position.into(), micros(correction.ends_in)]);
    out.extend_from_slice(&(receipt.len() as u32).to_le_bytes());
    out.extend_from_slice(receipt);
}

/// A quota's kind in the script, the length of its window, and a moment at which one begins if they are aligned.
fn windows(quota: Quota, unix: Nanos) -> (u8, Nanos, Nanos) {
    let (kind, window) = (if quota.value().is_some() { 6 } else { 2 }, quota.window());
    match quota.algorithm() {
        Algorithm::Aligned => {
            let (boundary, length) = quota.calendar().nearest_window(window, unix);
            (kind, length, boundary)
        }
        Algorithm::Sliding => (3, window.length(), Nanos::ZERO),
        Algorithm::Log => (4, window.length(), Nanos::ZERO),
        _ => (kind, window.length(), Nanos::ZERO),
    }
}
