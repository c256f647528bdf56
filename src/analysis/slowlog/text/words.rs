//! The words that a server up to 4.2 writes after a line's documents. Any other word there is a user's text.

/// The keys of `ErrorCodes` in the 4.2 shell.
const ERROR_NAMES: &str = include_str!("error_names.txt");
/// A plan's summary names only the stages at its leaves.
#[rustfmt::skip]
const STAGES: &[&[u8]] = &[
    b"COLLSCAN", b"IXSCAN", b"IDHACK", b"EOF", b"COUNT", b"COUNT_SCAN", b"RECORD_STORE_FAST_COUNT", b"DISTINCT",
    b"DISTINCT_SCAN", b"TEXT", b"GEO_2D", b"GEO_NEAR_2D", b"GEO_NEAR_2DSPHERE", b"MULTI_ITERATOR", b"QUEUED_DATA",
    b"SUBPLAN", b"MULTI_PLAN", b"CACHED_PLAN", b"TRIAL",
];

/// An error that is not among them is known by its code.
pub fn is_error_name(word: &[u8]) -> bool {
    let is_code = |code: &[u8]| (1..=8).contains(&code.len()) && code.iter().all(u8::is_ascii_digit);
    word.strip_prefix(b"Location").is_some_and(is_code)
        || ERROR_NAMES.split_ascii_whitespace().any(|name| name.as_bytes() == word)
}

pub fn is_stage(word: &[u8]) -> bool {
    STAGES.contains(&word.strip_suffix(b",").unwrap_or(word))
}
