//! `limit_traffic_api`. `docs/openapi.json` describes the routes.

mod address;
mod ban_list;
mod bans;
mod call;
mod gate;
mod key_limits;
mod keys;
mod list;
mod metrics;
mod network;
mod reply;
mod routes;
mod steps;
mod subject;
mod zones;

pub use call::ApiRequest;
pub use reply::Reply;
pub use routes::serve_api;
pub use steps::Responder;
