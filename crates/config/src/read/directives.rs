//! Every directive, and what reads it.

use std::collections::HashMap;
use std::ffi::CStr;

use super::input::Input;
use super::limits::WrittenLimit;
use super::stores::Stores;
use super::zones::Zones;
use super::{api, bodies, limits, settings, zone_specs};
use crate::ZoneKind::{Ban, Bandwidth, Conn, Count, Req, Rules};
use crate::bodies::FieldNames;
use crate::{Block, ConfigError, Context, Directive, Level, Loader, Word};

/// What the directives read so far have declared.
#[derive(Default)]
pub struct Declarations {
    pub zones: Zones,
    pub stores: Stores,
    pub limits: Vec<WrittenLimit>,
    pub has_api: bool,
    pub has_log_interval: bool,
    pub has_llm: bool,
    pub fields: FieldNames,
    expressions: HashMap<(Block, Word), usize>,
}

/// What a directive can add to.
struct Output<'a> {
    zones: &'a mut Zones,
    stores: &'a mut Stores,
    limits: &'a mut Vec<WrittenLimit>,
    fields: &'a mut FieldNames,
    level: &'a mut Level,
}

type Reader = fn(&mut Input<'_>, Output<'_>) -> Result<(), ConfigError>;

/// A directive that a host must recognise.
#[derive(Clone, Copy)]
pub struct DirectiveSpec {
    /// nginx compares it as a C string.
    pub name: &'static CStr,
    /// Where it may stand.
    pub context: Context,
    /// It may also stand in `stream`, and in its servers if it may in those of `http`.
    pub is_in_stream: bool,
    read: Reader,
}

const fn within(context: Context, name: &'static CStr, read: Reader) -> DirectiveSpec {
    DirectiveSpec { name, context, is_in_stream: false, read }
}

const fn in_http(name: &'static CStr, read: Reader) -> DirectiveSpec {
    within(Context::Http, name, read)
}

const fn anywhere(name: &'static CStr, read: Reader) -> DirectiveSpec {
    within(Context::Anywhere, name, read)
}

const fn also_in_stream(spec: DirectiveSpec) -> DirectiveSpec {
    DirectiveSpec { is_in_stream: true, ..spec }
}

