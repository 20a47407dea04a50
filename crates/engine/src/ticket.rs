//! Waiting for answers that callbacks bring.

use std::cell::Cell;
use std::rc::Rc;

#[derive(Default)]
struct Signal {
    open_promises: Cell<usize>,
    wake: Cell<Option<Box<dyn FnOnce()>>>,
}

/// Something to wait for. It is ready once all its promises have ended.
#[derive(Clone, Default)]
pub struct Ticket(Rc<Signal>);

/// A callback's hold on a ticket. It ends by being dropped, so even a panic leaves nobody waiting.
pub(crate) struct Promise(Rc<Signal>);

impl Ticket {
    pub(crate) fn promise(&self) -> Promise {
        self.0.open_promises.update(|count| count + 1);
        Promise(Rc::clone(&self.0))
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.0.open_promises.get() == 0
    }

    /// Has `wake` called once it is ready. `wake` must only schedule the work that follows, since it
    /// is called from within a store's callback.
    pub fn when_ready(self, wake: impl FnOnce() + 'static) {
        if self.is_ready() { wake() } else { self.0.wake.set(Some(Box::new(wake))) }
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.open_promises.update(|count| count - 1);
        if self.0.open_promises.get() == 0
            && let Some(wake) = self.0.wake.take()
        {
            wake();
        }
    }
}
