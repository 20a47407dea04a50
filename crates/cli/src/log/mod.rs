//! Access logs: their formats, and their requests in order of arrival.

mod batch;
mod choose;
mod escape;
mod format;
mod json_layout;
mod line;
mod order;
mod pipeline;
mod source;
mod span;
mod summary;
mod text_layout;
mod time;
mod uri;

pub use batch::{Batch, Interpreter};
pub use escape::unescape_into;
pub use format::Format;
pub use line::Line;
pub use order::Arrival;
pub use pipeline::OpenLogs;
pub use span::Span;
pub use summary::Summary;
pub use text_layout::{Piece, pieces};
pub use uri::{is_normal, normalize};
