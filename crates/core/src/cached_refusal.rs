//! A store's recent refusals, which a machine repeats without asking the store again.

use crate::limiter::Limit;
use crate::{Admission, Algorithm, KeyHandle, Limiter, Nanos, Outcome, Record, RecordTag, Retry};

const REFUSAL: u64 = RecordTag::named("hold").bits();
/// After this the store is asked again, so that resets and refunds made elsewhere show.
const LONGEST_CACHED: Nanos = Nanos::SECOND;

/// While a refusal is cached, the [cached usage](Limit::cache_usage) is trusted to refuse.
impl Limit {
    /// Notes that the store has refused the key.
    pub fn cache_refusal(&self, handle: KeyHandle<'_>, retry: Retry) {
        let retry = match retry {
            Retry::Unknown => return,
            // Another machine may have counted the key's next value, which would then be free.
            _ if self.value().is_some() => return,
            Retry::After(retry) => retry,
            Retry::Never => LONGEST_CACHED,
        };
        let now = handle.clock.now();
        let end = (now + retry.min(LONGEST_CACHED)).floor();
        let refusal = Record::new(end, (now + retry - end).ceil_millis());
        // Without room for it, the store is asked again.
        let _ = handle.table.update(handle.key, self.tag().with(REFUSAL), now, |_| Some(refusal));
    }

    /// The refusal that the store would give, if it gave one a moment ago.
    pub fn cached_refusal(&self, handle: KeyHandle<'_>, cost: u64) -> Option<Outcome> {
        let refusal = handle.table.read(handle.key, self.tag().with(REFUSAL));
        let now =
            refusal.is_live(handle.clock.recent()).then(|| handle.clock.now()).filter(|now| refusal.is_live(*now))?;
        let mut outcome = self.check(handle, cost);
        // A cached log has the right length, but not the right moments.
        if let (Self::Quota(quota), Admission::Refuse(Retry::After(_))) = (self, outcome.ruling)
            && quota.algorithm() == Algorithm::Log
        {
            outcome.usage.ends_in = refusal.expiry() + Nanos::from_millis(refusal.count()) - now;
            outcome.ruling = Admission::Refuse(Retry::After(outcome.usage.ends_in));
        }
        matches!(outcome.ruling, Admission::Refuse(_)).then_some(outcome)
    }
}
