//! Turning a request away, in the form that its location has chosen.

use limit_traffic_config::RefusalForm;
use limit_traffic_engine::{Arena, Cause, NoMemory, Report};
use limit_traffic_nginx::{Next, Page, Request};

use crate::conf::OurModule;

/// `cause` finds what the client is told. Without one, or in the default form, nginx answers as for any status.
pub fn answer<'r, M: OurModule>(
    request: Request<'r, M>,
    status: u16,
    cause: impl FnOnce(Report<'r>) -> Option<Cause<'r>>,
) -> Next<'r> {
    let form = request.location().merged.location().refusal_form;
    // The module that made a subrequest reads its status.
    if form == RefusalForm::Default || !request.is_main() {
        return Next::Respond(status);
    }
    // A refusal without its form is better than none.
    page(request, form, status, cause).ok().flatten().map_or(Next::Respond(status), Next::Send)
}

#[cold]
fn page<'r, M: OurModule>(
    request: Request<'r, M>,
    form: RefusalForm,
    status: u16,
    cause: impl FnOnce(Report<'r>) -> Option<Cause<'r>>,
) -> Result<Option<&'r Page<'r>>, NoMemory> {
    let (arena, session) = (request.pool(), request.state().ok_or(NoMemory)?);
    let Some(cause) = cause(session.report(arena)?) else { return Ok(None) };
    let Some(answer) = cause.answer(form, status, arena)? else { return Ok(None) };
    for (name, value) in answer.headers.into_iter().flatten() {
        request.set_header(name, value).map_err(|_| NoMemory)?;
    }
    let page =
        Page { status: answer.status, logged_status: status, content_type: answer.content_type, body: answer.body };
    Ok(Some(Arena::keep(arena, page)?))
}
