//! A key as callers name it, and as replies show it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;
use limit_traffic_config::{AddressForm, Attribute, Expression};
use limit_traffic_core::internal::{Label, Query};
use limit_traffic_rules::Rule;
use serde_json::{Value, json};

use super::address::{canonical, expected, parse_address, parse_network, prefix_lengths, value_in};
use super::call::Call;
use super::reply::{Fault, seconds};
use crate::backend::KeyId;
use crate::rules::{RuleSet, RulesVersion};
use crate::zone::Zone;
use crate::{address, names};

/// A rule's index, and the version of the rules that it is an index into.
type RuleIndex = (Rc<RulesVersion>, usize);

pub struct Subject {
    pub id: KeyId,
    /// In a rules zone, the rule that was named.
    pub rule: Option<RuleIndex>,
    /// Unless it was named by its id.
    text: Option<Vec<u8>>,
    /// The address or network as it was given, in a zone that can ban networks.
    network: Option<IpNet>,
}

impl Subject {
    /// Takes the parameters that name a key.
    pub fn read(call: &mut Call) -> Result<Self, Fault> {
        let zone = &*call.zone;
        let key = zone.rules.is_none().then(|| call.query.take("key")).flatten();
        let network = zone.config.spec.address_form().and_then(|_| canonical(parse_network(key.as_ref()?)?));
        let (rule, text) = match &zone.rules {
            Some(set) => read_rule_key(&mut call.query, zone, set)?,
            None => (None, key.zip(zone.config.spec.key()).map(|(key, it)| key_text(call, it, key)).transpose()?),
        };
        let id = match (&text, call.query.take("id")) {
            (Some(text), None) => zone.backend.identify(text),
            (None, Some(id)) => {
                zone.backend.read_id(&id).ok_or(Fault::bad("\"id\" is not one that this zone shows"))?
            }
            _ if zone.rules.is_some() => {
                return Err(Fault::bad("name the key by \"rule\" and its attributes, or by \"id\""));
            }
            _ => return Err(Fault::bad("name the key by either \"key\" or \"id\"")),
        };
        Ok(Self { id, rule, text, network })
    }

    /// The key that a list named by the call's query, with no regard to the zone's present key or rules.
    pub fn as_listed(call: &Call) -> Option<Self> {
        let (mut query, backend) = (Query::parse(&call.args).ok()?, &call.zone.backend);
        let (id, text) = match (query.take("id"), &call.zone.rules) {
            (Some(id), Some(_)) => {
                query.take("rule");
                (Some(id), None)
            }
            (Some(_), None) => return None,
            (None, Some(_)) => (None, Some(take_rule_key(&mut query, &call.args)?)),
            (None, None) => (None, Some(query.take("key")?)),
        };
        query.finish().ok()?;
        let id = text.as_ref().map(|text| backend.identify(text)).or_else(|| backend.read_id(&id?))?;
        Some(Self { id, rule: None, text, network: None })
    }

    /// The key under which the rule's limits with this `counter` count.
    pub fn counter(&self, zone: &Zone, counter: &str) -> Result<KeyId, Fault> {
        let unnamed = || Fault::bad("the rule has a \"counter\", so name the key by its attributes and not by \"id\"");
        let text = self.text.as_ref().ok_or_else(unnamed)?;
        Ok(zone.backend.identify(&RuleSet::counter_key(counter, text).concat()))
    }

    pub fn label(&self) -> Option<Label<&[u8]>> {
        self.text.as_deref().map(|text| Label { id: self.id.number(), text, is_whole: true })
    }

    /// The key, for how much longer it is banned, and the network if that ban is a network's.
    pub fn describe(&self, zone: &Zone) -> Value {
        let (mut state, local) = (describe(zone, self.id.number(), self.label()), zone.backend.local());
        let own = local.ban_of(self.id.key).map(|ban| ban.ends_in);
        let wider = self.network.and_then(|network| local.network_bans()?.covering(network));
        let wider = wider.filter(|(_, ban)| Some(ban.ends_in) > own);
        state["banned_for"] = wider.map(|(_, ban)| ban.ends_in).or(own).map(seconds).into();
        if let Some((network, _)) = wider {
            state["banned_network"] = network.to_string().into();
        }
        if zone.config.ban_growth.is_some() {
            state["earned_bans"] = zone.backend.history(self.id.key).map_or(0, |history| history.bans).into();
        }
        state
    }
}

