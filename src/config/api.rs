//! `limit_traffic_api`.

use super::parameters::{Parameters, parse_switch};
use super::settings::set;
use super::{ConfigError, LocationConf, MainConf};
use crate::nginx::{Conf, Word};

#[derive(Clone, Copy)]
pub struct ApiOptions {
    /// The location's path, to which routes are relative.
    pub prefix: Word,
    pub write: bool,
    pub remote: bool,
}

pub fn read_api(conf: &Conf, main: &mut MainConf, location: &mut LocationConf) -> Result<(), ConfigError> {
    let (directive, words) = conf.words();
    let parameters = Parameters::new(directive, &words, &[&["write=", "remote="]])?;
    let is_on = |name| {
        let switch = parameters.read(name, |switch| switch.expect("value", "\"on\" or \"off\"", parse_switch));
        switch.map(Option::unwrap_or_default)
    };
    let prefix = conf.location_prefix().ok_or(ConfigError::NeedsPrefix(directive))?;
    if conf.is_exact_location() {
        return Err(ConfigError::Expected("location", prefix, "a prefix, since the API's routes lie below it"));
    }
    set(directive, &mut location.api, ApiOptions { prefix, write: is_on("write=")?, remote: is_on("remote=")? })?;
    conf.serve_api();
    main.has_api = true;
    Ok(())
}
