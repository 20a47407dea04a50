//! Refusals in the forms that `limit_traffic_response` offers.

use std::fmt::{self, Display};

use limit_traffic_config::RefusalForm;
use limit_traffic_core::internal::{Decidable, Limit, Query};
use limit_traffic_core::{Admission, Mode, Nanos, Retry, Verdict};
use serde::{Serialize, Serializer};

use super::summary::Report;
use crate::arena::{Arena, NoMemory};
use crate::bodies::BodyFault;
use crate::check::{LimitName, RequestCheck};

/// An LLM client would sleep through a longer wait, while its user sees nothing.
const LONGEST_RETRIED: Nanos = Nanos::from_secs(60);
/// With these, nginx closes the connection and sends nothing.
const SILENT: [u16; 2] = [444, 499];

/// The response for a request that is turned away.
#[allow(missing_docs)]
pub struct Answer<'r> {
    /// It is 200 for gRPC.
    pub status: u16,
    pub content_type: &'static str,
    pub headers: [Option<(&'static str, &'r [u8])>; 3],
    pub body: &'r [u8],
}

/// Why a request is turned away. It is displayed as a sentence for the client.
#[derive(Clone, Copy)]
pub struct Cause<'r>(Reason<'r>);

#[derive(Clone, Copy)]
enum Reason<'r> {
    Limit { by: &'r RequestCheck<'r>, retry: Retry },
    Body(BodyFault),
}

impl<'r> Report<'r> {
    /// `None` unless a limit has refused the client's request.
    pub fn cause_of_refusal(self) -> Option<Cause<'r>> {
        self.main_decisions().find_map(|decision| {
            let Verdict::Refuse { by, retry } = decision.verdict() else { return None };
            let is_hopeless = |it: &&RequestCheck<'_>| {
                it.mode() == Mode::Enforce && it.admission() == Admission::Refuse(Retry::Never)
            };
            Some(Cause(match decision.checks.iter().find(is_hopeless) {
                Some(by) => Reason::Limit { by, retry: Retry::Never },
                None => Reason::Limit { by: &decision.checks[by], retry: retry.map_or(Retry::Unknown, Retry::After) },
            }))
        })
    }
}

impl From<BodyFault> for Cause<'_> {
    fn from(fault: BodyFault) -> Self {
        Self(Reason::Body(fault))
    }
}

