//! The directives that declare zones.

use std::path::PathBuf;

use limit_traffic_core::internal::{BanPolicy, parse_count, parse_size};
use limit_traffic_core::{Algorithm, OnFull, Period, Quota, Rate};

use super::parameters::{Parameter, Parameters, Value};
use super::{ConfigError, Kind, MainConf, conflicts};
use crate::nginx::{Conf, Position, Template, Word};
use crate::report;
use crate::rules::RuleBook;
use crate::zone::{self, Zone};

pub const OPTIONS: &[&str] = &["zone=", "on_full=", "ban=", "ban_after=", "state_file=", "store=", "lease=", "top="];
/// Keys that are no secret, so that `top` is on by default.
const ADDRESS_VARIABLES: [&str; 5] =
    ["binary_remote_addr", "remote_addr", "limit_traffic_addr", "realip_remote_addr", "proxy_protocol_addr"];

/// What a zone counts, and by which key.
pub enum Shape {
    Req {
        key: Template,
        rate: Value<Rate>,
    },
    Conn {
        key: Template,
    },
    /// A variable `limit` takes the place of the quota's.
    Count {
        key: Template,
        quota: Quota,
        limit: Option<Template>,
    },
    Rules(RuleBook),
}

impl Shape {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Req { .. } => Kind::Req,
            Self::Conn { .. } => Kind::Conn,
            Self::Count { .. } => Kind::Count,
            Self::Rules(_) => Kind::Rules,
        }
    }

    #[inline]
    pub fn key(&self) -> Option<&Template> {
        match self {
            Self::Req { key, .. } | Self::Conn { key } | Self::Count { key, .. } => Some(key),
            Self::Rules(_) => None,
        }
    }

    /// The variable's name, if the key is one and nothing else.
    pub fn key_variable(&self) -> Option<&'static [u8]> {
        self.key()?.text.lone_variable()
    }

    #[inline]
    pub fn rule_book(&self) -> Option<&RuleBook> {
        if let Self::Rules(book) = self { Some(book) } else { None }
    }

    /// Whether its records are of a kind that is never evicted.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Conn { .. } => true,
            Self::Count { quota, .. } => quota.algorithm() == Algorithm::Log,
            Self::Req { .. } | Self::Rules(_) => false,
        }
    }
}

pub struct ZoneOptions {
    pub on_full: OnFull,
    pub ban: Option<BanPolicy>,
    pub state_file: Option<PathBuf>,
    pub store: Option<Word>,
    /// The most units that one call to the store takes, or 0 to ask it each time.
    pub lease: u64,
    pub top: usize,
    /// The directive's name and parameters, as written.
    pub written: Vec<Word>,
}

pub fn read_req_zone(conf: &Conf, main: &mut MainConf) -> Result<(), ConfigError> {
    let (key, parameters) = read_keyed(conf, &["rate="])?;
    let rate = parameters.require("rate=")?.compile(conf, |rate| rate.parse("rate", |text| Rate::parse(text)))?;
    declare(conf, main, &parameters, Shape::Req { key, rate }, conf.position())
}

pub fn read_conn_zone(conf: &Conf, main: &mut MainConf) -> Result<(), ConfigError> {
    let (key, parameters) = read_keyed(conf, &[])?;
    declare(conf, main, &parameters, Shape::Conn { key }, conf.position())
}

pub fn read_count_zone(conf: &Conf, main: &mut MainConf) -> Result<(), ConfigError> {
    let (key, parameters) = read_keyed(conf, &["limit=", "window=", "algorithm="])?;
    let (limit, window) = (parameters.require("limit=")?, parameters.require("window=")?.period("window")?);
    let names = "\"fixed\", \"aligned\", \"sliding\" or \"log\"";
    let algorithm =
        parameters.read("algorithm=", |name| name.expect("algorithm", names, |text| Algorithm::parse(text)))?;
    let algorithm = algorithm.unwrap_or_default();

    let variable = limit.value.has_variables().then(|| conf.compile(limit.value)).transpose()?;
    let range = if algorithm == Algorithm::Log { "from 0 to 1000 with \"log\"" } else { "from 0 to 50000000000" };
    let quota = limit.expect("limit", range, |text| {
        Quota::new(if variable.is_some() { 0 } else { parse_count(text)? }, window, algorithm)
    })?;
    declare(conf, main, &parameters, Shape::Count { key, quota, limit: variable }, conf.position())
}

fn read_keyed(conf: &Conf, own: &[&str]) -> Result<(Template, Parameters), ConfigError> {
    let (directive, words) = conf.words();
    match words.as_slice() {
        [key, _, ..] if key.0.starts_with(b"zone=") => Err(ConfigError::Expected("key", *key, "before the parameters")),
        [key, rest @ ..] if !rest.is_empty() => {
            Ok((conf.compile(*key)?, Parameters::new(directive, rest, &[OPTIONS, own])?))
        }
        _ => Err(ConfigError::ArgumentCount(directive)),
    }
}

