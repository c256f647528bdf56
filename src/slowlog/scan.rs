//! Searches that look at 16 bytes at once. Tokens are short, so these are inlined where `memchr` is a call.

use wide::u8x16;

/// A bit for each of 16 bytes that is one of `set`.
#[inline(always)]
fn matches<const N: usize>(chunk: [u8; 16], set: [u8; N]) -> u32 {
    let chunk = u8x16::from_array(chunk);
    let mut found = u8x16::splat(0);
    for byte in set {
        found |= chunk.simd_eq(u8x16::splat(byte));
    }
    found.to_bitmask()
}

/// Where the first byte that is one of `set` is, or the length if there is none.
#[inline(always)]
pub fn until<const N: usize>(bytes: &[u8], set: [u8; N]) -> usize {
    let mut rest = bytes;
    while let Some((chunk, after)) = rest.split_first_chunk() {
        match matches(*chunk, set) {
            0 => rest = after,
            found => return bytes.len() - rest.len() + found.trailing_zeros() as usize,
        }
    }
    bytes.len() - rest.len() + until_in_tail(rest, set)
}

#[inline(never)]
fn until_in_tail<const N: usize>(bytes: &[u8], set: [u8; N]) -> usize {
    bytes.iter().take_while(|byte| !set.iter().any(|wanted| wanted == *byte)).count()
}

/// How many bytes it takes to close the one bracket that is open. Brackets in JSON strings do not count.
pub fn until_closed(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut in_string, mut at) = (1usize, false, 0);
    while at < bytes.len() {
        let (mut quotes, mut opens, mut closes, mut escapes) = (0, 0, 0, 0);
        let mut padded;
        let chunk: &[u8; 32] = match bytes[at..].first_chunk() {
            Some(chunk) => chunk,
            None => {
                padded = [0; 32];
                padded[..bytes.len() - at].copy_from_slice(&bytes[at..]);
                &padded
            }
        };
        for (half, shift) in chunk.as_chunks().0.iter().zip([0, 16]) {
            quotes |= matches(*half, [b'"']) << shift;
            opens |= matches(*half, [b'{', b'[']) << shift;
            closes |= matches(*half, [b'}', b']']) << shift;
            escapes |= matches(*half, [b'\\']) << shift;
        }
        // Only what comes before the first escape can be trusted. The next round starts after it.
        let trusted = escapes.wrapping_sub(1) & !escapes;
        let mut strings = quotes & trusted;
        for shift in [1, 2, 4, 8, 16] {
            strings ^= strings << shift;
        }
        strings ^= if in_string { u32::MAX } else { 0 };
        let mut brackets = (opens | closes) & !strings & trusted;
        while brackets != 0 {
            let position = brackets.trailing_zeros();
            depth = depth + 1 - 2 * ((closes >> position) & 1) as usize;
            if depth == 0 {
                return Some(at + position as usize + 1);
            }
            brackets &= brackets - 1;
        }
        in_string = strings >> 31 == 1;
        if escapes == 0 {
            at += 32;
        } else {
            at += escapes.trailing_zeros() as usize + 2;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_where_any_json_closes(strings in prop::collection::vec(r#"[a"\\{}\[\]é]{0,40}"#, 0..6)) {
            let items: Vec<_> = strings.iter().map(|text| serde_json::json!({text: [text]})).collect();
            let json = serde_json::to_vec(&items).unwrap();
            prop_assert_eq!(until_closed(&[&json[1..], b"]}"].concat()), Some(json.len() - 1));
            prop_assert_eq!(until_closed(&json[1..json.len() - 1]), None);
        }
    }
}