impl<'r> Cause<'r> {
    /// `None` leaves the response to the host.
    pub fn answer(self, form: RefusalForm, status: u16, arena: impl Arena<'r>) -> Result<Option<Answer<'r>>, NoMemory> {
        Ok(match form {
            _ if SILENT.contains(&status) || matches!(self.0, Reason::Body(BodyFault::Failed)) => None,
            RefusalForm::Default => None,
            RefusalForm::Problem => Some(self.problem(status, arena)?),
            RefusalForm::Llm => Some(self.llm(status, arena)?),
            RefusalForm::Grpc => Some(self.grpc(arena)?),
        })
    }

    /// RFC 9457.
    fn problem(self, status: u16, arena: impl Arena<'r>) -> Result<Answer<'r>, NoMemory> {
        #[derive(Serialize)]
        struct Problem<'r> {
            r#type: &'static str,
            title: &'static str,
            status: u16,
            detail: Text<Cause<'r>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            limit: Option<Text<LimitName<'r>>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            retry_after: Option<u64>,
        }
        let (title, limit) = match self.0 {
            Reason::Limit { by, .. } => ("Too Many Requests", Some(Text(by.name()))),
            Reason::Body(BodyFault::Compressed) => ("Unsupported Media Type", None),
            Reason::Body(_) => ("Bad Request", None),
        };
        let retry_after = self.wait().map(|wait| wait.ceil_secs().max(1));
        let body =
            json(&Problem { r#type: "about:blank", title, status, detail: Text(self), limit, retry_after }, arena)?;
        Ok(Answer { status, content_type: "application/problem+json", headers: [None; 3], body })
    }

    /// The clients of both OpenAI and Anthropic read this.
    fn llm(self, status: u16, arena: impl Arena<'r>) -> Result<Answer<'r>, NoMemory> {
        #[derive(Serialize)]
        struct Envelope<'r> {
            r#type: &'static str,
            error: Error<'r>,
        }
        #[derive(Serialize)]
        struct Error<'r> {
            r#type: &'static str,
            code: &'static str,
            message: Text<Cause<'r>>,
        }
        let (r#type, code) = match self.0 {
            Reason::Limit { .. } => ("rate_limit_error", "rate_limit_exceeded"),
            Reason::Body(_) => ("invalid_request_error", "invalid_body"),
        };
        let body = json(&Envelope { r#type: "error", error: Error { r#type, code, message: Text(self) } }, arena)?;
        let wait = self.wait_in_millis(arena)?.map(|wait| ("retry-after-ms", wait));
        let gives_up = self.is_hopeless() || self.wait() > Some(LONGEST_RETRIED);
        let headers = [wait, gives_up.then_some(("x-should-retry", &b"false"[..])), None];
        Ok(Answer { status, content_type: "application/json", headers, body })
    }

    /// A response of trailers only. A negative pushback tells the client not to retry.
    fn grpc(self, arena: impl Arena<'r>) -> Result<Answer<'r>, NoMemory> {
        let (resource_exhausted, invalid_argument) = (b"8", b"3");
        let code = if matches!(self.0, Reason::Limit { .. }) { resource_exhausted } else { invalid_argument };
        let sentence = arena.format(self)?;
        let message = arena.format(Escaped(sentence))?;
        let pushback = if self.is_hopeless() { Some(&b"-1"[..]) } else { self.wait_in_millis(arena)? };
        let headers = [
            Some(("grpc-status", &code[..])),
            Some(("grpc-message", message)),
            pushback.map(|pushback| ("grpc-retry-pushback-ms", pushback)),
        ];
        Ok(Answer { status: 200, content_type: "application/grpc", headers, body: b"" })
    }

    fn wait(self) -> Option<Nanos> {
        if let Reason::Limit { retry: Retry::After(wait), .. } = self.0 { Some(wait) } else { None }
    }

    fn wait_in_millis(self, arena: impl Arena<'r>) -> Result<Option<&'r [u8]>, NoMemory> {
        self.wait().map(|wait| arena.format(wait.ceil_millis().max(1))).transpose()
    }

    fn is_hopeless(self) -> bool {
        matches!(self.0, Reason::Limit { retry: Retry::Never, .. } | Reason::Body(_))
    }
}

impl Display for Cause<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = match self.0 {
            Reason::Limit { by, .. } => by,
            Reason::Body(fault) => return write!(out, "The server got an {fault}."),
        };
        let (name, cost) = (by.name(), by.reservation.terms.cost.max(1));
        match (by.admission(), by.limit()) {
            (_, limit) if self.is_hopeless() => {
                let most = limit.allowance(by.outcome().usage, 0).map_or(0, |allowance| allowance.limit);
                match most {
                    0 => write!(out, "The limit \"{name}\" is 0, so no such request can pass."),
                    _ => write!(
                        out,
                        "The request needs {cost}, but the limit \"{name}\" is {most}, so it can never pass."
                    ),
                }
            }
            (Admission::Banned(_), _) => write!(out, "The limit \"{name}\" has banned this client."),
            (Admission::Full | Admission::Unanswered { .. }, _) => {
                write!(out, "The limit \"{name}\" cannot be checked now.")
            }
            (_, Limit::Concurrency(_)) => write!(out, "The limit \"{name}\" has too many requests in progress."),
            _ => write!(out, "The limit \"{name}\" has been reached."),
        }?;
        self.wait().map_or(Ok(()), |wait| write!(out, " Try again in {} s.", wait.ceil_secs().max(1)))
    }
}

/// Serialized as a string, without being put together first.
struct Text<T>(T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// Displayed with percent-encoding, as `grpc-message` demands.
struct Escaped<'a>(&'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Query::escape(self.0).try_for_each(|piece| out.write_str(piece))
    }
}

fn json<'r>(value: &impl Serialize, arena: impl Arena<'r>) -> Result<&'r [u8], NoMemory> {
    let mut body = arena.list(256)?;
    serde_json::to_writer(&mut body, value).map_err(|_| NoMemory)?;
    body.push(b'\n')?;
    Ok(body.into_slice())
}
