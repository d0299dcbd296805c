//! The HTTP front that all services share: routing, the token check, faults and the request log.

mod bare;
mod call;
mod error;
mod incoming;
mod routes;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::net::TcpListener;

pub(crate) use self::bare::Bare;
pub(crate) use self::call::{Call, OperationCourse, OperationFailure, Reply};
pub(crate) use self::error::ApiError;
use self::incoming::Incoming;
pub(crate) use self::routes::Routes;
use crate::fault::{Effect, Strike};
use crate::inspect::Request;
use crate::world::Shared;
use crate::{grpc, iap};

/// Answers requests until the emulator stops.
pub(crate) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let stopped = shared.stop.clone().cancelled_owned();
    let router = Router::new().fallback(handle).with_state(shared);
    let listener = listener.tap_io(|stream| {
        // It fails only on a connection that is already dead.
        let _ = stream.set_nodelay(true);
    });
    let served = axum::serve(listener, router).with_graceful_shutdown(stopped);
    if let Err(error) = served.await {
        tracing::error!(%error, "the emulator's server ended");
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: axum::extract::Request) -> Response {
    let answered = shared.stop.run_until_cancelled(exchange(&shared, request));
    answered.await.flatten().unwrap_or_else(broken_connection)
}

/// Carries out one request. `None` means that the client gets no answer.
async fn exchange(shared: &Arc<Shared>, request: axum::extract::Request) -> Option<Response> {
    let (mut head, body) = request.into_parts();
    let is_grpc = grpc::is_grpc(&head);
    let Incoming {
        verb,
        path,
        query,
        body,
        encoder,
    } = Incoming::read(&head, body, &shared.routes).await;
    let path = path.as_str();
    let found = shared.routes.find(&verb, path);
    let routed = found.as_ref().map(|(route, _)| route.name);
    let method = routed.or(iap::method_at(path)).unwrap_or_default();
    let token = bearer_token(&head);
    let logged_body = body.as_ref().map_or(&Value::Null, |(json, _)| json);
    let entry = shared
        .log
        .begin(|| Request::new(method, verb.as_str(), path, &query, token, logged_body));

    let reply = match (token, found, body) {
        (None, _, _) => Err(unauthenticated()),
        (_, Some(_), Err(error)) => Err(error),
        (_, None, Err(error)) if is_grpc => Err(error),
        _ if iap::has_method(method) => {
            match iap::upgrade(shared.clone(), method, &mut head, &query).await {
                Ok(response) => {
                    shared
                        .log
                        .finish(entry, response.status().as_u16(), &Value::Null);
                    return Some(response);
                }
                Err(error) => Err(error),
            }
        }
        (_, None, _) => Err(ApiError::unimplemented(format!("{verb} {path}"))),
        (Some(token), Some((route, parameters)), Ok(body)) => {
            let strike = shared.faults.strike(method, path, route.starts_operation);
            let course = OperationCourse::new(shared.operation_time, strike.clone());
            let call = Call::new(
                shared.clone(),
                token.into(),
                parameters,
                query,
                body,
                head.headers,
                course,
            );
            with_fault(strike, async { route.run(call).await }).await?
        }
    };
    if let Some(bare) = reply.as_ref().ok().and_then(Bare::in_reply) {
        shared.log.finish(entry, bare.status, &Value::Null);
        return Some(bare.into_response());
    }
    let (status, answer) = match reply {
        Ok(answer) => (StatusCode::OK, answer),
        Err(error) => error.into_answer(path),
    };
    tracing::debug!(method, path, status = status.as_u16(), "answered");
    shared.log.finish(entry, status.as_u16(), &answer);
    if is_grpc {
        return Some(grpc::respond(&answer, encoder));
    }
    let content_type = [(header::CONTENT_TYPE, "application/json; charset=UTF-8")];
    Some((status, content_type, answer.to_string()).into_response())
}

async fn with_fault(strike: Option<Strike>, perform: impl Future<Output = Reply>) -> Option<Reply> {
    let Some(strike) = strike else {
        return Some(perform.await);
    };
    if let Effect::StallReply | Effect::LoseReply = strike.effect() {
        let reply = perform.await;
        strike.announce();
        if let Effect::LoseReply = strike.effect() {
            return None;
        }
        strike.lifted().await;
        return Some(reply);
    }
    strike.announce();
    match strike.effect() {
        Effect::Refuse { status, reason } => {
            return Some(Err(ApiError::new(*status, reason, strike.message())));
        }
        Effect::Stall => strike.lifted().await,
        _ => {}
    }
    Some(perform.await)
}

fn bearer_token(head: &Parts) -> Option<&str> {
    let credentials = head.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = credentials.split_once(' ')?;
    (scheme.eq_ignore_ascii_case("bearer") && !token.is_empty()).then_some(token)
}

fn unauthenticated() -> ApiError {
    ApiError::new(
        401,
        "required",
        "Request is missing required authentication credential. Expected an OAuth 2 access token.",
    )
}

/// A body that fails makes hyper drop the connection, or reset the stream on HTTP/2.
fn broken_connection() -> Response {
    let failure = Err::<Vec<u8>, _>(std::io::Error::from(std::io::ErrorKind::ConnectionReset));
    Response::new(Body::from_stream(futures_util::stream::iter([failure])))
}
