//! Regular expressions, by the library that nginx uses.

use limit_traffic_config::Position;
use pcre2::bytes::{Regex, RegexBuilder};

use super::template::{Gap, Resolver};

pub struct Pattern {
    pub(super) regex: Regex,
    /// Each named group, and its variable.
    pub(super) named: Vec<(usize, usize)>,
}

impl Pattern {
    pub fn new(
        text: &[u8],
        ignores_case: bool,
        position: &Position,
        resolver: &mut impl Resolver,
    ) -> Result<Self, Gap> {
        let text = String::from_utf8_lossy(text);
        let regex = RegexBuilder::new().caseless(ignores_case).jit_if_available(true).build(&text);
        let regex = regex.map_err(|error| Gap(format!("\"{text}\" in {position} is not valid ({error})")))?;
        let names = regex.capture_names().iter().enumerate();
        let named =
            names.filter_map(|(group, name)| Some((group, resolver.slot(&name.as_ref()?.to_ascii_lowercase()))));
        Ok(Self { named: named.collect(), regex })
    }

    /// A match that PCRE gives up on, nginx fails with a 500. That takes a pattern that is broken already.
    pub fn is_match(&self, subject: &[u8]) -> bool {
        self.regex.is_match(subject).unwrap_or(false)
    }
}
