//! A key as callers name it, and as replies show it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use limit_traffic_config::{AddressForm, Attribute};
use limit_traffic_core::internal::{Label, Query};
use limit_traffic_rules::Rule;
use serde_json::{Value, json};

use super::address::{expected, parse_address, parse_network, value_in};
use super::call::Call;
use super::reply::{Fault, seconds};
use crate::backend::KeyId;
use crate::rules::{RuleSet, RulesVersion};
use crate::zone::Zone;

/// A rule's index, and the version of the rules that it is an index into.
type RuleIndex = (Rc<RulesVersion>, usize);

pub struct Subject {
    pub id: KeyId,
    /// In a rules zone, the rule that was named.
    pub rule: Option<RuleIndex>,
    /// Unless it was named by its id.
    text: Option<Vec<u8>>,
}

impl Subject {
    /// Takes the parameters that name a key.
    pub fn read(call: &mut Call) -> Result<Self, Fault> {
        let zone = &*call.zone;
        let (rule, text) = match &zone.rules {
            Some(set) => read_rule_key(&mut call.query, zone, set)?,
            None => (None, call.query.take("key").map(|key| key_text(call, zone, key)).transpose()?),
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
        Ok(Self { id, rule, text })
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
        Some(Self { id, rule: None, text })
    }

    pub fn label(&self) -> Option<Label<&[u8]>> {
        self.text.as_deref().map(|text| Label { id: self.id.number(), text, is_whole: true })
    }

    /// The key, and for how much longer it is banned.
    pub fn describe(&self, zone: &Zone) -> Value {
        let mut state = describe(zone, self.id.number(), self.label());
        state["banned_for"] = zone.backend.local().ban_of(self.id.key).map(|ban| seconds(ban.ends_in)).into();
        state
    }
}

/// The text that the zone's KEY has for the client that the caller means.
fn key_text(call: &Call, zone: &Zone, key: Vec<u8>) -> Result<Vec<u8>, Fault> {
    let constant = zone.config.spec.key().map(|key| &key.text).filter(|text| !text.has_variables());
    match (address_form(zone), parse_address(&key), constant) {
        _ if key.is_empty() => Err(Fault::bad("\"key\" is empty, and an empty key is never limited")),
        (_, _, Some(only)) if **only != *key => Err(Fault::bad(format!("\"key\" must be \"{only}\" in this zone"))),
        (Some(AddressForm::Network), Some(address), _) => {
            address_value(zone, AddressForm::Network, "key", masked(call, zone, address.to_canonical()).as_bytes())
        }
        (Some(form), ..) => address_value(zone, form, "key", &key),
        (None, ..) => Ok(key),
    }
}

/// The value that an attribute has for the client that the caller means.
fn attribute_value(zone: &Zone, attribute: &Attribute, given: Vec<u8>) -> Result<Vec<u8>, Fault> {
    // A rule's key is listed with the bytes of a binary address.
    let is_binary = given.len() == 4 || (given.len() == 16 && parse_address(&given).is_none());
    match AddressForm::of(&attribute.value) {
        Some(AddressForm::Binary) if is_binary => Ok(given),
        Some(form) if !given.is_empty() => address_value(zone, form, &attribute.name, &given),
        _ => Ok(given),
    }
}

fn address_form(zone: &Zone) -> Option<AddressForm> {
    zone.config.spec.key().and_then(AddressForm::of)
}

fn address_value(zone: &Zone, form: AddressForm, parameter: &str, given: &[u8]) -> Result<Vec<u8>, Fault> {
    let must_be = |what: &str| Fault::bad(format!("\"{parameter}\" must be {what} in this zone"));
    let value = value_in(form, given).ok_or_else(|| must_be(expected(form)))?;
    let Some(network) = parse_network(&value).filter(|_| form == AddressForm::Network) else { return Ok(value) };
    let lengths = prefix_lengths(zone, network.addr());
    if lengths.is_empty() || lengths.contains(&network.prefix_len()) {
        return Ok(value);
    }
    let lengths: Vec<String> = lengths.iter().map(|length| format!("/{length}")).collect();
    Err(must_be(&format!("an IP address with {}", lengths.join(" or "))))
}

/// The lengths by which the zone's locations mask such an address.
fn prefix_lengths(zone: &Zone, address: IpAddr) -> BTreeSet<u8> {
    zone.address_prefixes.borrow().iter().map(|prefix| prefix[usize::from(address.is_ipv6())]).collect()
}

/// The address with the zone's prefix length, or where that varies with the length of the API's own location.
fn masked(call: &Call, zone: &Zone, address: IpAddr) -> String {
    let lengths = prefix_lengths(zone, address);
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
    let (key, query) = match (&zone.rules, label.is_whole) {
        (None, true) => describe_text(zone, text, by_id),
        (None, false) => (cut_text(text), by_id),
        (Some(_), true) => (lossy(&Query::unescape(text)), lossy(text)),
        (Some(_), false) => {
            let rule = lossy(text.split(|byte| *byte == b'&').next().unwrap_or_default());
            let whole_escapes = if let [rest @ .., b'%'] | [rest @ .., b'%', _] = text { rest } else { text };
            (cut_text(&Query::unescape(whole_escapes)), format!("{rule}&{by_id}"))
        }
    };
    json!({ "key": key, "id": id, "query": query })
}

/// The `key` and the `query` for the whole text of a key.
fn describe_text(zone: &Zone, text: &[u8], by_id: String) -> (String, String) {
    let form = address_form(zone);
    let address = <[u8; 4]>::try_from(text).map(IpAddr::from).or(<[u8; 16]>::try_from(text).map(IpAddr::from));
    let address = address.ok().filter(|_| form == Some(AddressForm::Binary)).map(|address| address.to_string());
    let shown = address.as_ref().map_or(text, String::as_bytes);
    let query = match form {
        // A PROXY protocol header may spell an address in a way that `key=` would change.
        Some(form) if value_in(form, shown).as_deref() != Some(text) => by_id,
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
