//! A configuration that has been checked: plain data, from which an engine is built.

mod address;
mod body;
mod config;
mod limit;
mod location;
mod queue;
mod quota;
mod stage;
mod store;
mod value;
mod zone;

pub use address::{AddressForm, prefix_lengths_in};
pub use body::{BodyConfig, FieldConfig, LlmConfig, LlmVariable, PriceConfig, RefusalForm};
pub use config::Config;
pub use limit::{LimitDirective, LimitSpec};
pub use location::{ApiOptions, Headers, Location, LocationLimit, LogLevel};
pub use queue::{Max, QueueSpec, QueuedLimit};
pub use quota::QuotaSpec;
pub use stage::{Stage, StageSet};
pub use store::{OnError, StoreConfig};
pub use value::{Expression, Value};
pub use zone::{Attribute, BanGrowth, ZoneConfig, ZoneKind, ZoneSpec};
