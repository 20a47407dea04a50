//! The transactions under the queues.

use limit_traffic_core::internal::TransactionalMemory;

use crate::support::{explore, race};

/// Moves one from the first word to the second, and returns the second.
fn transfer(memory: &TransactionalMemory, writer: usize) -> u64 {
    let moved = memory.change(writer, |words| {
        let (from, to) = (words.read(0)?, words.read(1)?);
        assert_eq!(from.wrapping_add(to), 0, "a transaction saw half of another");
        words.write(0, from.wrapping_sub(1));
        words.write(1, to + 1);
        Ok(to + 1)
    });
    moved.unwrap()
}

fn both(memory: &TransactionalMemory) -> (u64, u64) {
    memory.inspect(|words| Ok((words.read(0)?.wrapping_neg(), words.read(1)?)))
}

/// A writer's second transaction reuses its journal, while the other may still be applying the first from it.
#[test]
fn no_write_is_lost_or_made_twice_by_a_late_helper() {
    explore(3, || {
        let memory = TransactionalMemory::new(2, 2, 2).unwrap();
        let run = |memory: &_, (writer, times)| (0..times).map(|_| transfer(memory, writer)).sum::<u64>();
        assert_eq!(race(&memory, [(0, 2), (1, 1)], run).iter().sum::<u64>(), 1 + 2 + 3);
        assert_eq!(both(&memory), (3, 3));
    });
}

#[test]
fn a_reader_sees_each_transaction_whole_or_not_at_all() {
    explore(2, || {
        let memory = TransactionalMemory::new(2, 2, 2).unwrap();
        race(&memory, [Some(0), Some(1), None], |memory, writer| {
            writer.map(|writer| transfer(memory, writer));
            let (from, to) = both(memory);
            assert_eq!(from, to);
        });
    });
}
