//! Finds the data in the name and the key of an index, and replaces it.

use xxhash_rust::xxh3::xxh3_64;

use super::path::mask;

/// What follows each field in a name that the server chose.
const KINDS: [&str; 6] = ["1", "-1", "2d", "2dsphere", "hashed", "text"];

/// A field of a key. A position in an array, as in `tags.0`, is part of the definition and stays.
pub fn mask_index_field(field: &str) -> String {
    let is_position = |segment: &&str| matches!(segment.as_bytes(), [b'0'..=b'9']);
    let (positions, names): (Vec<_>, Vec<_>) = field.split('.').partition(is_position);
    if positions.len() <= 2 && !mask(&names.join(".")).masked { field.to_owned() } else { mask(field).name }
}

/// A name that holds data becomes `?#3fa2`. The tag tells such indexes apart, and is too short to give one away.
pub fn mask_index_name(name: &str) -> String {
    let words: Vec<_> = name.split('_').collect();
    let mut fields = words.split(|word| KINDS.contains(word)).map(|words| words.join("_"));
    if fields.all(|field| mask_index_field(&field) == field) {
        return name.to_owned();
    }
    format!("?#{:04x}", xxh3_64(name.as_bytes()) as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_with_data_is_replaced() {
        for name in [
            "_id_",
            "a_1_b_-1_c_1_d_1_e_1_f_1_g_1",
            "user_id_1",
            "tags.0_1",
            "at_2dsphere",
            "$**_1",
            "by_day",
        ] {
            assert_eq!(mask_index_name(name), name);
        }
        let names =
            ["by.ann@example.com_1", "for bob@example.com", "a_1_by.user_84213377_-1", "by.10.1.2.3_1"];
        let masked = std::collections::HashSet::from(names.map(mask_index_name));
        assert!(
            masked.len() == names.len() && masked.iter().all(|name| name.starts_with("?#")),
            "{masked:?}"
        );
    }
}
