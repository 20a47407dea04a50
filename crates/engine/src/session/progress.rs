//! A session's answer to its host.

use limit_traffic_core::Nanos;

use crate::ticket::Ticket;

/// What the host is to do with the request.
// With its payloads in whole words, it is passed on without being taken apart.
#[repr(u64)]
pub enum Progress {
    /// Go on to whatever comes next. The engine never grants access.
    Continue,
    /// Answer with this status.
    Refuse(u16),
    /// Call [`Session::admit`](super::Session::admit) again at this moment.
    Sleep(Nanos),
    /// Call it again at this moment, or sooner if the request is [unparked](crate::Runtime::unpark).
    Park(Nanos),
    /// Call it again once the ticket is ready.
    Suspend(Ticket),
}
