//! `…/bans`: listing, imposing and lifting them.

use limit_traffic_core::Period;
use limit_traffic_core::internal::Ban;

use super::ban_list;
use super::call::Call;
use super::reply::{self, Fault, Reply};
use super::subject::Subject;
use crate::zone::ban_rule;

pub async fn impose(mut call: Call) -> Result<Reply, Fault> {
    let length =
        call.query.take("for").and_then(Period::parse).ok_or(Fault::bad("\"for\" must be a time from 1ms to 1y"))?;
    let (subject, ban) = (read_subject(&mut call)?, Ban { ends_in: length.length(), retry: length.length() });
    let (zone, (done, shared)) = (&call.zone, call.pace.callback());
    let is_new = zone.backend.ban(subject.id, ban, done).map_err(Fault::of(zone))?;
    zone.stats.as_ref().filter(|_| is_new).inspect(|stats| stats.count_ban());
    subject.label().inspect(|label| zone.describe_ban(subject.id, label.text));
    let reply = reply::json(&subject.describe(zone));
    shared.await?.map(|()| reply).map_err(Fault::of(zone))
}

pub async fn lift(mut call: Call) -> Result<Reply, Fault> {
    let subject = read_subject(&mut call).or_else(|fault| read_outdated(&call).ok_or(fault))?;
    let (zone, (done, shared)) = (&call.zone, call.pace.callback());
    zone.backend.lift_ban(subject.id, done);
    ban_rule::forget(zone.backend.local(), subject.id.key);
    let reply = reply::json(&subject.describe(zone));
    shared.await?.map(|()| reply).map_err(Fault::of(zone))
}

fn read_subject(call: &mut Call) -> Result<Subject, Fault> {
    let subject = Subject::read(call)?;
    // A ban holds at every rate, but the parameters that name a key are the same in all routes.
    call.query.take("rate");
    call.query.finish()?;
    Ok(subject)
}

/// A query that was once listed lifts its ban, even if the zone no longer makes such a key.
fn read_outdated(call: &Call) -> Option<Subject> {
    Subject::as_listed(call).filter(|subject| call.zone.backend.local().ban_of(subject.id.key).is_some())
}

pub async fn list(mut call: Call) -> Result<Reply, Fault> {
    call.query.finish()?;
    let (done, refreshed) = call.pace.callback();
    call.zone.backend.refresh_bans(done);
    refreshed.await?.map_err(Fault::of(&call.zone))?;
    Ok(ban_list::reply(&call.zone, &call.pace).await)
}