pub fn declare(
    conf: &Conf,
    main: &mut MainConf,
    parameters: &Parameters,
    shape: Shape,
    position: Position,
) -> Result<(), ConfigError> {
    let (name, size) = read_name_and_size(conf, parameters)?;
    if let Some(other) = main.zone(name.0) {
        let bound = |key: &Template| ConfigError::ZoneExists(parameters.directive, name, key.text);
        return Err(other.shape.key().map_or(ConfigError::Exists("zone", name), bound));
    }
    let written = [&[parameters.directive], parameters.words()].concat();
    conflicts::check(&written)?;

    let policies = "\"evict\", \"reject\" or \"allow\"";
    let on_full = parameters.read("on_full=", |policy| policy.expect("policy", policies, parse_on_full))?;
    let options = ZoneOptions {
        // Conn slots and `log` entries are never evicted, so for them this default rejects. It still
        // lets them displace what the zone held before a change of kind.
        on_full: on_full.unwrap_or(OnFull::Evict),
        ban: read_ban(parameters)?,
        state_file: parameters.read("state_file=", |file| read_state_file(conf, main, file))?,
        store: parameters.get("store=").map(|store| store.value),
        lease: parameters.read("lease=", |lease| read_lease(parameters, lease))?.unwrap_or(0),
        top: read_top(parameters, &shape)?,
        written,
    };
    let zone = conf.keep(Zone::new(name, size, shape, options, position))?;
    conf.add_zone(zone)?;
    report::add_state_variable(conf, &main.zones, zone)?;
    main.zones.push(zone);
    Ok(())
}

fn read_name_and_size(conf: &Conf, parameters: &Parameters) -> Result<(Word, usize), ConfigError> {
    let zone = parameters.require("zone=")?;
    let (name, size) = split_once(zone.value.0, b':');
    let size = size.and_then(parse_size).ok_or(ConfigError::Invalid("zone size", zone.word))?;
    if name.is_empty() {
        return Err(ConfigError::Invalid("zone name", zone.word));
    }
    if size < conf.smallest_zone() {
        return Err(ConfigError::ZoneTooSmall(zone.word));
    }
    Ok((Word(name), size))
}

fn split_once(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    let mut parts = text.splitn(2, |byte| *byte == separator);
    (parts.next().unwrap_or_default(), parts.next())
}

fn parse_on_full(text: &[u8]) -> Option<OnFull> {
    match text {
        b"evict" => Some(OnFull::Evict),
        b"reject" => Some(OnFull::Reject),
        b"allow" => Some(OnFull::Allow),
        _ => None,
    }
}

fn read_ban(parameters: &Parameters) -> Result<Option<BanPolicy>, ConfigError> {
    let Some(duration) = parameters.read("ban=", |ban| ban.period("ban time"))? else {
        return parameters.read("ban_after=", |after| Err(ConfigError::Needs(after.word, "ban")));
    };
    let parse = |text: &[u8]| {
        let (count, within) = split_once(text, b'/');
        let count = parse_count(count).filter(|count| (1..=1_000_000_000).contains(count))?;
        Some((count, within.map_or(Some(duration), Period::parse)?))
    };
    let form = "a number of refusals, or a number and a time such as \"10/1m\"";
    let after = parameters.read("ban_after=", |after| after.expect("value", form, parse))?;
    let (after, within) = after.unwrap_or((1, duration));
    Ok(Some(BanPolicy { duration: duration.length(), after, within: within.length() }))
}

fn read_top(parameters: &Parameters, shape: &Shape) -> Result<usize, ConfigError> {
    let is_address = ADDRESS_VARIABLES.iter().any(|name| shape.key_variable() == Some(name.as_bytes()));
    let parse = |text: &[u8]| parse_count(text).filter(|size| *size <= 1000).map(|size| size as usize);
    let size = parameters.read("top=", |top| top.expect("number of keys", "from 0 to 1000", parse))?;
    Ok(size.unwrap_or(if is_address { 100 } else { 0 }))
}

fn read_lease(parameters: &Parameters, lease: Parameter) -> Result<u64, ConfigError> {
    parameters.get("store=").ok_or(ConfigError::Needs(lease.word, "store"))?;
    let parse = |text: &[u8]| parse_count(text).filter(|units| (1..=1_000_000_000).contains(units));
    lease.expect("lease", "from 1 to 1000000000", parse)
}

fn read_state_file(conf: &Conf, main: &MainConf, file: Parameter) -> Result<PathBuf, ConfigError> {
    if file.value.0.is_empty() || file.value.0.ends_with(b"/") || file.value.has_variables() {
        return Err(ConfigError::Invalid("file name", file.word));
    }
    let path = zone::real_path(&conf.data_path(file.value));
    let is_taken =
        |zone: &&&Zone| zone.options.state_file.as_ref().is_some_and(|other| zone::is_same_file(other, &path));
    match main.zones.iter().find(is_taken) {
        Some(other) => Err(ConfigError::StateFileShared(file.value, other.name)),
        None => Ok(path),
    }
}
