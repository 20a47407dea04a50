//! The zones declared so far, and the parameters that every kind of zone has.

use std::collections::HashMap;
use std::iter;
use std::rc::Rc;

use limit_traffic_core::OnFull;
use limit_traffic_core::internal::{parse_count, parse_size};

use super::input::Input;
use super::parameters::{Parameter, ParameterSpec, Parameters, choose, optional, split_once};
use super::{bans, conflicts};
use crate::files::{StateFiles, real_path};
use crate::{ConfigError, Word, ZoneConfig, ZoneSpec};

/// An address is no secret, so a zone that counts by one lists this many of its heaviest keys unasked.
const DEFAULT_TOP_OF_ADDRESSES: usize = 100;

const OPTIONS: &[ParameterSpec<ZoneConfig>] = &[
    optional(&["on_full="], |zone, policy, _| {
        let policies = [("evict", OnFull::Evict), ("reject", OnFull::Reject), ("allow", OnFull::Allow)];
        zone.on_full = policy.expect("policy", "\"evict\", \"reject\" or \"allow\"", |text| choose(text, &policies))?;
        Ok(())
    }),
    optional(&["normalize"], |zone, normalize, _| {
        // Some bytes of an address would be taken for letters or spaces, which would give two clients one key.
        if zone.spec.names().chain(zone.spec.distinct()).any(|name| name.text.has_variable("binary_remote_addr")) {
            return Err(ConfigError::Conflict(normalize.word.clone(), Word::new("$binary_remote_addr")));
        }
        zone.normalizes = true;
        Ok(())
    }),
    optional(&["state_file="], |zone, file, input| {
        if file.value.is_empty() || file.value.ends_with(b"/") || file.value.has_variables() {
            return Err(file.invalid("file name"));
        }
        zone.state_file = Some(real_path(&input.loader.data_path(&file.value)));
        Ok(())
    }),
    optional(&["store="], |zone, store, _| {
        zone.store = Some(store.value.clone());
        Ok(())
    }),
    optional(&["lease="], |zone, lease, _| {
        zone.store.as_ref().ok_or_else(|| lease.needs("store"))?;
        let parse = |text: &[u8]| parse_count(text).filter(|units| (1..=1_000_000_000).contains(units));
        zone.lease = lease.expect("lease", "from 1 to 1000000000", parse)?;
        Ok(())
    }),
    optional(&["top="], |zone, top, _| {
        let parse = |text: &[u8]| parse_count(text).filter(|size| *size <= 1000).map(|size| size as usize);
        zone.top = top.expect("number of keys", "from 0 to 1000", parse)?;
        Ok(())
    }),
];

/// The parameters of a zone's directive. `own` are the names that only its kind has.
pub fn parameters<'a>(directive: Word, words: &'a [Word], own: &[&str]) -> Result<Parameters<'a>, ConfigError> {
    let options = OPTIONS.iter().chain(bans::OPTIONS).flat_map(|spec| spec.names);
    Parameters::new(directive, words, own.iter().chain(&["zone="]).chain(options))
}

#[derive(Default)]
pub struct Zones {
    all: Vec<Rc<ZoneConfig>>,
    indices: HashMap<Word, usize>,
    state_files: StateFiles,
}

impl Zones {
    pub fn all(&self) -> &[Rc<ZoneConfig>] {
        &self.all
    }

    pub fn into_vec(self) -> Vec<Rc<ZoneConfig>> {
        self.all
    }

    /// The zone of that name, after its index.
    pub fn find(&self, name: &Word) -> Option<(usize, &ZoneConfig)> {
        self.indices.get(name).map(|index| (*index, &*self.all[*index]))
    }

    pub fn declare(
        &mut self,
        input: &mut Input<'_>,
        parameters: &Parameters<'_>,
        spec: ZoneSpec,
    ) -> Result<(), ConfigError> {
        let (name, size) = read_name_and_size(&parameters.require("zone=")?, input.loader.smallest_zone())?;
        if let Some((_, other)) = self.find(&name) {
            return Err(match other.spec.key() {
                Some(key) => ConfigError::ZoneExists(input.name(), name, key.text.clone()),
                None => ConfigError::Exists("zone", name),
            });
        }
        let mut zone = ZoneConfig {
            name,
            block: input.loader.block(),
            size,
            // Conn slots and `log` entries are never evicted, so for them this default rejects. It still
            // lets them displace what the zone held before a change of kind.
            on_full: OnFull::Evict,
            ban: None,
            ban_growth: None,
            normalizes: false,
            state_file: None,
            store: None,
            lease: 0,
            top: spec.address_form().map_or(0, |_| DEFAULT_TOP_OF_ADDRESSES),
            spec,
            written: iter::once(input.name()).chain(parameters.words.iter().cloned()).collect(),
            position: input.directive.position.clone(),
        };
        conflicts::check(zone.written.iter())?;
        parameters.apply(OPTIONS.iter().chain(bans::OPTIONS), &mut zone, input)?;
        if let Some((path, file)) = zone.state_file.as_ref().zip(parameters.get("state_file=")) {
            let claimed = self.state_files.claim(path, &zone.name);
            claimed.map_err(|owner| ConfigError::StateFileShared(file.value, owner))?;
        }

        input.loader.declare_zone(self.all.len(), &zone)?;
        self.indices.insert(zone.name.clone(), self.all.len());
        self.all.push(zone.into());
        Ok(())
    }
}

fn read_name_and_size(zone: &Parameter, smallest: usize) -> Result<(Word, usize), ConfigError> {
    let (name, size) = split_once(&zone.value, b':');
    let size = size.and_then(parse_size).ok_or_else(|| zone.invalid("zone size"))?;
    if name.is_empty() {
        return Err(zone.invalid("zone name"));
    }
    if size < smallest {
        return Err(ConfigError::ZoneTooSmall(zone.word.clone()));
    }
    Ok((Word::new(name), size))
}
