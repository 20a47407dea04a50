//! Every directive, and what reads it.

use std::ffi::CStr;

use super::Kind::{Conn, Count, Req, Rules};
use super::uses::read_use;
use super::{ConfigError, LocationConf, MainConf, api, rules_zone, stores, zones};
use crate::nginx::{Conf, Context, Directive};

type Reader = fn(&Conf, &mut MainConf, &mut LocationConf) -> Result<(), ConfigError>;

const fn in_http(name: &'static CStr, read: Reader) -> Directive {
    Directive { name, context: Context::Http, read }
}

const fn anywhere(name: &'static CStr, read: Reader) -> Directive {
    Directive { name, context: Context::Anywhere, read }
}

pub const DIRECTIVES: &[Directive] = &[
    in_http(c"limit_traffic_req_zone", |conf, main, _| zones::read_req_zone(conf, main)),
    in_http(c"limit_traffic_conn_zone", |conf, main, _| zones::read_conn_zone(conf, main)),
    in_http(c"limit_traffic_count_zone", |conf, main, _| zones::read_count_zone(conf, main)),
    Directive {
        name: c"limit_traffic_rules_zone",
        context: Context::HttpBlock,
        read: |conf, main, _| rules_zone::read_rules_zone(conf, main),
    },
    Directive { name: c"limit_traffic_api", context: Context::Location, read: api::read_api },
    in_http(c"limit_traffic_store", |conf, main, _| stores::read_store(conf, main)),
    anywhere(c"limit_traffic_req", |conf, main, level| read_use(conf, main, level, Req)),
    anywhere(c"limit_traffic_conn", |conf, main, level| read_use(conf, main, level, Conn)),
    anywhere(c"limit_traffic_count", |conf, main, level| read_use(conf, main, level, Count)),
    anywhere(c"limit_traffic_rules", |conf, main, level| read_use(conf, main, level, Rules)),
    anywhere(c"limit_traffic_status", |conf, _, level| level.settings.read_status(conf, None)),
    anywhere(c"limit_traffic_req_status", |conf, _, level| level.settings.read_status(conf, Some(Req))),
    anywhere(c"limit_traffic_conn_status", |conf, _, level| level.settings.read_status(conf, Some(Conn))),
    anywhere(c"limit_traffic_count_status", |conf, _, level| level.settings.read_status(conf, Some(Count))),
    anywhere(c"limit_traffic_rules_status", |conf, _, level| level.settings.read_status(conf, Some(Rules))),
    anywhere(c"limit_traffic_log_level", |conf, _, level| level.settings.read_log_level(conf, None)),
    anywhere(c"limit_traffic_req_log_level", |conf, _, level| level.settings.read_log_level(conf, Some(Req))),
    anywhere(c"limit_traffic_conn_log_level", |conf, _, level| level.settings.read_log_level(conf, Some(Conn))),
    anywhere(c"limit_traffic_count_log_level", |conf, _, level| level.settings.read_log_level(conf, Some(Count))),
    anywhere(c"limit_traffic_rules_log_level", |conf, _, level| level.settings.read_log_level(conf, Some(Rules))),
    anywhere(c"limit_traffic_dry_run", |conf, _, level| level.settings.read_dry_run(conf, None)),
    anywhere(c"limit_traffic_req_dry_run", |conf, _, level| level.settings.read_dry_run(conf, Some(Req))),
    anywhere(c"limit_traffic_conn_dry_run", |conf, _, level| level.settings.read_dry_run(conf, Some(Conn))),
    anywhere(c"limit_traffic_count_dry_run", |conf, _, level| level.settings.read_dry_run(conf, Some(Count))),
    anywhere(c"limit_traffic_rules_dry_run", |conf, _, level| level.settings.read_dry_run(conf, Some(Rules))),
    anywhere(c"limit_traffic_inherit", |conf, _, level| level.settings.read_inherit(conf)),
    anywhere(c"limit_traffic_headers", |conf, _, level| level.settings.read_headers(conf)),
    anywhere(c"limit_traffic_addr_prefix", |conf, _, level| level.settings.read_address_prefix(conf)),
];
