//! The requests that are parked, by their ids. They are linked through their own pools, so parking needs no heap.

use std::cell::UnsafeCell;
use std::{mem, ptr};

use nginx_sys::{
    ngx_event_t, ngx_post_event, ngx_posted_events, ngx_rbtree_delete, ngx_rbtree_insert, ngx_rbtree_insert_value,
    ngx_rbtree_node_t, ngx_rbtree_t,
};

use crate::event_loop::EventLoop;
use crate::thread::{NginxThread, ThreadBound};

/// A request's entry. All zeroes is one that is not listed.
#[repr(C)]
pub struct Entry {
    node: ngx_rbtree_node_t,
    event: *mut ngx_event_t,
}

// SAFETY: all zeroes is a black sentinel, and a tree that `tree` has yet to set up.
static PARKED: ThreadBound<UnsafeCell<(ngx_rbtree_t, ngx_rbtree_node_t)>> = ThreadBound::new(unsafe { mem::zeroed() });

fn tree(thread: NginxThread) -> *mut ngx_rbtree_t {
    let parked = PARKED.on(thread).get();
    // SAFETY: only this thread uses the static.
    unsafe {
        let (tree, sentinel) = (&raw mut (*parked).0, &raw mut (*parked).1);
        if (*tree).root.is_null() {
            tree.write(ngx_rbtree_t { root: sentinel, sentinel, insert: Some(ngx_rbtree_insert_value) });
        }
        tree
    }
}

fn find(thread: NginxThread, id: usize) -> Option<*mut Entry> {
    // SAFETY: an entry is removed before its memory is freed, and begins with its node.
    unsafe {
        let (mut node, sentinel) = ((*tree(thread)).root, (*tree(thread)).sentinel);
        while node != sentinel && (*node).key != id {
            node = if id < (*node).key { (*node).left } else { (*node).right };
        }
        (node != sentinel).then_some(node.cast())
    }
}

/// Lists `entry`, in place of any other with the `id`, which is not 0.
///
/// # Safety
///
/// The entry must not be listed. It and `event` must stay valid until it has been [removed](remove).
pub unsafe fn insert(thread: NginxThread, entry: *mut Entry, id: usize, event: *mut ngx_event_t) {
    // SAFETY: the caller vouches for this entry, and others did for theirs.
    unsafe {
        find(thread, id).inspect(|earlier| remove(thread, *earlier));
        (*entry).node.key = id;
        (*entry).event = event;
        ngx_rbtree_insert(tree(thread), entry.cast());
    }
}

/// It does nothing if the entry is not listed.
///
/// # Safety
///
/// The entry must be valid.
pub unsafe fn remove(thread: NginxThread, entry: *mut Entry) {
    // SAFETY: an entry has an event exactly while it is in the tree.
    unsafe {
        if !ptr::replace(&raw mut (*entry).event, ptr::null_mut()).is_null() {
            ngx_rbtree_delete(tree(thread), entry.cast());
        }
    }
}

impl EventLoop {
    /// Posts an event that ends the [`Next::Park`](crate::Next::Park) of the request with this
    /// [id](crate::Request::id). It does nothing if no such request is parked.
    pub fn unpark(self, id: usize) {
        if let Some(entry) = find(self.0, id).filter(|_| self.0.is_serving()) {
            // SAFETY: a listed entry's event is valid, and is taken from the queue when its request ends.
            unsafe { ngx_post_event((*entry).event, &raw mut ngx_posted_events) };
        }
    }
}
