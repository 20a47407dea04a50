//! `limit_traffic_store`. Its words may hold passwords, so errors quote only the parameters they know.

use std::time::Duration;
use std::{fs, io, str};

use limit_traffic_redis::{Config, Layout};

use super::parameters::{Parameter, Parameters};
use super::{ConfigError, MainConf};
use crate::nginx::{Conf, Word};
use crate::store::{OnError, Store};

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
const DEFAULT_TIMEOUT: Duration = Duration::from_millis(50);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60);

pub fn read_store(conf: &Conf, main: &mut MainConf) -> Result<(), ConfigError> {
    let (directive, words) = conf.words();
    let Some((&name, rest)) = words.split_first().filter(|(name, _)| !name.0.contains(&b'/')) else {
        return Err(ConfigError::Missing(directive, "name"));
    };
    if main.store(name).is_some() {
        return Err(ConfigError::Exists("store", name));
    }
    let (named, urls): (Vec<Word>, Vec<Word>) = rest.iter().partition(|word| parameter_name(**word).is_some());
    let parameters = Parameters::new(directive, &named, &[PARAMETERS]).map_err(|error| match error {
        ConfigError::Invalid(what, word) => ConfigError::Invalid(what, parameter_name(word).unwrap_or(directive)),
        error => error,
    })?;

    let layout = match (parameters.get("cluster"), parameters.get("sentinel=")) {
        (Some(cluster), Some(sentinel)) => return Err(ConfigError::Conflict(cluster.word, sentinel.word)),
        (Some(_), None) => Layout::Cluster,
        (None, Some(master)) => Layout::Sentinel(master.parse("master name", |text| {
            str::from_utf8(text).ok().filter(|name| !name.is_empty()).map(str::to_owned)
        })?),
        (None, None) => Layout::Single,
    };
    let timeout = parameters.read("timeout=", read_timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    let prefix = parameters.read("prefix=", read_prefix)?.unwrap_or(b"lt:");
    let password = parameters.read("password_file=", |file| read_password(conf, file))?;
    let read_pem = |file| read_file(conf, file, |path| fs::read(path));
    let authorities = parameters.read("ca_file=", read_pem)?;
    let client_certificate = match (parameters.get("cert_file="), parameters.get("key_file=")) {
        (Some(chain), Some(key)) => Some((read_pem(chain)?, read_pem(key)?)),
        (Some(chain), None) => return Err(ConfigError::Needs(chain.word, "key_file")),
        (None, Some(key)) => return Err(ConfigError::Needs(key.word, "cert_file")),
        (None, None) => None,
    };
    let on_error = parameters.read("on_error=", |policy| {
        let find = |text: &[u8]| OnError::ALL.into_iter().find(|policy| policy.name().as_bytes() == text);
        policy.expect("policy", "\"local\", \"allow\" or \"reject\"", find)
    })?;

    let urls: Vec<&str> = urls.iter().map(|url| str::from_utf8(url.0).unwrap_or_default()).collect();
    let invalid = |error| ConfigError::Store(name, error);
    let mut config =
        Config::new(&urls, layout, timeout, prefix, password.as_deref(), authorities.as_deref()).map_err(invalid)?;
    if let Some((chain, key)) = client_certificate {
        config.set_client_certificate(&chain, &key).map_err(invalid)?;
    }
    if let Some(tls_name) = parameters.get("tls_name=") {
        config.set_tls_name(tls_name.value.0).map_err(invalid)?;
    }
    let store = Store::new(name, config, on_error.unwrap_or(OnError::Local))?;
    main.stores.push(conf.keep(store)?);
    Ok(())
}

/// The word up to its value, if it has the form of a parameter and not of a URL.
fn parameter_name(word: Word) -> Option<Word> {
    let name = word.0.split_inclusive(|byte| *byte == b'=').next()?;
    name.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'=')).then_some(Word(name))
}

fn read_timeout(timeout: Parameter) -> Result<Duration, ConfigError> {
    timeout.expect("timeout", "a time from 1ms to 1m", |text| {
        let length = Duration::from_nanos(limit_traffic_core::Period::parse(text)?.length().0);
        (length <= LONGEST_TIMEOUT).then_some(length)
    })
}

/// Braces would take the place of the keys' own hash tags.
fn read_prefix(prefix: Parameter) -> Result<&'static [u8], ConfigError> {
    let is_plain = |text: &[u8]| !text.iter().any(|byte| b"{}$".contains(byte));
    prefix.expect("prefix", "without braces or variables", |text| is_plain(text).then_some(prefix.value.0))
}

/// The file's first line.
fn read_password(conf: &Conf, file: Parameter) -> Result<String, ConfigError> {
    let text = read_file(conf, file, |path| fs::read_to_string(path))?;
    let password = text.trim_start_matches('\u{feff}').lines().next().filter(|line| !line.is_empty());
    password.map(str::to_owned).ok_or(ConfigError::Expected("file", file.word, "one with a password on its first line"))
}

fn read_file<T>(conf: &Conf, file: Parameter, read: fn(&std::path::Path) -> io::Result<T>) -> Result<T, ConfigError> {
    let path = conf.settings_path(file.value);
    read(&path).map_err(|error| ConfigError::Unreadable(path, error.into()))
}
