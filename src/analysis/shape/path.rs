//! Finds the data that applications put into field names, and replaces it.

use super::random::looks_random;
use crate::model::query::Path;

/// Fields that hold a map by address. Any other segment before an `@` may be part of the address.
#[rustfmt::skip]
const MAPS: &[&str] = &[
    "access", "accounts", "acl", "by", "collaborators", "contacts", "emails", "followers", "invites", "members",
    "owners", "participants", "permissions", "recipients", "roles", "subscribers", "users", "votes",
];
const GENERIC_DOMAINS: &[&str] = &["co", "com", "edu", "gov", "net", "org"];
/// Even a short number is an id after one of these words.
#[rustfmt::skip]
const OWNERS: &[&str] = &[
    "account", "client", "customer", "device", "id", "member", "order", "patient", "session", "tenant", "uid", "user",
];
/// Even a long number is part of a name after one of these, as in `iso8601`.
const STANDARDS: &[&str] = &["ed", "ieee", "iso", "rfc"];
const INDEX_KINDS: &[&str] = &["2d", "2dsphere", "2dsphere_bucket", "geoHaystack", "hashed", "text", "true"];
/// Of a plan. More than there is room to show.
const MAX_STAGES: usize = 64;

/// Replaces each part that is data with `?`: a number, a date, an id, a token, an address or a URL.
pub fn mask(path: &str) -> Path {
    let mut segments: Vec<&str> = path.split('.').collect();
    let mut masked = false;
    if let Some(span) = dotted_data(&segments) {
        segments.splice(span, ["?"]);
        masked = true;
    }
    for at in 0..segments.len() {
        // The first part of `ip_10.1.2.3`.
        let opens_address = segments[at].ends_with(|last: char| last.is_ascii_digit())
            && segments.get(at + 1..at + 3).is_some_and(|next| next.iter().all(|part| is_number(part)));
        if opens_address || is_data(segments[at]) {
            segments[at] = "?";
            masked = true;
        }
    }
    Path { name: segments.join("."), masked }
}

/// A database user's name, masked as a field's is. A certificate's subject or an LDAP name becomes `?` whole.
pub fn user_name(user: &str) -> String {
    mask(user).name
}

/// The segments that e-mail addresses and URLs take up, since these have dots of their own.
fn dotted_data(segments: &[&str]) -> Option<std::ops::Range<usize>> {
    let is_either = |segment: &&str| is_address(segment) || is_url(segment);
    let (first, last) = (segments.iter().position(is_either)?, segments.iter().rposition(is_either)?);
    let is_opening = segments[first].starts_with('/') || segments[first].contains("://");
    let start = if is_opening { first } else { usize::from(first > 0 && MAPS.contains(&segments[0])) };
    // Only a well-known ending, such as `com` or `co.uk`, shows where the fields begin again.
    let is_generic = |segment: &&str| GENERIC_DOMAINS.contains(segment);
    let end = match segments[last..].iter().rposition(is_generic) {
        Some(generic) if !segments.iter().any(|segment| is_url(segment)) => {
            let country = segments[last..].iter().rposition(|segment| segment.len() == 2);
            last + generic.max(country.unwrap_or(0)) + 1
        }
        _ => segments.len(),
    };
    Some(start..end)
}

/// A leading `@` is a name's, as in `@type`.
fn is_address(segment: &str) -> bool {
    segment.rfind('@').is_some_and(|at| at > 0)
        || (segment.contains("_at_")
            && segment.rsplit('_').take(2).any(|word| word == "com" || word == "dot"))
}

