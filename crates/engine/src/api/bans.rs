//! `…/bans`: listing, imposing and lifting them.

use ipnet::IpNet;
use limit_traffic_core::Period;
use limit_traffic_core::internal::Ban;
use serde_json::Value;

use super::call::Call;
use super::reply::{self, Fault, Reply};
use super::subject::Subject;
use super::{ban_list, network};
use crate::backend::KeyId;
use crate::zone::ban_rule;

pub async fn impose(mut call: Call) -> Result<Reply, Fault> {
    let length =
        call.query.take("for").and_then(Period::parse).ok_or(Fault::bad("\"for\" must be a time from 1ms to 1y"))?;
    let ban = Ban { ends_in: length.length(), retry: length.length() };
    if let Some(network) = network::named_in(&call).filter(|network| !network::is_one_key(&call.zone, *network)) {
        return impose_on_network(call, network, ban).await;
    }
    let subject = read_subject(&mut call)?;
    let (zone, (done, shared)) = (&call.zone, call.pace.callback());
    let is_new = zone.backend.ban(subject.id, ban, done).map_err(Fault::of(zone))?;
    zone.stats.as_ref().filter(|_| is_new).inspect(|stats| stats.count_ban());
    subject.label().inspect(|label| zone.describe_ban(subject.id, label.text));
    let reply = reply::json(&subject.describe(zone));
    shared.await?.map(|()| reply).map_err(Fault::of(zone))
}

async fn impose_on_network(mut call: Call, network: IpNet, ban: Ban) -> Result<Reply, Fault> {
    finish_network_query(&mut call)?;
    let (zone, (done, shared)) = (&call.zone, call.pace.callback());
    let id = network::identify(zone, network)?;
    let is_new = zone.backend.ban_network((network, id), ban, done).map_err(Fault::of(zone))?;
    zone.stats.as_ref().filter(|_| is_new).inspect(|stats| stats.count_ban());
    let reply = reply::json(&network::describe(zone, network, id, Some(ban.ends_in)));
    shared.await?.map(|()| reply).map_err(Fault::of(zone))
}

/// One text can name both a network and a key, and then both bans end.
pub async fn lift(mut call: Call) -> Result<Reply, Fault> {
    let network = network::named_in(&call);
    let subject = read_subject(&mut call).or_else(|fault| read_outdated(&call).ok_or(fault));
    let of_network = match network.zip(network.and_then(|network| call.zone.backend.identify_network(network))) {
        Some((network, id)) => Some(lift_network(&mut call, network, id).await),
        None => None,
    };
    let state = match (subject, of_network) {
        (Ok(subject), of_network) => {
            let of_key = lift_key(&call, &subject).await;
            of_network.transpose().and(of_key)
        }
        (Err(_), Some(of_network)) => of_network,
        (Err(fault), None) => Err(fault),
    };
    state.map(|state| reply::json(&state))
}

async fn lift_key(call: &Call, subject: &Subject) -> Result<Value, Fault> {
    let (zone, (done, shared)) = (&call.zone, call.pace.callback());
    zone.backend.lift_ban(subject.id, done);
    ban_rule::forget(zone.backend.local(), subject.id.key);
    let state = subject.describe(zone);
    shared.await?.map(|()| state).map_err(Fault::of(zone))
}

async fn lift_network(call: &mut Call, network: IpNet, id: KeyId) -> Result<Value, Fault> {
    finish_network_query(call)?;
    let (zone, (done, shared)) = (&call.zone, call.pace.callback());
    zone.backend.lift_network_ban(id, done);
    shared.await?.map(|()| network::describe(zone, network, id, None)).map_err(Fault::of(zone))
}

fn read_subject(call: &mut Call) -> Result<Subject, Fault> {
    let subject = Subject::read(call)?;
    finish_query(call).map(|()| subject)
}

fn finish_network_query(call: &mut Call) -> Result<(), Fault> {
    ["key", "id"].into_iter().for_each(|name| _ = call.query.take(name));
    finish_query(call)
}

fn finish_query(call: &mut Call) -> Result<(), Fault> {
    // A ban holds at every rate, but the parameters that name a key are the same in all routes.
    call.query.take("rate");
    Ok(call.query.finish()?)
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
