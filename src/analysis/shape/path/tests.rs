use super::*;

#[test]
fn masks_data() {
    for (path, expected) in [
        ("p.0.ps", "p.?.ps"),
        ("seen.2024-01-05", "seen.?"),
        ("seen.2024-01-05T10:00:00Z", "seen.?"),
        ("members.507f1f77bcf86cd799439011.role", "members.?.role"),
        ("by.123e4567-e89b-12d3-a456-426614174000", "by.?"),
        ("by.cus_9s6XKzkNRiz8i3", "by.?"),
        ("by.cus_NffrFeUfNV2Hib.plan", "by.?.plan"),
        ("by.user_84213377", "by.?"),
        ("by.user42", "by.?"),
        ("by.sku-7731", "by.?"),
        ("by.DE89370400440532013000", "by.?"),
        ("by.GB29 NWBK 6016 1331 9268 19", "by.?"),
        ("by.kXqPzLmWvRtYbNcHdFgJsAeUoIwQ", "by.?"),
        ("by.+1 (555) 010-9999", "by.?"),
        ("by.2001:db8::ff00:42:8329.hits", "by.?.hits"),
        ("by.fe80::a", "by.?"),
        ("by.aa:bb:cc:dd:ee:ff", "by.?"),
        ("by.ip_10.1.2.3", "by.?.?.?.?"),
        ("by.ip_10_1_2_3", "by.?"),
        ("by.name%40example%2Ecom", "by.?"),
        ("by.ann_at_example_dot_com", "by.?"),
        ("pages./reset?token=abc.def", "pages.?"),
        ("links.https://intranet.example.org/ann.html", "links.?"),
        ("intranet.example.org/ann", "?"),
        (r"files.C:\Users\ann\tax.pdf", "?"),
        ("acl.ann.lee@mail.example.co.uk.role", "acl.?.role"),
        ("acl.ann@mail.us.acme.info", "acl.?"),
        ("name.smith@example.com", "?"),
        ("ann@example.com.role", "?.role"),
    ] {
        assert_eq!(mask(path), Path { name: expected.into(), masked: true }, "{path}");
    }
}

#[test]
fn keeps_names() {
    let names = "address.line2 address2 oauth2Token sha256.@type md5sum utf8String base64Data s3BucketName i18n.en_US \
        x509Subject iso8601Date iso_3166_2 ed25519Key sales2024 fy2024_q4 last_3600s p99LatencyMs ipv6Address user1 \
        e164PhoneNumber b2bCustomerId is2faEnabled created_at_utc thumbnail_1024 customerShippingAddressPostalCode \
        HTTPStatusCode geburtsdatum rechnungsnummer shouhuo_dizhi größe 名前 $** $_path _id __v dc:title a_b_c";
    for name in names.split(' ') {
        assert_eq!(mask(name), Path { name: name.into(), masked: false });
    }
}

#[test]
fn few_random_ids_get_through() {
    const BASE_62: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut random = fastrand::Rng::with_seed(13);
    for (prefix, alphabet, length, most_in_1000) in [
        ("user_", &BASE_62[..10], 8, 0),
        ("", &BASE_62[..16], 24, 0),
        ("", BASE_62, 28, 1),
        ("", BASE_62, 20, 10),
        ("", &BASE_62[10..], 28, 10),
        ("c", &BASE_62[..36], 24, 5),
        ("cus_", BASE_62, 14, 30),
        ("", &BASE_62[10..36], 28, 60),
    ] {
        let mut id = || -> String {
            let letters =
                (0..length).map(|_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]));
            prefix.chars().chain(letters).collect()
        };
        let shown: Vec<_> = (0..1000).map(|_| id()).filter(|id| mask(id).name != "?").collect();
        assert!(shown.len() <= most_in_1000, "{shown:?}");
    }
}

#[test]
fn any_text_is_masked_without_a_panic_and_says_whether_it_was() {
    let parts = ["a", "Z", "7", ".", "@", "/a", "%4", "é", "_", ":", "com", "user", " ", "{", "}", ": ", ","];
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..5000 {
        let text: String = (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect();
        let path = mask(&text);
        assert_eq!(path.masked, path.name != text, "{text}");
        assert!(!path.name.contains('/'), "{text}");
        assert!(
            !mask_plan(&format!("IXSCAN {{ {}/a: 1 }}", text.replace(['}', ':'], ""))).contains('/'),
            "{text}"
        );
    }
}

#[test]
fn tidies_plans() {
    assert_eq!(mask_plan("COLLSCAN, COLLSCAN"), "COLLSCAN");
    assert_eq!(
        mask_plan("IXSCAN { $_path: 1, by.ann@example.com: 1 }, IXSCAN { a: 1 }, IXSCAN { a: 1 }"),
        "IXSCAN { $_path: 1, by.?: 1 }, IXSCAN { a: 1 }"
    );
    assert_eq!(
        mask_plan(r#"IXSCAN { by.Ann Lee <ann@example.com>: 1, at: "2d" }, COLLSCAN"#),
        r#"IXSCAN { by.?: 1, at: "2d" }, COLLSCAN"#
    );
}

#[test]
fn a_user_name_that_is_a_persons_address_or_an_id_is_hidden() {
    for name in ["app", "reporting_ro", "svc-checkout"] {
        assert_eq!(user_name(name), name);
    }
    for name in ["ann.lee@example.com", "ANN@EXAMPLE.COM", "CN=Ann Lee,OU=dev,O=Example", "tenant_84213377"] {
        assert_eq!(user_name(name), "?", "{name}");
    }
}
