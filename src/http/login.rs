//! The token, and the login that trades it for a cookie.

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::error::ApiError;
use super::extract::Parameters;
use super::{State, login_form};

const COOKIE_SECONDS: u32 = 30 * 24 * 3600;
const CHALLENGE: [(HeaderName, &str); 1] = [(WWW_AUTHENTICATE, "Bearer")];

/// Holds only digests, so that neither memory nor the cookie gives the token away.
pub struct Token {
    digest: String,
    /// Cookies are shared by all ports of a host, so each token has its own name.
    cookie: String,
}

impl Token {
    pub fn new(secret: &str) -> Self {
        let secret = secret.trim();
        let cookie = digest(&format!("cookie {secret}"));
        Self { digest: digest(secret), cookie: format!("leafwatch_{}={}", &cookie[..8], &cookie[8..]) }
    }

    fn is(&self, secret: &str) -> bool {
        digest(secret.trim()).as_bytes().ct_eq(self.digest.as_bytes()).into()
    }

    pub(super) fn is_bearer_in(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, secret)| scheme.eq_ignore_ascii_case("bearer") && self.is(secret))
    }

    pub(super) fn is_cookie_in(&self, headers: &HeaderMap) -> bool {
        let mut cookies =
            headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
        cookies.any(|cookie| cookie.trim_ascii().ct_eq(self.cookie.as_bytes()).into())
    }
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[derive(Deserialize)]
pub(super) struct Login {
    token: Option<String>,
}

pub(super) fn required(as_page: bool) -> Response {
    if as_page {
        return form(false);
    }
    (CHALLENGE, ApiError(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer`".to_owned()))
        .into_response()
}

fn form(was_refused: bool) -> Response {
    (StatusCode::UNAUTHORIZED, CHALLENGE, login_form::page(was_refused)).into_response()
}

pub(super) async fn by_link(app: State, Parameters(login): Parameters<Login>) -> Response {
    log_in(&app, login.token)
}

pub(super) async fn by_form(app: State, form: Result<Form<Login>, FormRejection>) -> Response {
    log_in(&app, form.ok().and_then(|Form(login)| login.token))
}

fn log_in(app: &State, given: Option<String>) -> Response {
    let gate = app.gate();
    let Some(token) = &gate.token else { return Redirect::to("./").into_response() };
    if !given.as_ref().is_some_and(|given| token.is(given)) {
        return form(given.is_some());
    }
    let secure = if gate.scheme(gate.public_url.as_ref()) == "https" { "; Secure" } else { "" };
    // Lax, so that a link in an alert opens the page logged in.
    let cookie = format!("{}; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{secure}", token.cookie);
    ([(SET_COOKIE, cookie)], Redirect::to("./")).into_response()
}
