//! The bodies of a request and its response, as the engine sees them.

use limit_traffic_engine::{BadBody, BodyFault, Edit, Editing, RequestHead, RequestScan, Session};
use limit_traffic_nginx::{Next, NoMemory, Output, Request, RequestBody, Unreadable, Watch};

use crate::conf::OurModule;
use crate::host::HttpHost;
use crate::refusal;

/// Reads the client's body if the location needs it. nginx comes back once it has all of it.
pub fn read_request<M: OurModule>(request: Request<'_, M>) -> Next<'_> {
    let config = request.location().merged.location().bodies.as_ref();
    let Some(config) = config.filter(|_| request.is_main()) else { return Next::Continue };
    let Ok(session) = request.state_or_default() else { return Next::Respond(500) };
    if !session.wants_bodies(config) {
        return Next::Continue;
    }
    if config.reads_request() && request.has_unread_body() {
        return Next::ReadBody;
    }
    if config.reads_response() && request.hide_encodings().is_err() {
        return Next::Respond(500);
    }
    let mut body =
        request.body().filter(|body| config.reads_request() && !body.is_empty()).map(|it| ClientBody(request, it));
    let is_compressed = request.headers("content-encoding").any(|name| !name.eq_ignore_ascii_case(b"identity"));
    let body = match body.as_mut() {
        Some(_) if is_compressed => Err(BodyFault::Compressed),
        body => Ok(body.map(|body| body as &mut dyn RequestScan)),
    };
    match session.read_bodies(HttpHost(request), config, body) {
        Ok(()) => Next::Continue,
        Err(fault) => refusal::answer(request, fault.status(), |_| Some(fault.into())),
    }
}

/// Has the response's body shown to the session, if that wants it.
pub fn start_response<'r, M: OurModule>(request: Request<'r, M>, session: &Session<'r>) {
    let Some(bodies) = session.bodies() else { return };
    request.show_encodings();
    let (content_type, content_encoding) = request.response_type();
    // Without memory the response goes unread, and what was reserved for it stands.
    _ = match bodies.start_response(HttpHost(request), request.response_status(), content_type, content_encoding) {
        Ok(Some(Editing::None)) => request.watch_response(Watch::Read),
        Ok(Some(Editing::UsageEvent)) => request.watch_response(Watch::Edit),
        Ok(None) | Err(_) => Ok(()),
    };
}

pub fn edit_response(
    session: &Session<'_>,
    piece: Option<&mut [u8]>,
    output: &mut Output<'_>,
) -> Result<usize, NoMemory> {
    let mut released = Ok(());
    let kept = session.bodies().ok_or(NoMemory)?.withhold(piece, |held| released = output.send(held));
    released.map(|()| kept)
}

struct ClientBody<'r, M>(Request<'r, M>, RequestBody<'r, M>);

impl<M> RequestScan for ClientBody<'_, M> {
    fn head(&self) -> RequestHead<'_> {
        // Of several types the upstream may take any, and a form is the one that changes what a body means.
        let is_form = |name: &&[u8]| name.windows(10).any(|word| word.eq_ignore_ascii_case(b"urlencoded"));
        let content_type = self.0.headers("content-type").max_by_key(is_form).unwrap_or_default();
        RequestHead { content_type, path: self.0.path() }
    }

    fn scan(&self, take: &mut dyn FnMut(&[u8]) -> Result<(), BadBody>) -> Result<(), BodyFault> {
        self.1.scan(take).map_err(|Unreadable| BodyFault::Failed)?.map_err(BodyFault::Bad)
    }

    fn edit(&mut self, Edit { at, removed, inserted }: Edit) -> Result<(), BodyFault> {
        self.1.replace(at, removed, inserted).map_err(|Unreadable| BodyFault::Failed)
    }
}
