//! Moving a table's records into one of another size, or on another clock.

use limit_traffic_core::internal::Ban;
use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

fn moved(client: &Client, bytes: usize) -> (Client, u64) {
    let table = Table::new(bytes, client.table.secret()).unwrap().on_full(OnFull::Reject);
    let lost = table.absorb(&client.table, client.now, client.now);
    (Client { table, ..client.clone() }, lost)
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_table_of_another_size_and_clock_goes_on_with_the_same_answers(
        limit in any_limit(), before in traffic(), after in traffic(), bytes in 8192..200_000usize, uptime in 0..2_000_000u64,
    ) {
        let mut old = Client { boot: secs(10_000), ..Client::new() };
        for Step { pause, cost } in before {
            old.wait(pause);
            old.spend(&limit, cost);
        }
        let now = old.now - millis(old.now.millis()) + millis(uptime);
        let mut new = Client { table: Table::new(bytes, SECRET).unwrap(), key: old.key, now, boot: old.unix() - now };
        prop_assert_eq!(new.table.absorb(&old.table, old.now, new.now), 0);
        for Step { pause, cost } in after {
            old.wait(pause);
            new.wait(pause);
            prop_assert_eq!(new.spend(&limit, cost).ruling, old.spend(&limit, cost).ruling);
        }
    }
}

#[test]
fn bans_move_but_concurrency_slots_and_expired_records_do_not() {
    let mut old = Client::new();
    old.request(&concurrency(1, 0, secs(1)));
    old.request(&quota(1, "1s", Algorithm::Fixed));
    ban_for(secs(60)).start(old.handle()).unwrap();
    old.wait(secs(1));

    let (new, _) = moved(&old, 4096);
    assert_eq!(Ban::of(new.handle()), Some(ban_for(secs(59))));
    assert_eq!(new.table.census(new.now).records, 1);
}

#[test]
fn of_two_records_the_further_advanced_stays() {
    for limit in each_kind(10) {
        for (in_old, in_new) in [(3, 7), (7, 3)] {
            let (old, new) = (Client::new(), Client::new());
            (0..in_old).for_each(|_| assert!(old.request(&limit).admits()));
            (0..in_new).for_each(|_| assert!(new.request(&limit).admits()));
            new.table.absorb(&old.table, START, START);
            assert_eq!(new.drain(&limit), 3, "{limit:?}");
        }
    }
}

#[test]
fn a_table_too_small_keeps_the_refused_and_the_banned_and_counts_the_rest() {
    let (limit, mut old) = (quota(1, "1m", Algorithm::Fixed), Client::new());
    (0..2000).for_each(|number| assert!(old.numbered(number).request(&limit).admits()));
    for number in 0..10 {
        old.numbered(number).request(&limit);
        ban_for(secs(1)).start(old.handle()).unwrap();
    }

    let (mut new, lost) = moved(&old, 256 * 16);
    assert_eq!((new.table.census(START).records, lost), (256, 2010 - 256));
    for number in 0..10 {
        assert_eq!(new.numbered(number).request(&limit), refused_for(secs(60)));
        assert!(Ban::of(new.handle()).is_some());
    }
}
