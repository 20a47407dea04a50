//! What an adapter implements for `stream`.

use std::ffi::CStr;

use super::conf::StreamConf;
use super::session::Stream;
use crate::directive::{Context, Directive};
use crate::error::{ConfError, NoMemory};
use crate::module::Module;

/// The calls that a [`Module`] gets from `stream {}`. A session has a [`State`](Module::State) as a request has, and
/// [`end`](Module::end), [`pace`](Module::pace) and [`note_sent`](Module::note_sent) serve both.
///
/// # Safety
///
/// [`read_stream_variable`](Self::read_stream_variable) has the duty of [`Module::read_variable`]. A session that is
/// kept in its state must not be used in `end`.
pub unsafe trait StreamModule: Module {
    /// Its directives there. [`Context::Http`] stands for `stream`, and [`Context::Anywhere`] adds its servers.
    const STREAM_DIRECTIVES: &'static [(&'static CStr, Context)];

    /// The parser has met one of them, at the level of `server`.
    fn read_stream_directive(
        conf: StreamConf<'_, Self>,
        directive: &Directive<'_>,
        main: &Self::MainConf,
        server: &Self::LocationConf,
    ) -> Result<(), ConfError>;

    /// A server inherits from `stream`.
    fn merge_stream_server(main: &Self::MainConf, parent: &Self::LocationConf, child: &Self::LocationConf);

    /// The block has been read. Only now can variables be added.
    fn stream_postconfiguration(conf: StreamConf<'_, Self>, main: &Self::MainConf) -> Result<StreamHooks, ConfError>;

    /// A session is about to be checked by `allow` and `deny`, after realip.
    fn stream_access(stream: Stream<'_, Self>) -> StreamNext;

    /// A session is about to be served, after TLS and `ssl_preread`. If it goes on and its state
    /// [is paced](Module::is_paced), so is what is sent to a TCP client.
    fn stream_content(stream: Stream<'_, Self>) -> StreamNext;

    /// A session is being logged.
    fn stream_log(stream: Stream<'_, Self>);

    /// The value of a variable that [`StreamConf::add_variable`] has added. `None` leaves it unset.
    fn read_stream_variable<'r>(
        stream: Stream<'r, Self>,
        variable: &Self::Variable,
    ) -> Result<Option<&'r [u8]>, NoMemory>;
}

/// Which of a session's three calls the module wants. The others cost nothing.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct StreamHooks {
    pub access: bool,
    pub content: bool,
    pub log: bool,
}

/// What nginx does with a session after a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamNext {
    /// It goes on.
    Continue,
    /// It closes it, with this `$status`.
    Close(u16),
    /// It makes the same call again, so many milliseconds after the loop's time, or sooner if
    /// [`EventLoop::unpark`](crate::EventLoop::unpark) is called with `id`. That is the session's
    /// [own](Stream::id), or one more.
    #[allow(missing_docs)]
    Wait { milliseconds: u64, id: usize },
}
