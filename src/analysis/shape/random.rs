//! Tells generated tokens from names that people chose.

/// The letters that usually follow each of `a` to `z` in a word: half of all pairs, and 96% of those in names.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "abcdfghijklmnoprstuvwxyz", "aceilorsuy", "acdehiklmorstuyz", "adeilnorsu", "abcdefghijklmnopqrstvwxyz",
    "aefilorstu", "aeghilnorsu", "aeiortu", "abcdefghjklmnoprstvwxyz", "aeiou", "aeiosu", "adeilopstuy",
    "abeilmopsu", "acdefgiklnopstuv", "abcdfghijklmnoprstuvwxyz", "aehiloprstuy", "lu", "abcdefgiklmnoprstuvyz",
    "acdehiklmnopqrstuyz", "acdefhilmnoprstuy", "abcdefghijklmnoprstvwyz", "aeiou", "aehinorsu", "ceiptx",
    "aeimnopstu", "aehiou",
];
/// The evidence, roughly in bits, from which a stretch of text counts as random.
const ENOUGH: i32 = 12;
/// Shorter text is as likely an abbreviation, such as `hsv2rgb`.
const MIN_BYTES: usize = 8;

/// Whether any stretch of `text` is far likelier to come from a random generator than from words.
pub fn looks_random(text: &str) -> bool {
    let bytes = text.as_bytes();
    let mut sum = 0;
    bytes.len() >= MIN_BYTES
        && (1..bytes.len()).any(|at| {
            sum = (sum + evidence(&bytes[..at], bytes[at])).max(0);
            sum >= ENOUGH
        })
}

/// How much `next` speaks for randomness, after the text `before`.
fn evidence(before: &[u8], next: u8) -> i32 {
    let last = before[before.len() - 1];
    if !last.is_ascii_alphanumeric() || !next.is_ascii_alphanumeric() {
        return 0;
    }
    if last.is_ascii_digit() || next.is_ascii_digit() {
        // Names end in digits more often than they go on after them.
        return match (last.is_ascii_digit(), next.is_ascii_digit()) {
            (true, true) => 0,
            (false, _) => 3,
            (true, false) => 4,
        };
    }
    if last.is_ascii_lowercase() && next.is_ascii_uppercase() {
        // A new word begins, and few real ones are as short as two letters.
        let is_short = before.iter().rev().take(2).any(|byte| !byte.is_ascii_lowercase());
        return if is_short { 4 } else { 0 };
    }
    let followers = FOLLOWERS[usize::from(last.to_ascii_lowercase() - b'a')];
    let is_usual = followers.as_bytes().contains(&next.to_ascii_lowercase());
    let is_amid_lower_case = next.is_ascii_uppercase() && before.iter().any(u8::is_ascii_lowercase);
    (if is_usual { -1 } else { 3 }) + if is_amid_lower_case { 2 } else { 0 }
}
