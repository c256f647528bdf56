//! A refusal, as `{"error": "..."}` with a status.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

#[derive(Debug)]
pub(super) struct ApiError(pub StatusCode, pub String);

impl ApiError {
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    pub fn unknown_server() -> Self {
        Self::not_found("that server is not watched: /api/v1/servers lists those that are")
    }

    pub fn wrong_method() -> Self {
        Self(StatusCode::METHOD_NOT_ALLOWED, "this path does not take that method".to_owned())
    }

    pub fn internal() -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, "the answer could not be built".to_owned())
    }
}

impl From<crate::store::Error> for ApiError {
    fn from(error: crate::store::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("the history cannot be read: {error}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}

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
