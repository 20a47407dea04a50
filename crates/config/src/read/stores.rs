//! `limit_traffic_store`. Its words may hold passwords, so errors quote only the parameters they know.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io, str};

use limit_traffic_core::Period;
use limit_traffic_redis::{Config as ClientConfig, Layout};

use super::input::Input;
use super::parameters::{Parameter, Parameters, choose};
use crate::{ConfigError, OnError, StoreConfig, Word};

const PARAMETERS: &[&str] = &[
    "cluster",
    "sentinel=",
    "timeout=",
    "on_error=",
    "prefix=",
    "password_file=",
    "ca_file=",
    "cert_file=",
    "key_file=",
    "tls_name=",
];
const DEFAULT_PREFIX: &str = "lt:";
const DEFAULT_TIMEOUT: Duration = Duration::from_millis(50);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60);

/// The stores declared so far.
#[derive(Default)]
pub struct Stores {
    all: Vec<Rc<StoreConfig>>,
    names: HashSet<Word>,
}

impl Stores {
    pub fn contains(&self, name: &Word) -> bool {
        self.names.contains(name)
    }

    pub fn into_vec(self) -> Vec<Rc<StoreConfig>> {
        self.all
    }

    pub fn read(&mut self, input: &Input<'_>) -> Result<(), ConfigError> {
        let words = input.directive.arguments.split_first();
        let Some((name, rest)) = words.filter(|(name, _)| !name.contains(&b'/')) else {
            return Err(ConfigError::Missing(input.name(), "name"));
        };
        if self.contains(name) {
            return Err(ConfigError::Exists("store", name.clone()));
        }
        self.all.push(read_store(input, name, rest)?.into());
        self.names.insert(name.clone());
        Ok(())
    }
}

fn read_store(input: &Input<'_>, name: &Word, words: &[Word]) -> Result<StoreConfig, ConfigError> {
    let (named, urls): (Vec<Word>, Vec<Word>) = words.iter().cloned().partition(|word| parameter_name(word).is_some());
    let parameters = Parameters::new(input.name(), &named, PARAMETERS).map_err(|error| match error {
        ConfigError::Invalid(what, word) => ConfigError::Invalid(what, parameter_name(&word).unwrap_or(input.name())),
        error => error,
    })?;

    let layout = read_layout(&parameters)?;
    let timeout = parameters.read("timeout=", read_timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    let prefix = parameters.read("prefix=", read_prefix)?.unwrap_or_else(|| Word::new(DEFAULT_PREFIX));
    let password = parameters.read("password_file=", |file| read_password(input, file))?;
    let read_pem = |file: &Parameter| read_file(input, file, |path| fs::read(path));
    let authorities = parameters.read("ca_file=", read_pem)?;
    let client_certificate = match (parameters.get("cert_file="), parameters.get("key_file=")) {
        (Some(chain), Some(key)) => Some((read_pem(&chain)?, read_pem(&key)?)),
        (Some(chain), None) => return Err(chain.needs("key_file")),
        (None, Some(key)) => return Err(key.needs("cert_file")),
        (None, None) => None,
    };
    let on_error = parameters.read("on_error=", read_on_error)?.unwrap_or(OnError::Local);

    let urls: Vec<&str> = urls.iter().map(|url| str::from_utf8(url).unwrap_or_default()).collect();
    let invalid = |error| ConfigError::Store(name.clone(), error);
    let client = ClientConfig::new(&urls, layout, timeout, &prefix, password.as_deref(), authorities.as_deref());
    let mut client = client.map_err(invalid)?;
    if let Some((chain, key)) = client_certificate {
        client.set_client_certificate(&chain, &key).map_err(invalid)?;
    }
    if let Some(tls_name) = parameters.get("tls_name=") {
        client.set_tls_name(&tls_name.value).map_err(invalid)?;
    }
    Ok(StoreConfig { name: name.clone(), on_error, client })
}

/// The word up to its value, if it has the form of a parameter and not of a URL.
fn parameter_name(word: &Word) -> Option<Word> {
    let name = word.split_inclusive(|byte| *byte == b'=').next()?;
    name.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'=')).then(|| Word::new(name))
}

fn read_layout(parameters: &Parameters<'_>) -> Result<Layout, ConfigError> {
    match (parameters.get("cluster"), parameters.get("sentinel=")) {
        (Some(cluster), Some(sentinel)) => Err(ConfigError::Conflict(cluster.word, sentinel.word)),
        (Some(_), None) => Ok(Layout::Cluster),
        (None, Some(master)) => master.parse("master name", |text| {
            str::from_utf8(text).ok().filter(|name| !name.is_empty()).map(|name| Layout::Sentinel(name.to_owned()))
        }),
        (None, None) => Ok(Layout::Single),
    }
}

fn read_timeout(timeout: &Parameter) -> Result<Duration, ConfigError> {
    timeout.expect("timeout", "a time from 1ms to 1m", |text| {
        let length = Duration::from_nanos(Period::parse(text)?.length().0);
        (length <= LONGEST_TIMEOUT).then_some(length)
    })
}

/// Braces would take the place of the keys' own hash tags.
fn read_prefix(prefix: &Parameter) -> Result<Word, ConfigError> {
    let is_plain = |text: &[u8]| !text.iter().any(|byte| b"{}$".contains(byte));
    prefix.expect("prefix", "without braces or variables", |text| is_plain(text).then(|| prefix.value.clone()))
}

fn read_on_error(policy: &Parameter) -> Result<OnError, ConfigError> {
    let policies = [OnError::Local, OnError::Allow, OnError::Reject].map(|policy| (policy.name(), policy));
    policy.expect("policy", "\"local\", \"allow\" or \"reject\"", |text| choose(text, &policies))
}

/// The file's first line.
fn read_password(input: &Input<'_>, file: &Parameter) -> Result<String, ConfigError> {
    let text = read_file(input, file, |path| fs::read_to_string(path))?;
    let password = text.trim_start_matches('\u{feff}').lines().next().filter(|line| !line.is_empty());
    file.expect("file", "one with a password on its first line", |_| password.map(str::to_owned))
}

fn read_file<T>(input: &Input<'_>, file: &Parameter, read: fn(&Path) -> io::Result<T>) -> Result<T, ConfigError> {
    let path = input.loader.settings_path(&file.value);
    read(&path).map_err(|error| ConfigError::Unreadable(path, error.into()))
}