/// The text that the zone's KEY has for the client that the caller means.
fn key_text(call: &Call, variable: &Expression, key: Vec<u8>) -> Result<Vec<u8>, Fault> {
    let (zone, written) = (&*call.zone, &variable.text);
    let key = names::owned_spelling(&zone.config, key);
    let is_constant_key = || names::owned_spelling(&zone.config, written.to_vec()) == key;
    match (AddressForm::of(variable), parse_address(&key)) {
        _ if key.is_empty() => Err(Fault::bad("\"key\" is empty, and an empty key is never limited")),
        _ if !written.has_variables() && !is_constant_key() => {
            Err(Fault::bad(format!("\"key\" must be \"{written}\" in this zone")))
        }
        (Some(form @ AddressForm::Network), Some(address)) => {
            address_value(zone, (variable, form), "key", masked(call, variable, address.to_canonical()).as_bytes())
        }
        (Some(form), _) => address_value(zone, (variable, form), "key", &key),
        (None, _) => Ok(key),
    }
}

/// The value that an attribute has for the client that the caller means.
fn attribute_value(zone: &Zone, attribute: &Attribute, given: Vec<u8>) -> Result<Vec<u8>, Fault> {
    // A rule's key is listed with the bytes of a binary address.
    let is_binary = given.len() == 4 || (given.len() == 16 && parse_address(&given).is_none());
    match AddressForm::of(&attribute.value) {
        Some(AddressForm::Binary) if is_binary => Ok(given),
        Some(form) if !given.is_empty() => address_value(zone, (&attribute.value, form), &attribute.name, &given),
        _ => Ok(names::owned_spelling(&zone.config, given)),
    }
}

fn address_value(
    zone: &Zone,
    (variable, form): (&Expression, AddressForm),
    parameter: &str,
    given: &[u8],
) -> Result<Vec<u8>, Fault> {
    let must_be = |what: &str| Fault::bad(format!("\"{parameter}\" must be {what} in this zone"));
    let value = value_in(form, given).ok_or_else(|| must_be(expected(form)))?;
    let Some(network) = parse_network(&value).filter(|_| form == AddressForm::Network) else { return Ok(value) };
    let lengths = prefix_lengths(zone, variable, network.addr());
    if lengths.is_empty() || lengths.contains(&network.prefix_len()) {
        return Ok(value);
    }
    let lengths: Vec<String> = lengths.iter().map(|length| format!("/{length}")).collect();
    Err(must_be(&format!("an IP address with {}", lengths.join(" or "))))
}

/// The address with the key's prefix length, or where that varies with the length of the API's own location.
fn masked(call: &Call, variable: &Expression, address: IpAddr) -> String {
    let lengths = prefix_lengths(&call.zone, variable, address);
    let own = call.address_prefix[usize::from(address.is_ipv6())];
    format!("{address}/{}", lengths.first().filter(|_| lengths.len() == 1).unwrap_or(&own))
}

