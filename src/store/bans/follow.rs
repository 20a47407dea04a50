//! Reading the changes that other machines make to a store's bans.

use std::rc::Rc;

use super::{Sweep, adopt, parts_of, sweep};
use crate::store::Store;
use crate::zone::Zone;

/// Asks, for all of a store's `zones` at once, which have news.
pub fn follow_bans(store: &Store, zones: Vec<&'static Zone>) {
    let Some(client) = store.client() else { return };
    zones.iter().for_each(|zone| sweep::begin_if_wanted(zone));
    let names: Vec<_> = zones.iter().map(|zone| zone.name.0).collect();
    let written = |zone: &&Zone| zone.ban_state().map_or(0, |state| state.written());
    let (written, zones): (Rc<[u64]>, Rc<[&Zone]>) = (zones.iter().map(written).collect(), zones.into());
    client.read_last_ban_changes(&names, move |index, last_change| {
        let Some((zone, state)) = zones.get(index).and_then(|zone| Some((*zone, zone.ban_state()?))) else { return };
        if last_change < written[index] {
            state.want(Sweep::All);
            sweep::begin_if_wanted(zone);
        } else if last_change != state.cursor() {
            catch_up(zone, |_| {});
        }
    });
}

/// Copies in all that has changed. The callback learns whether the store answered.
pub fn catch_up(zone: &'static Zone, done: impl FnOnce(bool) + 'static) {
    read_on(zone, Box::new(done));
}

fn read_on(zone: &'static Zone, done: Box<dyn FnOnce(bool)>) {
    let Some((client, state)) = parts_of(zone) else { return };
    let cursor = state.cursor();
    client.read_bans(zone.name.0, cursor, move |news| match news {
        None => done(false),
        // Of two workers that read the same page, the slower must not undo what came after it.
        Some(_) if state.cursor() != cursor => done(true),
        Some(news) if news.has_lost_bans => {
            state.want(Sweep::All);
            sweep::begin_if_wanted(zone);
            done(true);
        }
        Some(news) => {
            news.bans.into_iter().for_each(|(digest, ban)| adopt(zone, digest, ban));
            state.advance(cursor, news.cursor);
            if news.has_more { read_on(zone, done) } else { done(true) }
        }
    });
}
