//! How large a file and its parts may be. Together they bound memory, and the time of one step of loading.

/// The size of the largest file.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The most rules in a file.
pub const MAX_RULES: usize = 65_536;

pub const MAX_PATTERNS_IN_FILE: usize = 262_144;
pub const MAX_RULE_BYTES: usize = 256 << 10;
pub const MAX_ALTERNATIVES: usize = 1024;
pub const MAX_LIMITS: usize = 16;
pub const MAX_NAME_BYTES: usize = 128;
pub const MAX_PATTERN_BYTES: usize = 1024;
pub const MAX_STRING_BYTES: usize = 4096;
