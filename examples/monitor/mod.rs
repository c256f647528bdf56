//! Asks a running leafwatch, with the token in `LEAFWATCH_TOKEN` if it needs one.

use std::time::Duration;

use serde::de::DeserializeOwned;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Monitor {
    address: String,
    http: reqwest::Client,
}

impl Monitor {
    pub fn at(address: &str) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build()?;
        Ok(Self { address: address.trim_end_matches('/').to_owned(), http })
    }

    /// `path` follows `/api/v1/`.
    pub async fn ask<T: DeserializeOwned>(&self, path: &str) -> reqwest::Result<T> {
        let mut request = self.http.get(format!("{}/api/v1/{path}", self.address));
        if let Ok(token) = std::env::var("LEAFWATCH_TOKEN") {
            request = request.bearer_auth(token);
        }
        request.send().await?.error_for_status()?.json().await
    }
}
