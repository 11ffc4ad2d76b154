//! HTTP: connections and their limits, and the headers of every answer.

use super::board::Board;
use super::guard::{self, Key, Refusal};
use super::{api, assets};
use http::header::{self, HeaderName};
use http::{HeaderValue, Request, StatusCode};
use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tollgate_kube::server::{HttpServer, Response, respond, text};

const LIMITS: HttpServer = HttpServer {
    max_connections: 128,
    // Browsers add the cookies of every other server on localhost.
    max_head: 32 << 10,
    head_within: Duration::from_secs(5),
    single_use: Some(Duration::from_secs(30)),
};

/// Only our own files run, nothing is fetched from elsewhere, and no string can be made into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const ALWAYS: [(&str, &str); 7] = [
    ("allow", "GET, HEAD"),
    ("cache-control", "no-store"),
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub struct Server {
    pub key: Key,
    pub board: Board,
}

impl Server {
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> Infallible {
        let answer = move |request| {
            let server = self.clone();
            async move { server.answer(&request).await }
        };
        LIMITS.serve(listener, move |request, _| answer(request)).await
    }

    async fn answer(&self, request: &Request<()>) -> Response {
        let mut response = self.route(request).await.unwrap_or_else(|refusal| text(refusal.status(), refusal));
        let always = ALWAYS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        response.headers_mut().extend(always);
        response
    }

    async fn route(&self, request: &Request<()>) -> Result<Response, Refusal> {
        guard::admit(request)?;
        let path = request.uri().path();
        let Some(view) = path.strip_prefix("/api/") else {
            return Ok(match assets::find(path) {
                Some((media_type, content)) => respond(StatusCode::OK, media_type, content),
                None => text(StatusCode::NOT_FOUND, "there is no such page"),
            });
        };
        self.key.admit(request)?;
        Ok(match api::answer(&self.board, view, request.uri().query().unwrap_or_default()).await {
            Ok(json) => unless_known(request, json),
            Err(failure) => text(failure.status(), failure),
        })
    }
}

/// The page asks every second, and is sent nothing while its view is the same.
fn unless_known(request: &Request<()>, json: Vec<u8>) -> Response {
    let mut hasher = DefaultHasher::new();
    json.hash(&mut hasher);
    let tag = HeaderValue::try_from(format!("\"{:x}\"", hasher.finish())).ok();
    let mut response = if tag.is_some() && request.headers().get(header::IF_NONE_MATCH) == tag.as_ref() {
        respond(StatusCode::NOT_MODIFIED, "application/json", "")
    } else {
        respond(StatusCode::OK, "application/json", json)
    };
    response.headers_mut().extend(tag.map(|tag| (header::ETAG, tag)));
    response
}
