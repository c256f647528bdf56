//! Reads a request's query and path, and refuses a bad one as the API refuses anything.

use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::error::ApiError;

/// A query string in which an empty value, as in `?server=&from=`, is a value left out.
pub(super) struct Parameters<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let given: Vec<_> =
            pairs.filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty())).collect();
        let uri = format!("/?{}", given.join("&"))
            .parse()
            .map_err(|_| ApiError::bad_request("the query is not valid"))?;
        let refuse = |rejection: QueryRejection| ApiError::bad_request(rejection.body_text());
        Query::try_from_uri(&uri).map(|Query(value)| Self(value)).map_err(refuse)
    }
}

/// The id in a path such as `/api/v1/alerts/{id}`.
pub(super) struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let id = axum::extract::Path::from_request_parts(parts, state).await;
        id.map(|id| Self(id.0)).map_err(|rejection| ApiError::bad_request(rejection.body_text()))
    }
}
