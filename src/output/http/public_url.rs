//! Where users reach leafwatch, if that is not its listener.

use std::str::FromStr;

use url::Url;

/// Its path always ends in `/`.
#[derive(Clone, Debug)]
pub struct PublicUrl(Url);

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            ["http", "https"].contains(&url.scheme())
                && !url.authority().contains('@')
                && url.query().or(url.fragment()).is_none()
        };
        let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok().filter(is_plain);
        url.map(Self)
            .ok_or_else(|| "expected an address such as https://ops.example.com/leafwatch".to_owned())
    }
}

impl PublicUrl {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(super) fn scheme(&self) -> &str {
        self.0.scheme()
    }

    /// Empty, or a path without its last `/`.
    pub(super) fn prefix(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub(super) fn has_origin(&self, origin: &str) -> bool {
        self.0.origin().ascii_serialization() == origin
    }

    pub(super) fn has_authority(&self, authority: &str) -> bool {
        Url::parse(&format!("{}://{authority}", self.scheme()))
            .is_ok_and(|url| url.origin() == self.0.origin())
    }
}
