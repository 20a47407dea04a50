//! The client, before a server that never answers.

use std::cell::Cell;
use std::os::unix::net::UnixListener;
use std::rc::Rc;
use std::time::Duration;

use limit_traffic_core::{Mode, Receipt};
use tempfile::TempDir;

use super::backends::limit;
use crate::client::MOST_WAITING_OPS;
use crate::window::FIRST_SIZE;
use crate::{Action, Client, Config, Digest, Layout, Name, Op};

fn with_silent_server(test: impl FnOnce(&Client)) {
    let directory = TempDir::new().unwrap();
    let socket = directory.path().join("socket");
    let _listener = UnixListener::bind(&socket).unwrap();
    let url = format!("unix://{}", socket.display());
    let config = Config::new(&[&url], Layout::Single, Duration::from_secs(60), b"lt:", None, None).unwrap();
    test(&Client::start(config, 0, || {}).unwrap());
}

pub fn op(text: &str, action: Action) -> Op {
    let limit = limit(text);
    Op { name: Name { zone: b"zone"[..].into(), digest: Digest::of(b"key"), tag: limit.tag() }, limit, action }
}

/// Returns how many of them fail at once.
fn send(client: &Client, count: usize, text: &str, action: Action) -> usize {
    let (op, failed) = (op(text, action), Rc::new(Cell::new(0)));
    for failed in std::iter::repeat_n(Rc::clone(&failed), count) {
        client
            .apply(std::slice::from_ref(&op), move |answers| failed.set(failed.get() + usize::from(answers.is_err())));
    }
    client.flush(drop);
    failed.get()
}

#[test]
fn past_the_cap_a_request_fails_at_once_and_upkeep_does_not() {
    with_silent_server(|client| {
        let commit = Action::Commit { cost: 1, mode: Mode::Enforce, spare: 0 };
        assert_eq!(send(client, FIRST_SIZE + MOST_WAITING_OPS, "fixed 1 1s", commit), 0);
        assert_eq!(send(client, 500, "fixed 1 1s", commit), 500);
        assert_eq!(send(client, 500, "conn 1 0 1s", commit), 500);
        assert_eq!(send(client, 1, "conn 1 0 1s", Action::Refund(Receipt { units: 1, mark: 1 })), 0);
    });
}

#[test]
fn a_slot_that_is_not_held_is_not_renewed() {
    with_silent_server(|client| {
        client.add_chore(op("conn 1 0 1s", Action::Renew(Receipt { units: 1, mark: 1 })), |_| {});
        assert!(!client.is_idle());
        client.flush(drop);
        assert!(client.is_idle());
    });
}

#[test]
fn a_refund_is_worth_waiting_for_and_a_reading_of_bans_is_not() {
    with_silent_server(|client| {
        client.read_bans(b"zone", 0, drop);
        client.flush(drop);
        assert!(client.is_idle());
        send(client, 1, "fixed 1 1s", Action::Refund(Receipt { units: 1, mark: 1 }));
        assert!(!client.is_idle());
    });
}
