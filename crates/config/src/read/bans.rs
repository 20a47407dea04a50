//! A zone's parameters for bans.

use limit_traffic_core::internal::{BanPolicy, parse_count};
use limit_traffic_core::{Nanos, Period};

use super::parameters::{ParameterSpec, optional, split_once};
use crate::{BanGrowth, ConfigError, ZoneConfig};

const DEFAULT_MEMORY: Nanos = Nanos::from_secs(7 * 24 * 3600);
const MOST_LENGTHS: usize = 32;

pub const OPTIONS: &[ParameterSpec<ZoneConfig>] = &[
    optional(&["ban="], |zone, ban, _| {
        let lengths = match ban.value.contains(&b',') {
            false => vec![ban.period("ban time")?.length()],
            true => ban.expect("ban time", "at most 32 times from 1ms to 1y, such as \"1m,10m,1d\"", parse_lengths)?,
        };
        zone.ban = Some(BanPolicy { duration: lengths[0], after: 1, within: lengths[0] });
        zone.ban_growth = (lengths.len() > 1).then_some(BanGrowth { lengths, memory: DEFAULT_MEMORY });
        Ok(())
    }),
    optional(&["ban_after="], |zone, after, _| {
        let ban = zone.ban.as_mut().ok_or_else(|| after.needs("ban"))?;
        let form = "a number of refusals, or a number and a time such as \"10/1m\"";
        (ban.after, ban.within) = after.expect("value", form, |text| {
            let (count, within) = split_once(text, b'/');
            let count = parse_count(count).filter(|count| (1..=1_000_000_000).contains(count))?;
            Some((count, within.map_or(Some(ban.duration), |within| Some(Period::parse(within)?.length()))?))
        })?;
        Ok(())
    }),
    optional(&["ban_memory="], |zone, memory, _| {
        let growth = zone.ban_growth.as_mut().ok_or_else(|| ConfigError::NeedsLengths(memory.word.clone()))?;
        growth.memory = memory.period("ban memory")?.length();
        Ok(())
    }),
];

fn parse_lengths(text: &[u8]) -> Option<Vec<Nanos>> {
    let lengths = text.split(|byte| *byte == b',').map(|length| Some(Period::parse(length)?.length()));
    lengths.collect::<Option<Vec<_>>>().filter(|lengths| lengths.len() <= MOST_LENGTHS)
}
