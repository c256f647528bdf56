//! Finds the data that applications put into field names, and replaces it.

use crate::model::query::Path;

/// Replaces each segment that is a number, a date, an id or an e-mail address with `?`.
pub fn mask(path: &str) -> Path {
    if !path.bytes().any(|byte| byte.is_ascii_digit() || byte == b'@') {
        return Path { name: path.to_owned(), masked: false };
    }
    let mut segments: Vec<&str> = path.split('.').collect();
    let mut masked = false;
    if let Some(at) = segments.iter().position(|segment| is_address(segment)) {
        // An address has dots of its own, on both sides of the `@`.
        let domain_end =
            segments.iter().rposition(|segment| is_address(segment) || is_top_level_domain(segment));
        let last = domain_end.unwrap_or(at).max(at + 1).min(segments.len() - 1);
        segments.splice(at.min(1)..=last, ["?"]);
        masked = true;
    }
    for segment in &mut segments {
        if is_data(segment) {
            *segment = "?";
            masked = true;
        }
    }
    Path { name: segments.join("."), masked }
}

fn is_address(segment: &str) -> bool {
    segment.rfind('@').is_some_and(|at| at > 0)
}

fn is_top_level_domain(segment: &str) -> bool {
    segment.len() == 2 || matches!(segment, "com" | "org" | "net" | "edu" | "gov" | "biz")
}

fn is_data(segment: &str) -> bool {
    if !segment.bytes().any(|byte| byte.is_ascii_digit()) {
        return false;
    }
    let is_number_or_date = segment.bytes().all(|byte| byte.is_ascii_digit() || b"+-:/_ ".contains(&byte))
        || (segment.len() >= 10
            && segment.bytes().all(|byte| byte.is_ascii_digit() || b"+-:TZ".contains(&byte)));
    is_number_or_date || segment.split(['_', ':', '|']).any(is_id)
}

/// An ObjectId, UUID or digest, or a long run in which letters and digits keep changing places.
fn is_id(word: &str) -> bool {
    let bytes = word.as_bytes();
    let is_hex = bytes.len() >= 12 && bytes.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let changes =
        bytes.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    is_hex || (bytes.len() >= 14 && changes >= 5)
}

/// A plan summary with repeats dropped and paths masked: a wildcard index's plan names the queried path.
pub fn mask_plan(plan: &str) -> String {
    let mut stages: Vec<String> = Vec::new();
    let mut stage = String::new();
    let mut in_key = false;
    for word in plan.split_whitespace() {
        in_key = (in_key || word.starts_with('{')) && !word.contains('}');
        if !stage.is_empty() {
            stage.push(' ');
        }
        match word.strip_suffix(':') {
            Some(path) => stage.extend([mask(path).name.as_str(), ":"]),
            None => stage.push_str(word),
        }
        if !in_key && stage.ends_with(',') {
            stage.pop();
            stages.push(std::mem::take(&mut stage));
        }
    }
    stages.push(stage);
    let mut seen = std::collections::HashSet::new();
    stages.retain(|stage| seen.insert(stage.clone()));
    stages.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_data_and_keeps_names() {
        for (path, expected) in [
            ("p.0.ps", "p.?.ps"),
            ("seen.2024-01-05", "seen.?"),
            ("members.507f1f77bcf86cd799439011.role", "members.?.role"),
            ("by.123e4567-e89b-12d3-a456-426614174000", "by.?"),
            ("by.cus_9s6XKzkNRiz8i3", "by.?"),
            ("acl.ann.lee@mail.example.co.uk.role", "acl.?.role"),
            ("ann@example.com", "?"),
            ("address.line2", "address.line2"),
            ("sha256.@type", "sha256.@type"),
        ] {
            assert_eq!(mask(path), Path { name: expected.into(), masked: path != expected });
        }
    }

    #[test]
    fn tidies_plans() {
        assert_eq!(mask_plan("COLLSCAN, COLLSCAN"), "COLLSCAN");
        assert_eq!(
            mask_plan("IXSCAN { $_path: 1, by.ann@example.com: 1 }, IXSCAN { a: 1 }, IXSCAN { a: 1 }"),
            "IXSCAN { $_path: 1, by.?: 1 }, IXSCAN { a: 1 }"
        );
    }
}