/// The rule, and the key's text unless an id stands for its attributes.
fn read_rule_key(query: &mut Query, zone: &Zone, set: &RuleSet) -> Result<(Option<RuleIndex>, Option<Vec<u8>>), Fault> {
    let Some(name) = query.take("rule") else { return Ok((None, None)) };
    let (version, name) = (set.in_force(), String::from_utf8_lossy(&name));
    let index = version.rules.find(&name).ok_or_else(|| Fault::new(404, format!("unknown rule \"{name}\"")))?;
    let rule: &Rule = &version.rules.all()[index];

    let mut values = vec![Vec::new(); set.attributes.len()];
    for index in &rule.per {
        let attribute = &set.attributes[*index];
        values[*index] = attribute_value(zone, attribute, query.take(&attribute.name).unwrap_or_default())?;
    }
    let is_missing = |attribute: &&usize| values[**attribute].is_empty();
    if query.has("id") && rule.per.iter().all(|attribute| is_missing(&attribute)) {
        return Ok((Some((version, index)), None));
    }
    if let Some(attribute) = rule.per.iter().find(is_missing) {
        return Err(Fault::bad(format!(
            "rule \"{name}\" counts per \"{}\", which is missing",
            set.attributes[*attribute].name
        )));
    }
    let mut text = Vec::new();
    set.write_key(rule, |attribute| &values[attribute], &mut text)
        .map_err(|error| Fault::new(500, error.to_string()))?;
    Ok((Some((version, index)), Some(text)))
}

/// The text that `RuleSet::write_key` gives for a rule whose `per` is all the other parameters.
fn take_rule_key(query: &mut Query, args: &[u8]) -> Option<Vec<u8>> {
    let mut text = [b"rule=", &query.take("rule")?[..]].concat();
    let names = str::from_utf8(args).ok()?.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    for name in names.filter(|name| *name != "rule").collect::<BTreeSet<_>>() {
        text.extend(["&", name, "="].into_iter().chain(Query::escape(&query.take(name)?)).flat_map(str::bytes));
    }
    Some(text)
}

/// `key` is for people to read; `query` names the key exactly, in any route.
pub fn describe(zone: &Zone, id: u128, label: Option<Label<impl AsRef<[u8]>>>) -> Value {
    let id = zone.backend.write_id(id);
    let Some(label) = label else { return json!({ "key": null, "id": id, "query": format!("id={id}") }) };
    let (text, by_id) = (label.text.as_ref(), format!("id={id}"));
    let by_rule_and_id = || format!("{}&id={id}", lossy(text.split(|byte| *byte == b'&').next().unwrap_or_default()));
    let (key, query) = match (&zone.rules, label.is_whole) {
        (None, true) => describe_text(zone, text, by_id),
        (None, false) => (cut_text(text), by_id),
        // Text that was percent-encoded twice would be decoded again.
        (Some(_), true) if zone.config.normalizes && text.windows(3).any(|it| it == b"%25") => {
            (lossy(&Query::unescape(text)), by_rule_and_id())
        }
        (Some(_), true) => (lossy(&Query::unescape(text)), lossy(text)),
        (Some(_), false) => {
            let whole_escapes = if let [rest @ .., b'%'] | [rest @ .., b'%', _] = text { rest } else { text };
            (cut_text(&Query::unescape(whole_escapes)), by_rule_and_id())
        }
    };
    json!({ "key": key, "id": id, "query": query })
}

/// The `key` and the `query` for the whole text of a key.
fn describe_text(zone: &Zone, text: &[u8], by_id: String) -> (String, String) {
    let form = zone.config.spec.address_form();
    let address = form.filter(|form| *form == AddressForm::Binary).and_then(|form| address::in_key(form, text));
    let address = address.map(|address| address.to_string());
    let shown = address.as_ref().map_or(text, String::as_bytes);
    let query = match form {
        // A PROXY protocol header may spell an address in a way that `key=` would change.
        Some(form) if value_in(form, shown).as_deref() != Some(text) => by_id,
        // Text that was percent-encoded twice would be decoded again.
        _ if names::owned_spelling(&zone.config, text.into()) != text => by_id,
        // Without its length, the address might be masked.
        Some(AddressForm::Network) if matches!(parse_address(text), Some(IpAddr::V6(_))) => {
            format!("key={}/128", lossy(text))
        }
        _ => ["key="].into_iter().chain(Query::escape(shown)).collect(),
    };
    (lossy(shown), query)
}

/// The beginning of a text, without the part of a character that it may end in.
fn cut_text(text: &[u8]) -> String {
    let partial = text.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    lossy(&text[..text.len() - partial]) + "…"
}

fn lossy(text: &[u8]) -> String {
    String::from_utf8_lossy(text).into_owned()
}