/// Part of a URL or a file's path, or percent-encoded text.
fn is_url(segment: &str) -> bool {
    let is_escape =
        |bytes: &[u8]| matches!(bytes, [b'%', a, b] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    segment.split(' ').any(|word| word.contains('/') && word.contains(char::is_alphanumeric))
        || segment.contains(":\\")
        || segment.find('=').is_some_and(|at| at > 0)
        || segment.as_bytes().windows(3).any(is_escape)
}

fn is_data(segment: &str) -> bool {
    is_number(segment) || holds_number(segment) || holds_hex(segment) || looks_random(segment)
}

/// Or a date, a time or a phone number.
fn is_number(segment: &str) -> bool {
    segment.bytes().any(|byte| byte.is_ascii_digit())
        && segment.bytes().all(|byte| byte.is_ascii_digit() || b"+-:_,() ".contains(&byte))
}

/// More digits than a name has. `address2`, `sha256`, `sales2024` and `last_3600s` are names.
fn holds_number(segment: &str) -> bool {
    let (mut rest, mut digits, mut numbers) = (segment, 0, 0);
    while let Some(start) = rest.find(|next: char| next.is_ascii_digit()) {
        let word = last_word(&rest[..start]).to_ascii_lowercase();
        let after = rest[start..].trim_start_matches(|next: char| next.is_ascii_digit());
        let number = &rest[start..rest.len() - after.len()];
        rest = after;
        if STANDARDS.contains(&word.as_str()) && number.len() <= 5 {
            continue;
        }
        (digits, numbers) = (digits + number.len(), numbers + 1);
        let is_id = match number.parse::<u32>() {
            _ if OWNERS.contains(&word.as_str()) => number.len() >= 2 && !matches!(number, "32" | "64"),
            Ok(value) if number.len() == 4 => {
                !(1900..2100).contains(&value) && value % 100 != 0 && !value.is_power_of_two()
            }
            _ => number.len() > 4,
        };
        if is_id || digits > 6 || numbers > 3 {
            return true;
        }
    }
    false
}

/// Of snake case or camel case.
fn last_word(text: &str) -> &str {
    let text = text.trim_end_matches(|last: char| !last.is_alphabetic());
    let before = text.trim_end_matches(|last: char| last.is_ascii_lowercase());
    &text[before.trim_end_matches(|last: char| last.is_ascii_uppercase()).len()..]
}

/// An ObjectId, UUID or digest, or an IPv6 or hardware address.
fn holds_hex(segment: &str) -> bool {
    let is_hex = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let words = || segment.split(|next: char| !next.is_ascii_alphanumeric());
    words().any(|word| word.len() >= 8 && is_hex(word))
        || (segment.contains("::") && words().next_back().is_some_and(is_hex))
        || words().filter(|word| matches!(word.len(), 2 | 4) && is_hex(word)).count() >= 6
}

/// A plan summary with repeats dropped and paths masked: a wildcard index's plan names the queried path.
pub fn mask_plan(plan: &str) -> String {
    let mut stages: Vec<String> = Vec::new();
    let mut rest = plan.trim();
    while !rest.is_empty() {
        let (name, after) = rest.split_at(rest.find([',', '{']).unwrap_or(rest.len()));
        let mut stage = name.trim().to_owned();
        rest = after;
        if let Some(inner) = after.strip_prefix('{') {
            let key;
            (key, rest) = inner.split_once(" }").or(inner.split_once('}')).unwrap_or((inner, ""));
            stage += &mask_key(key.trim());
        }
        rest = rest.trim_start_matches([',', ' ']);
        if !stages.contains(&stage) && stages.len() < MAX_STAGES {
            stages.push(stage);
        }
    }
    stages.join(", ")
}

/// The inside of `{ a: 1, b: -1 }`. A name may hold spaces and commas.
fn mask_key(mut key: &str) -> String {
    let mut fields = Vec::new();
    while let Some(colon) = key.find(": ") {
        let end = key[colon..].find(", ").map_or(key.len(), |comma| colon + comma);
        let (path, kind) = key[..end].rsplit_once(": ").unwrap_or_default();
        key = key.get(end + 2..).unwrap_or_default();
        let is_kind = is_number(&kind.replace('.', "")) || INDEX_KINDS.contains(&kind.trim_matches('"'));
        fields.push(format!("{}: {}", mask(path).name, if is_kind { kind } else { "?" }));
    }
    if fields.is_empty() { " {}".to_owned() } else { format!(" {{ {} }}", fields.join(", ")) }
}

#[cfg(test)]
mod tests;
