//! Waking the event loop of another worker.
//!
//! Each worker listens on a datagram socket in Linux's abstract namespace. Unlike a descriptor that is inherited, that
//! can be reached from workers of earlier and later configurations too, and it vanishes with its process.

use std::cell::OnceCell;
use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use nginx_sys::{ngx_event_t, ngx_post_event, ngx_posted_events};

use crate::event_loop::{Event, EventLoop};
use crate::thread::ThreadBound;
use crate::watch::watch;

/// Any local process can write to the socket, so one turn of the loop reads only so many datagrams. That is more
/// than the kernel queues, and any that arrives later raises the event again.
const MOST_READS: usize = 1024;

struct Listener {
    socket: UnixDatagram,
    address: u64,
    readable: *mut ngx_event_t,
}

static LISTENER: ThreadBound<OnceCell<Listener>> = ThreadBound::new(OnceCell::new());

impl EventLoop {
    /// Lets workers have [`Module::peer_wake`](crate::Module::peer_wake) called in this one, and returns its address.
    /// The first call takes `unused_address` and one of the worker's connections. It fails outside a worker.
    ///
    /// As in [`remote_waker`](Self::remote_waker), requests that already have their responses may end within it.
    pub fn listen_to_peers(self, unused_address: u64) -> io::Result<u64> {
        if !self.0.is_serving() {
            return Err(io::Error::other("this process has no event loop"));
        }
        if let Some(listener) = LISTENER.on(self.0).get() {
            return Ok(listener.address);
        }
        let socket = UnixDatagram::bind_addr(&socket_address(unused_address)?)?;
        socket.set_nonblocking(true)?;
        // SAFETY: this is a worker's thread, and the socket is kept or forgotten if it is watched.
        let readable = unsafe { watch(socket.as_fd(), on_readable) }?;
        // A callback within `watch` may have set another one, and this one must stay open all the same.
        std::mem::forget(LISTENER.on(self.0).set(Listener { socket, address: unused_address, readable }));
        self.listen_to_peers(unused_address)
    }

    /// Wakes the worker with this address, which may be this one. It does nothing unless this one listens too.
    pub fn wake_peer(self, address: u64) {
        match LISTENER.on(self.0).get().filter(|_| self.0.is_serving()) {
            // SAFETY: the event lasts as long as the process, and posting it twice is posting it once.
            Some(own) if own.address == address => unsafe { ngx_post_event(own.readable, &raw mut ngx_posted_events) },
            // It fails if the worker is gone, or has so many datagrams to read that it needs no more.
            Some(own) => _ = socket_address(address).and_then(|peer| own.socket.send_to_addr(&[0], &peer)),
            None => {}
        }
    }
}

fn socket_address(address: u64) -> io::Result<SocketAddr> {
    let mut name = *b"nginx-worker-0000000000000000";
    let digits = name.len() - 16;
    io::Write::write_fmt(&mut &mut name[digits..], format_args!("{address:016x}"))?;
    SocketAddr::from_abstract_name(name)
}

unsafe extern "C" fn on_readable(_: *mut ngx_event_t) {
    // SAFETY: nginx runs events on its thread.
    let event_loop = unsafe { EventLoop::assume() };
    if let Some(listener) = LISTENER.on(event_loop.0).get() {
        (0..MOST_READS).take_while(|_| listener.socket.recv(&mut [0]).is_ok()).for_each(drop);
    }
    event_loop.notify(Event::PeerWake);
}
