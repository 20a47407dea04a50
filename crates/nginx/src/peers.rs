//! Waking the event loop of another worker.
//!
//! Each worker listens on a datagram socket in Linux's abstract namespace. Unlike a descriptor that is inherited, that
//! can be reached from workers of earlier and later configurations too, and it vanishes with its process. Any local
//! user can see its name and write to it, though. So the name is only a hash of the worker's address, and the kernel
//! drops every datagram that does not begin with the address itself.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use nginx_sys::{ngx_event_t, ngx_post_event, ngx_posted_events};

use crate::event_loop::{Event, EventLoop};
use crate::thread::ThreadBound;
use crate::watch::watch;

/// This is more than the kernel queues, and any datagram that arrives later raises the event again.
const MOST_READS: usize = 1024;

struct Listener {
    socket: UnixDatagram,
    address: u64,
    readable: *mut ngx_event_t,
}

static LISTENER: ThreadBound<OnceCell<Listener>> = ThreadBound::new(OnceCell::new());

impl EventLoop {
    /// Lets workers have [`Module::peer_wake`](crate::Module::peer_wake) called in this one, and returns its address.
    /// The first call takes `unused_address`, which must be a secret, and one of the worker's connections. It fails
    /// outside a worker.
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
        accept_only(&socket, unused_address)?;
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
            // It fails if the worker is gone, or too many datagrams are unread. Each tick makes up for that.
            Some(own) => {
                _ = socket_address(address).and_then(|peer| own.socket.send_to_addr(&address.to_be_bytes(), &peer));
            }
            None => {}
        }
    }
}

fn socket_address(address: u64) -> io::Result<SocketAddr> {
    let mut name = *b"nginx-worker-0000000000000000";
    let digits = name.len() - 16;
    let mut hasher = DefaultHasher::new();
    hasher.write_u64(address);
    io::Write::write_fmt(&mut &mut name[digits..], format_args!("{:016x}", hasher.finish()))?;
    SocketAddr::from_abstract_name(name)
}

/// Attaches a socket filter that passes a datagram only if it begins with `password`.
fn accept_only(socket: &UnixDatagram, password: u64) -> io::Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0);
    let expect = |word, else_skip| step(BPF_JMP | BPF_JEQ, word, else_skip);
    let keep = |bytes| step(BPF_RET, bytes, 0);
    let mut steps =
        [load(0), expect((password >> 32) as u32, 3), load(4), expect(password as u32, 1), keep(8), keep(0)];
    let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (value, length) = ((&raw const program).cast(), size_of::<sock_fprog>() as _);
    // SAFETY: the kernel copies the program, which is valid for the call.
    let result =
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, value, length) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

unsafe extern "C" fn on_readable(_: *mut ngx_event_t) {
    // SAFETY: nginx runs events on its thread.
    let event_loop = unsafe { EventLoop::assume() };
    if let Some(listener) = LISTENER.on(event_loop.0).get() {
        (0..MOST_READS).take_while(|_| listener.socket.recv(&mut [0]).is_ok()).for_each(drop);
    }
    event_loop.notify(Event::PeerWake);
}