/// Every directive.
pub const DIRECTIVES: &[DirectiveSpec] = &[
    also_in_stream(in_http(c"limit_traffic_req_zone", |input, out| zone_specs::req(input, out.zones))),
    also_in_stream(in_http(c"limit_traffic_conn_zone", |input, out| zone_specs::conn(input, out.zones))),
    also_in_stream(in_http(c"limit_traffic_count_zone", |input, out| zone_specs::count(input, out.zones))),
    also_in_stream(in_http(c"limit_traffic_bandwidth_zone", |input, out| zone_specs::bandwidth(input, out.zones))),
    within(Context::HttpBlock, c"limit_traffic_rules_zone", |input, out| zone_specs::rules(input, out.zones)),
    within(Context::Location, c"limit_traffic_api", |input, out| api::read(input, out.level)),
    also_in_stream(in_http(c"limit_traffic_store", |input, out| out.stores.read(input))),
    also_in_stream(anywhere(c"limit_traffic_req", |input, out| limits::read(input, out.limits, out.level, Req))),
    also_in_stream(anywhere(c"limit_traffic_conn", |input, out| limits::read(input, out.limits, out.level, Conn))),
    also_in_stream(anywhere(c"limit_traffic_count", |input, out| limits::read(input, out.limits, out.level, Count))),
    anywhere(c"limit_traffic_rules", |input, out| limits::read(input, out.limits, out.level, Rules)),
    also_in_stream(anywhere(c"limit_traffic_bandwidth", |input, out| {
        limits::read(input, out.limits, out.level, Bandwidth)
    })),
    also_in_stream(anywhere(c"limit_traffic_ban", |input, out| limits::read(input, out.limits, out.level, Ban))),
    anywhere(c"limit_traffic_status", |input, out| settings::status(input, out.level, None)),
    anywhere(c"limit_traffic_req_status", |input, out| settings::status(input, out.level, Some(Req))),
    anywhere(c"limit_traffic_conn_status", |input, out| settings::status(input, out.level, Some(Conn))),
    anywhere(c"limit_traffic_count_status", |input, out| settings::status(input, out.level, Some(Count))),
    anywhere(c"limit_traffic_rules_status", |input, out| settings::status(input, out.level, Some(Rules))),
    also_in_stream(anywhere(c"limit_traffic_log_level", |input, out| settings::log_level(input, out.level, None))),
    also_in_stream(anywhere(c"limit_traffic_req_log_level", |input, out| {
        settings::log_level(input, out.level, Some(Req))
    })),
    also_in_stream(anywhere(c"limit_traffic_conn_log_level", |input, out| {
        settings::log_level(input, out.level, Some(Conn))
    })),
    also_in_stream(anywhere(c"limit_traffic_count_log_level", |input, out| {
        settings::log_level(input, out.level, Some(Count))
    })),
    anywhere(c"limit_traffic_rules_log_level", |input, out| settings::log_level(input, out.level, Some(Rules))),
    also_in_stream(anywhere(c"limit_traffic_log_interval", |input, out| settings::log_interval(input, out.level))),
    also_in_stream(anywhere(c"limit_traffic_dry_run", |input, out| settings::dry_run(input, out.level, None))),
    also_in_stream(anywhere(c"limit_traffic_req_dry_run", |input, out| settings::dry_run(input, out.level, Some(Req)))),
    also_in_stream(anywhere(c"limit_traffic_conn_dry_run", |input, out| {
        settings::dry_run(input, out.level, Some(Conn))
    })),
    also_in_stream(anywhere(c"limit_traffic_count_dry_run", |input, out| {
        settings::dry_run(input, out.level, Some(Count))
    })),
    anywhere(c"limit_traffic_rules_dry_run", |input, out| settings::dry_run(input, out.level, Some(Rules))),
    anywhere(c"limit_traffic_request_field", |input, Output { fields, level: Level { bodies, .. }, .. }| {
        let name = bodies::field(input, &mut bodies.request_fields, &bodies.response_fields);
        bodies.last_field = Some(input.directive.position.clone());
        name.map(|name| _ = fields.of_requests.insert(name))
    }),
    anywhere(c"limit_traffic_response_field", |input, Output { fields, level: Level { bodies, .. }, .. }| {
        let name = bodies::field(input, &mut bodies.response_fields, &bodies.request_fields);
        bodies.last_field = Some(input.directive.position.clone());
        name.map(|name| _ = fields.of_responses.insert(name))
    }),
    anywhere(c"limit_traffic_llm", |input, out| bodies::llm(input, out.level)),
    anywhere(c"limit_traffic_llm_price", |input, out| bodies::prices(input, out.level)),
    anywhere(c"limit_traffic_response", |input, out| settings::refusal_form(input, out.level)),
    also_in_stream(anywhere(c"limit_traffic_inherit", |input, out| settings::inherit(input, out.level))),
    anywhere(c"limit_traffic_headers", |input, out| settings::headers(input, out.level)),
    also_in_stream(anywhere(c"limit_traffic_addr_prefix", |input, out| settings::address_prefix(input, out.level))),
];

/// Reads any directive.
pub fn directive(
    directive: &Directive,
    declared: &mut Declarations,
    level: &mut Level,
    loader: &mut dyn Loader,
) -> Result<(), ConfigError> {
    let spec = DIRECTIVES.iter().find(|spec| spec.name.to_bytes() == &*directive.name);
    let spec = spec.ok_or_else(|| ConfigError::Unknown("directive", directive.name.clone()))?;
    let Declarations { zones, stores, limits, has_api, has_log_interval, has_llm, fields, expressions } = declared;
    (spec.read)(&mut Input { directive, loader, expressions }, Output { zones, stores, limits, fields, level })?;
    *has_api |= level.serves_api();
    *has_llm |= level.bodies.llm.flatten().is_some();
    *has_log_interval |= level.settings.log_interval.is_some();
    Ok(())
}
