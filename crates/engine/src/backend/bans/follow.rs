//! Reading the changes that other machines make to a store's bans.

use std::rc::Rc;

use limit_traffic_redis::BanNews;

use super::shared::SharedBans;
use super::sweep;
use super::unconfirmed::Unconfirmed;
use crate::store::Store;

/// Asks, for all of a store's zones at once, which have news.
pub fn poll(store: &Store, zones: Rc<[Rc<SharedBans>]>) {
    zones.iter().for_each(sweep_if_wanted);
    let names: Vec<&[u8]> = zones.iter().map(|bans| &*bans.name).collect();
    let (written, polled): (Vec<u64>, _) = (zones.iter().map(|bans| bans.state.written()).collect(), Rc::clone(&zones));
    let take_cursor = move |index: usize, last_change| {
        let Some(bans) = polled.get(index) else { return };
        if last_change < written[index] {
            bans.doubt_store();
            sweep_if_wanted(bans);
        } else if last_change != bans.state.cursor() {
            catch_up(bans, Box::new(drop));
        }
    };
    store.client().read_last_ban_changes(&names, Rc::new(take_cursor));
}

fn sweep_if_wanted(bans: &Rc<SharedBans>) {
    sweep::begin_if_wanted(bans, |bans| catch_up(bans, Box::new(drop)));
}

/// Copies in all that has changed. The callback learns whether the store answered.
pub fn catch_up(shared: &Rc<SharedBans>, done: Box<dyn FnOnce(bool)>) {
    let (bans, cursor) = (Rc::clone(shared), shared.state.cursor());
    let take_news = move |news: Option<BanNews>| match news {
        None => done(false),
        // Of two workers that read the same page, the slower must not undo what came after it.
        Some(_) if bans.state.cursor() != cursor => done(true),
        Some(news) if news.has_lost_bans => {
            bans.doubt_store();
            sweep_if_wanted(&bans);
            done(true);
        }
        Some(news) => {
            copy_in(&bans, cursor, &news);
            if news.has_more { catch_up(&bans, done) } else { done(true) }
        }
    };
    shared.stored.store.client().read_bans(&shared.name, cursor, Box::new(take_news));
}

/// Takes the page of news that begins after `cursor`, apart from what this machine's own changes have outdated.
fn copy_in(bans: &SharedBans, cursor: u64, news: &BanNews) {
    let is_unconfirmed = |digest| Unconfirmed::of(bans.handle(digest)).is_some();
    let mut passed_over = Vec::new();
    for &(digest, ban) in &news.bans {
        // A change gets its place in the order and is then confirmed, so the two are read the other way round.
        if is_unconfirmed(digest) {
            passed_over.push(digest);
        } else if !bans.state.confirmed.is_after(bans.key_of(digest), news.cursor) {
            bans.adopt(digest, ban);
        }
    }
    bans.state.advance(cursor, news.cursor);
    // A worker that has confirmed one of them meanwhile may have rewound the cursor before it was advanced.
    if !passed_over.into_iter().all(is_unconfirmed) {
        bans.state.rewind(cursor);
    }
}
