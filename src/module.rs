//! Every call that nginx makes, and where it goes.

use std::ffi::CStr;

use limit_traffic_config::Stage;
use limit_traffic_engine::{Host, Session};
use limit_traffic_nginx::{
    Conf, ConfError, Context, Directive, EventLoop, Module, Next, NoMemory, Output, Pace, Phase, Request, Responder,
    Screening, Stream, StreamConf, StreamHooks, StreamModule, StreamNext, ZoneMemory,
};

use crate::conf::{LocationConf, MainConf, OurModule};
use crate::host::HttpHost;
use crate::loader::Place;
use crate::stream::StreamHost;
use crate::variables::Variable;
use crate::{accept, api, bandwidth, blocks, bodies, loader, phases, stream, worker, zone};

pub struct LimitTraffic;

impl OurModule for LimitTraffic {}

// SAFETY: a variable is worked out from the session and the loop's time, which stand still between two reads, or is a
// Unix time, whose digits stay as many. Releasing a session reads keys' hashes and receipts, but none of their text.
unsafe impl Module for LimitTraffic {
    const LOG_PREFIX: &'static str = "limit_traffic";
    const DIRECTIVES: &'static [(&'static CStr, Context)] = &loader::COMMANDS.0;

    type MainConf = MainConf;
    type LocationConf = LocationConf;
    type State<'r> = Session<'r>;
    type Variable = Variable;

    fn preconfiguration(conf: Conf<'_, Self>, _: &MainConf) -> Result<(), ConfError> {
        Variable::fixed().try_for_each(|(name, variable)| conf.add_variable(&name, variable))
    }

    fn read_directive(
        conf: Conf<'_, Self>,
        directive: &Directive<'_>,
        main: &MainConf,
        location: &LocationConf,
    ) -> Result<(), ConfError> {
        loader::read_directive(Place::Http(conf), directive, main, location)
    }

    fn merge_location(
        conf: Conf<'_, Self>,
        main: &MainConf,
        parent: &LocationConf,
        child: &LocationConf,
    ) -> Result<(), ConfError> {
        blocks::merge_location(conf, main, parent, child);
        Ok(())
    }

    fn postconfiguration(conf: Conf<'_, Self>, main: &MainConf) -> Result<Vec<Phase>, ConfError> {
        blocks::end_http(conf, main)
    }

    fn finish_configuration(event_loop: EventLoop, main: &MainConf) -> Result<(), ConfError> {
        blocks::finish(event_loop, main)
    }

    fn init_zone(event_loop: EventLoop, main: &MainConf, index: usize, memory: ZoneMemory) -> Result<(), ConfError> {
        zone::open(event_loop, main.loaded(), index, memory)
    }

    fn init_module(event_loop: EventLoop, main: &MainConf) {
        zone::take_over(event_loop, &main.loaded().engine);
    }

    fn init_process(event_loop: EventLoop, main: &MainConf) {
        worker::start(event_loop, main.loaded());
    }

    fn screens_connections(server: &LocationConf) -> bool {
        accept::plan_of(server).is_some()
    }

    fn screen(request: Request<'_, Self>) -> Screening {
        accept::screen(request)
    }

    fn rewrite(request: Request<'_, Self>) -> Next<'_> {
        match bandwidth::expect_response(request) {
            Next::Continue => phases::admit_main(request, Stage::Rewrite),
            next => next,
        }
    }

    fn body(request: Request<'_, Self>) -> Next<'_> {
        bodies::read_request(request)
    }

    fn access(request: Request<'_, Self>) -> Next<'_> {
        phases::admit_access(request)
    }

    fn pre_content(request: Request<'_, Self>) -> Next<'_> {
        phases::admit_main(request, Stage::PreContent)
    }

    fn on_failure(request: Request<'_, Self>) {
        phases::fail(request);
    }

    fn pause_abandoned<'r>(request: Request<'r, Self>, session: &'r Session<'r>) {
        session.abandon_wait(HttpHost(request).id());
    }

    fn content(request: Request<'_, Self>, responder: Responder) {
        api::serve(request, responder);
    }

    fn needs_header_filter(session: &Session<'_>) -> bool {
        session.needs_response()
    }

    fn header_filter<'r>(request: Request<'r, Self>, session: &'r Session<'r>) {
        phases::start_response(request, session);
    }

    fn read_response<'r>(session: &'r Session<'r>, piece: &[u8], is_last: bool) {
        session.bodies().inspect(|bodies| bodies.read(piece, is_last));
    }

    fn edit_response<'r>(
        session: &'r Session<'r>,
        piece: Option<&mut [u8]>,
        output: &mut Output<'r>,
    ) -> Result<usize, NoMemory> {
        bodies::edit_response(session, piece, output)
    }

    fn is_paced(session: &Session<'_>) -> bool {
        session.pacer().is_some()
    }

    fn pace(event_loop: EventLoop, session: &Session<'_>, pending: u64, is_last: bool) -> Pace {
        bandwidth::pace(event_loop, session, pending, is_last)
    }

    fn note_sent(session: &Session<'_>, bytes: u64) {
        session.pacer().inspect(|pacer| pacer.note_sent(bytes));
    }

    fn upstream_read<'r>(request: Request<'r, Self>, session: &'r Session<'r>) {
        session.end_upstream(HttpHost(request));
    }

    fn read_variable<'r>(request: Request<'r, Self>, variable: &Variable) -> Result<Option<&'r [u8]>, NoMemory> {
        HttpHost(request).read_variable(variable).map_err(|_| NoMemory)
    }

    fn log(request: Request<'_, Self>) {
        phases::finish(request);
    }

    fn end<'r>(_: EventLoop, session: &'r Session<'r>) {
        if session.holds_anything() {
            session.release();
        }
    }

    fn tick(event_loop: EventLoop, main: &MainConf) {
        worker::tick(event_loop, main.loaded());
    }

    fn flush(event_loop: EventLoop, main: &MainConf) {
        worker::flush(event_loop, &main.loaded().engine);
    }

    fn remote_wake(event_loop: EventLoop, main: &MainConf) {
        worker::deliver(event_loop, &main.loaded().engine);
    }

    fn peer_wake(_: EventLoop, main: &MainConf) {
        main.loaded().engine.deliver_news();
    }
}

