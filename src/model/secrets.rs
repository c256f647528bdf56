//! Finds what could be secret in a message that repeats what the user typed.

/// Blanks each URI that is more than a host, and each `user:password@`.
pub fn without_secrets(message: &str) -> String {
    let (mut shown, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once("://") {
        // A password may hold anything, spaces too, so it is taken to run to the last `@`.
        let login = after.rfind('@').unwrap_or(0);
        let end = after[login..].find(char::is_whitespace).map_or(after.len(), |space| login + space);
        let uri = after[..end].trim_end_matches([':', ',', ';', '.', '\'', '"', '`', ')']);
        shown.extend([without_login(before).as_str(), "://", if is_host(uri) { uri } else { "…" }]);
        rest = &after[uri.len()..];
    }
    shown + &without_login(rest)
}

/// Any other part can be a secret: a webhook has one in its path, and a connection string in its options.
fn is_host(uri: &str) -> bool {
    let host = uri.trim_end_matches('/').trim_end_matches(|last: char| last.is_ascii_digit());
    let host = host.strip_suffix(':').unwrap_or(host);
    let is_ipv6 = host.starts_with('[') && host.ends_with(']');
    host.chars()
        .all(|next| next.is_alphanumeric() || ".-_".contains(next) || (is_ipv6 && "[:]".contains(next)))
}

/// A connection string may leave out `mongodb://`.
fn without_login(text: &str) -> String {
    let hide = |word: &str| match (word.find(':'), word.rfind('@'), word.find('?')) {
        (.., Some(options)) if word[options..].contains('=') => {
            let start = word.find([':', '?']).unwrap_or(options);
            format!("{}…{}", &word[..=start], &word[word.trim_end().len()..])
        }
        (Some(colon), Some(at), _) if colon < at => format!("{}…{}", &word[..=colon], &word[at..]),
        _ => word.to_owned(),
    };
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_the_secret_and_keeps_the_reason() {
        for (typed, shown) in [
            ("mongodb://mon:SECRET@db1/shop", "mongodb://…"),
            ("mongodb://mon:SE CR@E\nT@db1", "mongodb://…"),
            ("mongodb://mon:SECRET", "mongodb://…"),
            ("mongodb://db1/?tlsCertificateKeyFilePassword=SECRET", "mongodb://…"),
            ("https://hooks.example.com/services/SECRET", "https://…"),
            ("mon:SECRET@db1:27017", "mon:…@db1:27017"),
            ("mongodb:/mon:SECRET@db1", "mongodb:…@db1"),
        ] {
            let message = |name| format!("cannot read {name}: no such file");
            assert_eq!(without_secrets(&message(typed)), message(shown));
        }
        assert_eq!(without_secrets("db1:1/?tlsCertificateKeyFilePassword=SECRET is bad"), "db1:… is bad");
    }

    #[test]
    fn keeps_what_is_no_secret() {
        for message in
            ["at http://[::1]:9216/", "such as mongodb://host or host:27017.", "refused: ann@example.com"]
        {
            assert_eq!(without_secrets(message), message);
        }
    }
}
