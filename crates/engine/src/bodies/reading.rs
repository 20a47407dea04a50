//! Scanning the two bodies of a client's request, in its own memory.

use std::cell::{Cell, RefCell};
use std::fmt;

use limit_traffic_config::{BodyConfig, FieldConfig, LogLevel};
use limit_traffic_scan::{
    BadBody, Edit, Field, LONGEST_FIELD, LlmRequest, RequestHead, RequestScanner, ResponseScanner,
};

use super::prices::Prices;
use crate::arena::{Arena, NoMemory};
use crate::host::Host;

/// Why a request is turned away before its limits.
#[derive(Clone, Copy)]
pub enum BodyFault {
    /// The upstream might read it otherwise than we do.
    Bad(BadBody),
    /// It has a `Content-Encoding`.
    Compressed,
    /// The fault is ours or the configuration's, and has been logged.
    Failed,
}

impl BodyFault {
    /// The status of the response.
    pub fn status(self) -> u16 {
        match self {
            Self::Bad(_) => 400,
            Self::Compressed => 415,
            Self::Failed => 500,
        }
    }
}

impl fmt::Display for BodyFault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bad(cause) => write!(out, "invalid request body: {cause}"),
            Self::Compressed => out.write_str("invalid request body: it must not be compressed"),
            Self::Failed => out.write_str("the request body could not be read"),
        }
    }
}

impl From<NoMemory> for BodyFault {
    fn from(_: NoMemory) -> Self {
        Self::Failed
    }
}

/// A request's body, as a host offers it.
pub trait RequestScan {
    /// Its `Content-Type`, and the request's decoded path.
    fn head(&self) -> RequestHead<'_>;

    /// Gives `take` all of it, piece by piece.
    fn scan(&self, take: &mut dyn FnMut(&[u8]) -> Result<(), BadBody>) -> Result<(), BodyFault>;

    /// Changes what the upstream gets.
    fn edit(&mut self, edit: Edit) -> Result<(), BodyFault>;
}

/// What the host must do with the response's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Editing {
    /// Show it to [`Bodies::read`].
    None,
    /// Pass it through [`Bodies::withhold`].
    UsageEvent,
}

/// What has been read from a request's bodies.
pub struct Bodies<'r> {
    pub(crate) config: &'r BodyConfig,
    pub(super) request_fields: &'r [Field<'r>],
    pub(super) llm: Option<&'r LlmRequest>,
    /// They are read after the request's body, since they may depend on its model.
    pub(super) prices: Cell<Option<Prices>>,
    /// The usage was asked for by us, and not by the client.
    has_added_usage: bool,
    pub(super) response: RefCell<Option<&'r mut ResponseScanner<'r>>>,
    /// The response's, or 0 while there is none.
    pub(super) status: Cell<u16>,
    pub(super) has_response_bytes: Cell<bool>,
    pub(super) is_response_compressed: Cell<bool>,
}

impl<'r> Bodies<'r> {
    /// `earlier` is what a location before an internal redirect has read, and `body` is `None` if there is none.
    pub(crate) fn read_request(
        config: &'r BodyConfig,
        earlier: Option<&Self>,
        mut body: Option<&mut dyn RequestScan>,
        arena: impl Arena<'r>,
    ) -> Result<Self, BodyFault> {
        let request_fields = fields(&config.request_fields, arena)?;
        let head = body.as_ref().map_or(RequestHead { content_type: b"", path: b"" }, |body| body.head());
        let mut scanner = RequestScanner::new(request_fields, config.llm.map(|llm| llm.limits()), head);
        body.as_ref().map(|body| body.scan(&mut |piece| scanner.feed(piece))).transpose()?;
        let llm = scanner.finish().map_err(BodyFault::Bad)?.map(|llm| arena.keep(llm)).transpose()?.map(|llm| &*llm);

        let edit = llm.and_then(|llm| llm.usage_edit).filter(|_| config.llm.is_some_and(|llm| llm.include_usage));
        edit.zip(body.as_mut()).map(|(edit, body)| body.edit(edit)).transpose()?;
        Ok(Self {
            config,
            request_fields,
            llm,
            prices: Cell::default(),
            has_added_usage: edit.is_some() || earlier.is_some_and(|earlier| earlier.has_added_usage),
            response: RefCell::default(),
            status: Cell::default(),
            has_response_bytes: Cell::default(),
            is_response_compressed: Cell::default(),
        })
    }

    pub(crate) fn read_prices(&self, host: impl Host<'r>) -> Result<(), BodyFault> {
        // A request without a body, such as one for the list of models, names no model, and need have no price.
        let is_call = self.llm.is_some_and(|llm| llm.prompt_tokens > 0 || llm.output_tokens > 0);
        match self.config.prices.as_ref().filter(|_| self.llm.is_some()).map(|config| Prices::read(config, host)) {
            Some(Err(fault)) if is_call => {
                host.log(LogLevel::Error, format_args!("{fault}"));
                return Err(BodyFault::Failed);
            }
            prices => self.prices.set(prices.and_then(Result::ok)),
        }
        Ok(())
    }

    /// The response's header is about to be sent. `None` if its body is of no interest.
    pub fn start_response(
        &self,
        host: impl Host<'r>,
        status: u16,
        content_type: &[u8],
        content_encoding: &[u8],
    ) -> Result<Option<Editing>, NoMemory> {
        self.status.set(status);
        if !self.config.reads_response() && !self.has_added_usage {
            return Ok(None);
        }
        if !content_encoding.is_empty() && !content_encoding.eq_ignore_ascii_case(b"identity") {
            self.is_response_compressed.set(true);
            host.log(LogLevel::Warn, format_args!("the upstream's response is compressed, so nothing is read from it"));
            return Ok(None);
        }
        let fields = fields(&self.config.response_fields, host.arena())?;
        let reads_usage = self.llm.is_some() || self.has_added_usage;
        self.response.replace(Some(host.arena().keep(ResponseScanner::new(fields, reads_usage, content_type))?));
        Ok(Some(if self.has_added_usage { Editing::UsageEvent } else { Editing::None }))
    }

    /// Scans a piece of the response's body.
    pub fn read(&self, piece: &[u8], is_last: bool) {
        self.has_response_bytes.update(|has| has || !piece.is_empty());
        if let Some(scanner) = self.response.borrow_mut().as_mut() {
            scanner.feed(piece);
            if is_last {
                scanner.finish();
            }
        }
    }

    /// Scans a piece, or `None` after the last, and takes out the event that the client did not ask for. Returns how
    /// many of the piece's first bytes go on. What `release` gets must be sent before them.
    pub fn withhold(&self, piece: Option<&mut [u8]>, release: impl FnOnce(&[u8])) -> usize {
        self.has_response_bytes.update(|has| has || piece.is_some());
        match (self.response.borrow_mut().as_mut(), piece) {
            (Some(scanner), Some(piece)) => scanner.feed_withholding(piece, release),
            (Some(scanner), None) => {
                scanner.finish();
                release(scanner.held());
                0
            }
            (None, piece) => piece.map_or(0, |piece| piece.len()),
        }
    }
}

fn fields<'r>(configs: &'r [FieldConfig], arena: impl Arena<'r>) -> Result<&'r mut [Field<'r>], NoMemory> {
    let mut fields = arena.list(configs.len())?;
    for config in configs {
        fields.push(Field::new(&config.path, arena.keep([0; LONGEST_FIELD])?))?;
    }
    Ok(fields.into_slice())
}
