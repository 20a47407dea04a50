//! Counters, the heaviest keys, and texts in shared memory.

use std::thread;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Counters, Directory, Label, Labels, Shared, Tally, TextBuffer, Top};

use crate::support::*;

const REQUEST: Tally = Tally { requests: 1, cost: 3, refusals: 0, dry_run_refusals: 1 };

fn label(text: &str) -> Label<&[u8]> {
    Label { id: 7, text: text.as_bytes(), is_whole: true }
}

fn heaviest(top: &Top, now: Nanos) -> Vec<(String, u64)> {
    top.heaviest(now)
        .into_iter()
        .map(|(label, tally)| (String::from_utf8(label.text).unwrap(), tally.requests))
        .collect()
}

#[test]
fn counters_lose_nothing_to_writers_that_share_a_stripe() {
    let counters = &Counters::<2, 2>::new(3).unwrap();
    thread::scope(|scope| {
        (0..4).for_each(|writer| _ = scope.spawn(move || (0..50_000).for_each(|_| counters.add(writer, 1, 1, 2))))
    });
    assert_eq!([0, 1, 2].map(|row| counters.read(row)), [[0, 0], [0, 400_000], [0, 0]]);
}

#[test]
fn racing_writers_agree_on_each_names_row() {
    let directory = Directory::new().unwrap();
    let enter_all =
        || (0..20_000).map(|number| directory.enter(format!("r{number}").as_bytes()).unwrap()).collect::<Vec<_>>();
    let (mut rows, others) = thread::scope(|scope| {
        let other = scope.spawn(enter_all);
        (enter_all(), other.join().unwrap())
    });
    assert_eq!(rows, others);
    assert_eq!((directory.find(b"r5"), directory.find(b"other")), (Some(rows[5]), None));
    rows.sort_unstable();
    rows.dedup();
    assert_eq!(rows.len(), 20_000);
}

#[test]
fn a_full_directory_keeps_its_names_and_takes_no_more() {
    let directory = Directory::new().unwrap();
    (0..Directory::ROWS).for_each(|row| assert_eq!(directory.enter(&row.to_le_bytes()), Some(row)));
    assert_eq!((directory.enter(b"late"), directory.enter(&9usize.to_le_bytes())), (None, Some(9)));
}

#[test]
fn a_text_is_read_whole_or_not_at_all() {
    let words = Shared::zeroed(TextBuffer::words_for(1000)).unwrap();
    let texts = [vec![b'a'; 1000], vec![b'b'; 777]];
    assert_eq!(TextBuffer(&words).read(), None);
    thread::scope(|scope| {
        let writer = scope.spawn(|| texts.iter().cycle().take(20_000).for_each(|text| TextBuffer(&words).write(text)));
        while !writer.is_finished() {
            assert!(TextBuffer(&words).read().is_none_or(|text| texts.contains(&text)));
        }
    });
    assert_eq!(TextBuffer(&words).read().as_ref(), Some(&texts[1]));
}

#[test]
fn heavy_keys_stay_through_a_flood_of_light_ones() {
    let (top, table) = (Top::new(100).unwrap(), table());
    for number in 0..1_000_000 {
        let text = if number % 10 == 0 { format!("heavy {}", number / 10 % 10) } else { number.to_string() };
        top.add(number / 100 % 3, table.key(text.as_bytes()), label(&text), REQUEST, START);
    }
    let found = heaviest(&top, START);
    assert_eq!(found.len(), 100);
    assert!(
        found[..10].iter().all(|(text, requests)| text.starts_with("heavy") && (9_900..=10_000).contains(requests)),
        "{found:?}"
    );
}

#[test]
fn a_new_heavy_key_gets_past_steady_keys_and_a_flood() {
    let (top, table) = (Top::new(100).unwrap(), table());
    let add = |text: &str| top.add(0, table.key(text.as_bytes()), label(text), REQUEST, START);
    (0..600).for_each(|number| (0..50).for_each(|_| add(&format!("steady {number}"))));
    for number in 0..400_000 {
        add(&if number % 400 < 2 { format!("new {}", number % 400) } else { number.to_string() });
    }
    let found = heaviest(&top, START);
    assert!(found[..2].iter().all(|(text, requests)| text.starts_with("new") && *requests > 500), "{found:?}");
}

#[test]
fn a_tally_is_of_the_last_minute() {
    let (top, key) = (Top::new(10).unwrap(), table().key(b"a"));
    let at = |seconds: u64| secs(600 + seconds);
    [0, 0, 20, 50].into_iter().for_each(|second| top.add(0, key, label("a"), REQUEST, at(second)));
    assert_eq!(top.heaviest(at(59))[0].1, Tally { requests: 4, cost: 12, refusals: 0, dry_run_refusals: 4 });
    assert_eq!([60, 75].map(|second| heaviest(&top, at(second))[0].1), [2, 1]);
    assert_eq!(heaviest(&top, at(105)), []);

    top.add(0, key, label("a"), REQUEST, at(120));
    assert_eq!(heaviest(&top, at(120)), [("a".to_owned(), 1)]);
}

#[test]
fn a_heavy_keys_label_is_written_anew_in_each_slice() {
    let (top, key) = (Top::new(10).unwrap(), table().key(b"a"));
    top.add(0, key, label("torn"), REQUEST, secs(600));
    top.add(0, key, label("a"), REQUEST, secs(615));
    assert_eq!(heaviest(&top, secs(615)), [("a".to_owned(), 2)]);
}

#[test]
fn a_long_text_is_cut_and_says_so() {
    let (labels, key, text) = (Labels::new().unwrap(), table().key(b"a"), "x".repeat(500));
    labels.keep(key, label(&text), |_| false);
    assert_eq!(labels.get(key), Some(Label { id: 7, text: vec![b'x'; Label::LONGEST], is_whole: false }));
    assert_eq!(labels.get(table().key(b"b")), None);
}
