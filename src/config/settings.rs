//! The directives that set how limits behave at a level.

use limit_traffic_core::internal::parse_count;

use super::parameters::{parse_status, parse_switch};
use super::{ConfigError, Kind};
use crate::nginx::{Conf, Level, Word};

/// Which response headers are sent.
#[derive(Clone, Copy, Default)]
pub struct Headers {
    pub retry_after: bool,
    pub x_ratelimit: bool,
    /// `X-RateLimit-Reset` is Unix time.
    pub epoch: bool,
    /// The keys for "remaining" and "reset" in the IETF `RateLimit` field.
    pub draft: Option<[char; 2]>,
}

/// A setting that can be made for one kind or for all.
#[derive(Clone, Copy)]
pub struct PerKind<T> {
    all: Option<T>,
    kinds: [Option<T>; Kind::ALL.len()],
}

impl<T: Copy> Default for PerKind<T> {
    fn default() -> Self {
        Self { all: None, kinds: [None; Kind::ALL.len()] }
    }
}

impl<T: Copy> PerKind<T> {
    pub fn get(&self, kind: Kind) -> Option<T> {
        self.kinds[kind as usize].or(self.all)
    }

    fn place(&mut self, kind: Option<Kind>) -> &mut Option<T> {
        kind.map_or(&mut self.all, |kind| &mut self.kinds[kind as usize])
    }

    /// The nearest level wins, whether it names the kind or not.
    fn inherit(&mut self, parent: &Self) {
        self.kinds = Kind::ALL.map(|kind| self.get(kind).or(parent.get(kind)));
    }
}

#[derive(Default)]
pub struct Settings {
    pub status: PerKind<u16>,
    pub log_level: PerKind<Level>,
    pub dry_run: PerKind<bool>,
    pub merges: Option<bool>,
    headers: Option<Headers>,
    address_prefix: Option<[u8; 2]>,
}

impl Settings {
    pub fn inherit(&mut self, parent: &Self) {
        self.status.inherit(&parent.status);
        self.log_level.inherit(&parent.log_level);
        self.dry_run.inherit(&parent.dry_run);
        self.merges = self.merges.or(parent.merges);
        self.headers = self.headers.or(parent.headers);
        self.address_prefix = self.address_prefix.or(parent.address_prefix);
    }

    #[inline]
    pub fn headers(&self) -> Headers {
        self.headers.unwrap_or(Headers { retry_after: true, ..Headers::default() })
    }

    /// The prefix lengths of `$limit_traffic_addr`, for IPv4 and IPv6.
    pub fn address_prefix(&self) -> [u8; 2] {
        self.address_prefix.unwrap_or([32, 64])
    }

    pub fn read_status(&mut self, conf: &Conf, kind: Option<Kind>) -> Result<(), ConfigError> {
        set_from_word(conf, self.status.place(kind), "between 400 and 599", parse_status)
    }

    pub fn read_log_level(&mut self, conf: &Conf, kind: Option<Kind>) -> Result<(), ConfigError> {
        let levels = [("info", Level::Info), ("notice", Level::Notice), ("warn", Level::Warn), ("error", Level::Error)];
        set_from_word(conf, self.log_level.place(kind), "\"info\", \"notice\", \"warn\" or \"error\"", |text| {
            levels.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(text)).map(|pair| pair.1)
        })
    }

    pub fn read_dry_run(&mut self, conf: &Conf, kind: Option<Kind>) -> Result<(), ConfigError> {
        set_from_word(conf, self.dry_run.place(kind), "\"on\" or \"off\"", parse_switch)
    }

    pub fn read_inherit(&mut self, conf: &Conf) -> Result<(), ConfigError> {
        set_from_word(conf, &mut self.merges, "\"on\" or \"merge\"", |text| {
            matches!(text, b"on" | b"merge").then_some(text == b"merge")
        })
    }

    pub fn read_address_prefix(&mut self, conf: &Conf) -> Result<(), ConfigError> {
        let (directive, words) = conf.words();
        let [v4, v6] = words[..] else { return Err(ConfigError::ArgumentCount(directive)) };
        let length = |word: Word, longest: u8, form| {
            let length = parse_count(word.0).and_then(|length| u8::try_from(length).ok());
            length.filter(|length| *length <= longest).ok_or(ConfigError::Setting(directive, word, form))
        };
        set(directive, &mut self.address_prefix, [length(v4, 32, "from 0 to 32")?, length(v6, 128, "from 0 to 128")?])
    }

    pub fn read_headers(&mut self, conf: &Conf) -> Result<(), ConfigError> {
        const FORM: &str = "\"on\", \"off\", or some of \"retry_after\", \"x_ratelimit\", \"x_ratelimit_epoch\", \"draft10\" and \"draft12\"";
        let (directive, words) = conf.words();
        let mut headers = Headers::default();
        for word in &words {
            match word.0 {
                b"off" if words.len() == 1 => {}
                b"on" if words.len() == 1 => (headers.retry_after, headers.x_ratelimit) = (true, true),
                b"retry_after" => headers.retry_after = true,
                b"x_ratelimit" => headers.x_ratelimit = true,
                b"x_ratelimit_epoch" => (headers.x_ratelimit, headers.epoch) = (true, true),
                // The two drafts use the same field names.
                b"draft10" if words.iter().any(|other| other.is("draft12")) => {
                    return Err(ConfigError::Conflict(*word, Word(b"draft12")));
                }
                b"draft10" => headers.draft = Some(['r', 't']),
                b"draft12" => headers.draft = Some(['a', 'w']),
                _ => return Err(ConfigError::Setting(directive, *word, FORM)),
            }
        }
        set(directive, &mut self.headers, headers)
    }
}

fn set_from_word<T>(
    conf: &Conf,
    place: &mut Option<T>,
    form: &'static str,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Result<(), ConfigError> {
    let (directive, words) = conf.words();
    let [word] = words[..] else { return Err(ConfigError::ArgumentCount(directive)) };
    set(directive, place, parse(word.0).ok_or(ConfigError::Setting(directive, word, form))?)
}

pub fn set<T>(directive: Word, place: &mut Option<T>, value: T) -> Result<(), ConfigError> {
    place.replace(value).map_or(Ok(()), |_| Err(ConfigError::Duplicate(directive)))
}
