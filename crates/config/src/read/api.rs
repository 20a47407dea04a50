//! `limit_traffic_api`.

use super::input::Input;
use super::parameters::{Parameter, ParameterSpec, Parameters, SWITCH, optional, parse_switch};
use crate::{ApiOptions, ConfigError, Level};

const PARAMETERS: &[ParameterSpec<ApiOptions>] = &[
    optional(&["write="], |api, write, _| is_on(write).map(|is_on| api.write = is_on)),
    optional(&["remote="], |api, remote, _| is_on(remote).map(|is_on| api.remote = is_on)),
];

pub fn read(input: &mut Input<'_>, level: &mut Level) -> Result<(), ConfigError> {
    let known = PARAMETERS.iter().flat_map(|spec| spec.names);
    let parameters = Parameters::new(input.name(), &input.directive.arguments, known)?;
    let prefix = input.loader.location_path().ok_or_else(|| ConfigError::NeedsPrefix(input.name()))?;
    if input.loader.is_exact_location() {
        return Err(ConfigError::Expected("location", prefix, "a prefix, since the API's routes lie below it"));
    }
    let mut api = ApiOptions { prefix, write: false, remote: false };
    parameters.apply(PARAMETERS, &mut api, input)?;
    input.set_once(&mut level.api, api)
}

fn is_on(switch: &Parameter) -> Result<bool, ConfigError> {
    switch.expect("value", SWITCH, parse_switch)
}
