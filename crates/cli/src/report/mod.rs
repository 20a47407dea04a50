//! What a replay has found, as text, as JSON and as a page.

mod figures;
mod html;
mod terminal;
mod timeline;

pub use figures::{Counts, Hit, Report, ZoneReport};
pub use html::html;
pub use terminal::text;
pub use timeline::Timeline;