// SAFETY: variables are worked out as for a request, and a session keeps no stream.
unsafe impl StreamModule for LimitTraffic {
    const STREAM_DIRECTIVES: &'static [(&'static CStr, Context)] = loader::COMMANDS.0.split_at(loader::COMMANDS.1).0;

    fn read_stream_directive(
        conf: StreamConf<'_, Self>,
        directive: &Directive<'_>,
        main: &MainConf,
        server: &LocationConf,
    ) -> Result<(), ConfError> {
        loader::read_directive(Place::Stream(conf), directive, main, server)
    }

    fn merge_stream_server(main: &MainConf, parent: &LocationConf, child: &LocationConf) {
        blocks::merge(main, parent, child, false);
    }

    fn stream_postconfiguration(conf: StreamConf<'_, Self>, main: &MainConf) -> Result<StreamHooks, ConfError> {
        blocks::end_stream(conf, main)
    }

    fn stream_access(stream: Stream<'_, Self>) -> StreamNext {
        stream::admit(stream, Stage::Access)
    }

    fn stream_content(stream: Stream<'_, Self>) -> StreamNext {
        stream::admit_to_content(stream)
    }

    fn stream_log(stream: Stream<'_, Self>) {
        stream.state().inspect(|session| session.finish(StreamHost(stream)));
    }

    fn read_stream_variable<'r>(stream: Stream<'r, Self>, variable: &Variable) -> Result<Option<&'r [u8]>, NoMemory> {
        StreamHost(stream).read_variable(variable).map_err(|_| NoMemory)
    }
}
