//! How many keys the memory of an nginx zone holds.

use limit_traffic_core::internal::Ban;
use limit_traffic_core::*;

use crate::support::*;

const MEGABYTE: usize = 1 << 20;

/// A table in what nginx's slab leaves of a zone: the pages after its header and 24 bytes a page.
fn zone(size: usize, secret: u128) -> Table {
    const PAGE: usize = 4096;
    const SLAB_HEADER: usize = 704;
    const TABLE_HEADER: usize = 128;
    let pages = (size - SLAB_HEADER) / (PAGE + 24);
    let taken = (SLAB_HEADER + pages * 24).next_multiple_of(PAGE);
    Table::new((pages * PAGE).min(size - taken) - TABLE_HEADER, secret).unwrap()
}

fn assert_holds(table: &Table, keys: u64) {
    let (limit, mut client) = (rate("1r/h", 0, 0), Client::of(table, 0));
    let admitted = (0..keys).filter(|number| client.numbered(*number).request(&limit).admits()).count();
    let forgotten = (0..keys).filter(|number| client.numbered(*number).request(&limit).admits()).count();
    assert_eq!((admitted as u64, forgotten, table.evictions()), (keys, 0, 0));
}

#[test]
fn one_megabyte_holds_thirty_thousand_keys_under_any_secret() {
    assert_eq!(zone(MEGABYTE, SECRET).cells(), 65_016);
    (1..=20).for_each(|secret| assert_holds(&zone(MEGABYTE, secret), 30_000));
}

#[test]
fn a_hundred_megabytes_hold_three_million_keys() {
    let table = zone(100 * MEGABYTE, SECRET);
    assert_holds(&table, 3_000_000);
    assert!(table.census(START).records.abs_diff(3_000_000) < 100_000);
}

#[test]
fn thirty_thousand_keys_that_come_and_go_evict_none() {
    let (limit, table) = (quota(1, "30s", Algorithm::Fixed), zone(MEGABYTE, SECRET));
    let mut client = Client::of(&table, 0);
    for number in 0..600_000 {
        client.wait(millis(1));
        assert_eq!(client.numbered(number).request(&limit), Admission::PASS);
    }
    assert_eq!((table.census(client.now).records, table.evictions()), (30_000, 0));
}

#[test]
fn refused_and_banned_keys_stay_so_through_a_flood_of_ten_times_the_cells() {
    const REFUSED: u64 = 100;
    for limit in each_kind(2).into_iter().chain([concurrency(2, 0, secs(1))]) {
        let table = zone(MEGABYTE, SECRET).on_full(OnFull::Evict);
        let mut client = Client::of(&table, 0);
        (0..REFUSED).for_each(|number| assert_eq!(client.numbered(number).drain(&limit), 2));
        ban_for(secs(60)).start(client.numbered(0).handle()).unwrap();

        for number in 0..10 * table.cells() as u64 {
            client.wait(Nanos(50_000));
            client.numbered(REFUSED + number).request(&limit);
        }
        assert!(table.evictions() + table.overflows() > 8 * table.cells() as u64);
        for number in 0..REFUSED {
            assert!(matches!(client.numbered(number).request(&limit), Admission::Refuse(_)), "{limit:?}");
        }
        assert!(Ban::of(client.numbered(0).handle()).is_some());
        assert!(!has_duplicates(&table, client.now));
    }
}
