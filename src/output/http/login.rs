//! The token, the login that trades it for a cookie, and the logout.

use axum::extract::rejection::FormRejection;
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form, Json};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::error::ApiError;
use super::extract::Parameters;
use super::session::{Ended, LIFETIME_SECONDS, Pass, Session};
use super::{State, login_form};

const CHALLENGE: [(HeaderName, &str); 1] = [(WWW_AUTHENTICATE, "Bearer")];

/// Holds only a digest, so that neither memory nor a cookie gives the token away.
#[derive(Clone, PartialEq)]
pub struct Token([u8; 32]);

impl Token {
    pub fn new(secret: &str) -> Self {
        Self(Sha256::digest(secret.trim()).into())
    }

    fn is(&self, secret: &str) -> bool {
        Self::new(secret).0.ct_eq(&self.0).into()
    }

    fn sign(&self, text: &str) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        hex::encode(mac.chain_update(text).finalize().into_bytes())
    }

    /// Cookies are shared by all ports of a host, so each token has its own name.
    fn cookie_name(&self) -> String {
        format!("leafwatch_{}", &self.sign("name")[..8])
    }

    fn cookie(&self, session: Session) -> String {
        format!("{}={session}.{}", self.cookie_name(), self.sign(&session.to_string()))
    }

    pub(super) fn is_bearer_in(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, secret)| scheme.eq_ignore_ascii_case("bearer") && self.is(secret))
    }

    pub(super) fn session_in(&self, headers: &HeaderMap, ended: &Ended) -> Option<Session> {
        let mut cookies =
            headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
        cookies.find_map(|cookie| {
            let cookie = str::from_utf8(cookie).ok()?.trim();
            let session = Session::parse(cookie.split_once('=')?.1.split_once('.')?.0)?;
            let is_signed: bool = cookie.as_bytes().ct_eq(self.cookie(session).as_bytes()).into();
            (is_signed && session.is_open(ended)).then_some(session)
        })
    }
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
    let Ok(session) = Session::new() else { return ApiError::internal().into_response() };
    (set_cookie(app, token.cookie(session), LIFETIME_SECONDS), Redirect::to("./")).into_response()
}

/// Ends the session everywhere: a copy of its cookie is refused, and its websockets close.
pub(super) async fn log_out(app: State, Extension(pass): Extension<Pass>) -> Response {
    let Some((token, session)) = pass.token.zip(pass.session) else {
        return ApiError::bad_request("this request belongs to no login").into_response();
    };
    app.ended.send_modify(|ended| ended.add(session));
    (StatusCode::NO_CONTENT, set_cookie(&app, token.cookie_name() + "=", 0)).into_response()
}

/// The page cannot see its own cookie.
pub(super) async fn status(Extension(pass): Extension<Pass>) -> Json<Value> {
    Json(json!({ "logged_in": pass.session.is_some() }))
}

fn set_cookie(app: &State, cookie: String, seconds: i64) -> [(HeaderName, String); 1] {
    let gate = app.gate();
    let secure = if gate.scheme(gate.public_url.as_ref()) == "https" { "; Secure" } else { "" };
    // Lax, so that a link in an alert opens the page logged in.
    [(SET_COOKIE, format!("{cookie}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}
