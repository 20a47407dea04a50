//! Reads a rules file, and finds the rules that a request matches. `docs/rules.md` describes the file.
//!
//! Only the nginx module uses this crate: any of its items may change in any release.
//!
//! ```
//! use limit_traffic_rules::Rules;
//!
//! let text = br#"{"rules": [
//!     {"name": "anyone", "group": "plan", "limits": [{"rate": "1r/s"}]},
//!     {"name": "pro", "group": "plan", "when": {"tier": "pro"}, "per": ["user"], "limits": [{"rate": "50r/s"}]}
//! ]}"#;
//! let rules = Rules::parse(text, &["user", "tier"])?;
//!
//! let mut matches = Vec::new();
//! rules.matches(&[b"ada", b"pro"], |found| matches.push(found));
//! let [winner] = rules.resolve(&mut matches) else { panic!("one rule of a group applies") };
//! assert_eq!(&*rules.all()[winner.rule()].name, "pro");
//! # Ok::<(), limit_traffic_rules::RulesError>(())
//! ```
#![forbid(unsafe_code)]

mod bounds;
mod draft;
mod error;
mod index;
mod loader;
mod pattern;
mod rank;
mod read;
mod rule;
mod rules;

pub use bounds::{MAX_FILE_BYTES, MAX_RULES};
pub use error::RulesError;
pub use rank::Match;
pub use rule::{BurstDelay, Rule, RuleLimit};
pub use rules::Rules;
