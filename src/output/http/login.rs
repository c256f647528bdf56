//! The login that trades a token for a cookie, and the logout.

use axum::extract::rejection::FormRejection;
use axum::http::header::{SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::State;
use super::error::ApiError;
use super::extract::Parameters;
use super::login_form;
use super::pass::Pass;
use super::session::{LIFETIME_SECONDS, LoginSession};

const CHALLENGE: [(HeaderName, &str); 1] = [(WWW_AUTHENTICATE, "Bearer")];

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
    let Ok(session) = LoginSession::new() else { return ApiError::internal().into_response() };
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
